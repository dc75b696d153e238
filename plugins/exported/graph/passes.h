// Analyses of a graph, and the rewrites that free it from the machine and the precision it was traced with.
#pragma once

#include "graph/graph.h"

namespace exported {

/// Checks every node's operator, drops what holds only for the example inputs, and adds the casts that mixed
/// precision needs.
void make_portable(Graph& graph);

/// For each value, whether the graph may change its memory in place.
std::vector<bool> find_written(const Graph& graph);

/// Removes the nodes that have no effect and lead to no output.
void remove_dead_nodes(Graph& graph);

}  // namespace exported
