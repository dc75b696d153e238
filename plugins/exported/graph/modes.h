// What in a graph differs between training and evaluation.
#pragma once

#include "graph/graph.h"

namespace exported {

/// The mode that a graph's dropout and normalisation layers were in when it was exported.
enum class ExportMode : uint8_t { unknown, training, evaluation, mixed };

ExportMode mode_of(const Graph& graph);

/// Whether it is a normalisation that updates its running statistics.
bool updates_statistics(const Node& node);

/// Does what Module.eval() does to dropout and normalisation.
void turn_training_off(Graph& graph);

/// A node that draws random numbers even so, or null.
const Node* find_randomness(const Graph& graph);

}  // namespace exported
