// Low-rank adaptation: Hu et al. (arXiv:2106.09685). A frozen weight W acts as W + (alpha / rank)·B·A.
#pragma once

#include <set>

#include "model/weights.h"

namespace exported {

class Lora {
 public:
  explicit Lora(const graft::Options& options);

  bool is_on() const { return rank_ > 0; }

  /// Chooses the weights to adapt, adds their adapters, and freezes what is not new. By default that is
  /// those of the linear layers that are not in `head`.
  void add_adapters(const Graph& graph, const std::vector<std::string>& head, Weights& weights);
  /// Makes a graph use the adapters.
  void apply(Graph& graph) const;

  /// Adds each adapter to its weight in `tensors`, under all of that weight's names.
  void merge(const Weights& weights, const graft::MapView& own, const graft::Map& tensors) const;
  bool is_adapter(const std::string& name) const { return adapter_names_.contains(name); }

 private:
  struct Adapter {
    std::string a;    ///< [rank, inputs]
    std::string b;    ///< [outputs, rank]
    bool transposed;  ///< The weight is [inputs, outputs], as in GPT-2's Conv1D.
    Shape shape;
  };
  class Rewriter;

  std::vector<std::string> choose(const Graph& graph, const std::vector<std::string>& head,
                                  const Weights& weights) const;
  void freeze(Weights& weights) const;

  int64_t rank_;
  double scale_;
  std::vector<std::string> match_;
  std::vector<std::string> train_;
  std::map<std::string, Adapter> adapters_;  ///< By the name of the weight.
  std::set<std::string> adapter_names_;
};

}  // namespace exported
