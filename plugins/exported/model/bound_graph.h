// A graph with its weights, which is called on a batch.
#pragma once

#include "graph/program.h"
#include "model/weights.h"

namespace exported {

class BoundGraph {
 public:
  struct Options {
    std::vector<std::string> labels;  ///< What each input is, for messages.
    bool training = false;
    /// Its outputs are means over the batch, and not a row for each sample.
    bool gives_means = false;
  };

  /// The constants come from `archive`. Outside training it changes no weight.
  BoundGraph(const Graph& graph, const Weights& weights, const Archive& archive, Options options);

  const std::vector<Value>& inputs() const { return inputs_; }
  /// Throws unless batches of these shapes fit. -1 stands for a length that is not known yet.
  void check_shapes(const std::vector<Shape>& shapes) const;

  /// Outside training, a batch of a size that the graph was not exported for is run in pieces.
  std::vector<Tensor> operator()(const std::vector<Tensor>& batch) const;

 private:
  struct Binding {
    Tensor tensor;
    std::optional<DType> cast;  ///< From a master copy to the type that the graph has.
    bool is_written;
    bool is_buffer;
  };

  static std::vector<ValueId> given_values(const Graph& graph);
  void check_guards(const std::vector<Tensor>& batch) const;
  std::vector<Tensor> run(const std::vector<Tensor>& batch) const;
  std::vector<Tensor> run_in_pieces(const std::vector<Tensor>& batch) const;

  Options options_;
  Program program_;
  std::vector<std::string> guards_;
  mutable std::map<std::string, Shape> guarded_shapes_;  ///< The last that have passed them.
  std::vector<Binding> state_;
  std::vector<Value> inputs_;
  std::vector<bool> input_is_written_;
  Extent batch_sizes_;
};

}  // namespace exported
