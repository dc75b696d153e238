// Runs a graph. Each node is resolved once, and each value is released after its last use.
#pragma once

#include <graft/graft.hpp>

#include "graph/graph.h"

namespace exported {

using graft::Tensor;

class Program {
 public:
  /// `graph` has been through make_portable(). `given` are the values that run() is handed.
  Program(const Graph& graph, std::vector<ValueId> given);
  Program(Program&& other) noexcept;
  Program& operator=(Program&& other) noexcept;
  ~Program();

  /// The graph's outputs. An operator's failure is an InputError that names its module and line.
  std::vector<Tensor> run(std::vector<Tensor> given) const;

 private:
  struct Step;
  class Frame;

  void run_steps(Frame& frame) const;
  /// As the function of a region: each input and output goes by its index.
  void run_as_region(const graft::MapView& inputs, const graft::Map& outputs) const;

  size_t value_count_;
  std::vector<ValueId> given_;
  std::vector<ValueId> outputs_;
  mutable std::vector<Step> steps_;  ///< Each holds the space for its own arguments.
};

}  // namespace exported
