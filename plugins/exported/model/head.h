// The layers that make a graph's logits, and their replacement for another number of classes.
#pragma once

#include "model/weights.h"

namespace exported {

struct Head {
  /// The last linear or convolutional layers before the first output. Their results are summed, pooled or
  /// resized on the way there. Empty if it is made in any other way.
  std::vector<std::string> weights;
  std::vector<std::string> biases;
  /// Their tensors and the values that follow, each with the axis of the classes.
  std::vector<std::pair<ValueId, size_t>> class_axes;
  /// Why it has no weights.
  std::string obstacle;
};

/// `classes` is the length of the first output's class axis.
Head find_head(const Graph& graph, int64_t classes);

/// Gives the head new weights for `classes` classes, drawn as nn.Linear draws them.
void renew_head(const Head& head, int64_t classes, Weights& weights);

}  // namespace exported
