// Which of a graph's outputs a task gets.
#pragma once

#include "graph/graph.h"

namespace exported {

/// Leaves the graph with the output of that name, or for "" the likeliest. With `own_loss` that is a scalar,
/// and the other scalars follow it.
void choose_outputs(Graph& graph, const std::string& name, bool own_loss);

}  // namespace exported
