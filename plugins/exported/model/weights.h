// The module's tensors, as the host trains and saves them.
#pragma once

#include "archive/archive.h"

namespace exported {

struct Weight {
  State::Kind kind = State::Kind::parameter;
  std::vector<std::string> names;  ///< Several if it is tied; checkpoints use the first.
  DType dtype = no_dtype;          ///< As the module has it.
  Shape shape;
  bool trains = false;
  double rate_scale = 1;
  /// For one that does not come from the archive: its values are uniform within this of zero.
  std::optional<double> fresh_bound;
  Tensor live;

  const std::string& name() const { return names.front(); }
};

/// Parameters, buffers, and those constants that the training graph changes.
class Weights {
 public:
  /// Lists them, and makes the graph read each tied tensor by one value.
  Weights(const Archive& archive, Graph& graph);

  /// The same for another graph of the module, whose tensors must be among these.
  void match(Graph& graph) const;

  void add(Weight weight);
  /// By any of its names; null if there is none.
  Weight* find(const std::string& name);
  const Weight* find(const std::string& name) const;
  Weight& at(const std::string& name) { return all_.at(by_name_.at(name)); }
  std::vector<Weight>& all() { return all_; }
  const std::vector<Weight>& all() const { return all_; }

  /// Hands them to the host one at a time, so that no more than one is in memory twice.
  void declare(const graft::Scope& network, Archive& archive);

 private:
  void add_stored(const std::string& name, State::Kind kind, const Payloads& payloads);

  std::vector<Weight> all_;
  std::map<std::string, size_t> by_name_;
  std::map<std::pair<std::string, int64_t>, size_t> by_place_;  ///< By member and offset.
};

/// For each value of the graph, the name of the tensor that it is, or "".
std::vector<std::string> state_names(const Graph& graph);

}  // namespace exported
