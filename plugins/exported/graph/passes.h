// Analyses of a graph, and the rewrites that free it from the machine and the precision it was traced with.
#pragma once

#include "graph/graph.h"

namespace exported {

/// Checks every node's operator, drops what holds only for the example inputs, and adds the casts that mixed
/// precision needs.
void make_portable(Graph& graph);

/// The values that a call changes in place.
std::vector<ValueId> written_by(const Node& node);

/// When a graph may change the memory of each value in place, through that value or a view.
class Writes {
 public:
  explicit Writes(const Graph& graph);

  bool ever(ValueId value) const { return ends_[owners_[value]] > 0; }
  bool after(size_t node, ValueId value) const { return ends_[owners_[value]] > node + 1; }
  /// By that node too.
  bool since(size_t node, ValueId value) const { return ends_[owners_[value]] > node; }
  bool share_memory(ValueId one, ValueId other) const { return owners_[one] == owners_[other]; }

 private:
  std::vector<ValueId> owners_;
  std::vector<size_t> ends_;  ///< For each owner, one more than the index of the last node that writes it.
};

/// Removes the nodes that have no effect and lead to no output.
void remove_dead_nodes(Graph& graph);

}  // namespace exported
