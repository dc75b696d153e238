// models/model.json, which PyTorch specifies in torch/_export/serde/schema.py.
#pragma once

#include "graph/graph.h"

namespace exported {

/// Every value is defined before it is used. Operators are not looked up yet.
Graph read_graph(std::string_view text);

/// A tensor of the graph whose axis has a new length.
struct Resized {
  std::string value;
  size_t axis;
  int64_t length;
};

/// The same file with those lengths in its descriptions of tensors.
std::string with_lengths(std::string_view text, const std::vector<Resized>& changes);

}  // namespace exported
