// The exported module as a task sees it: a function of a batch, in training or in evaluation mode.
#pragma once

#include "model/bound_graph.h"
#include "model/lora.h"

namespace exported {

/// What a task asks of the graph.
struct Demands {
  std::vector<std::string> labels;  ///< What each input is, for messages.
  std::vector<Shape> shapes;        ///< Of a batch of each, with -1 where that is not known.
  /// The output is a loss, and other scalars come with it. Otherwise there is one, with a row for each
  /// sample.
  bool own_loss = false;
  /// The least and the most axes that the output may have, and its shape in words.
  size_t least_axes = 1;
  size_t most_axes = 64;
  std::string output_text;
  std::optional<size_t> class_axis;
  int64_t classes = 0;  ///< 0 leaves them as they are.
  bool binary = false;  ///< One logit serves too, if that is what the graph has.
  bool new_head = false;
  bool open_head = false;  ///< See Network::factors.
};

class Network {
 public:
  explicit Network(const graft::Options& options);

  void build(const graft::Builder& builder, const Demands& demands);

  /// The outputs, in the mode that graft::is_training() says.
  std::vector<Tensor> operator()(const std::vector<Tensor>& batch) const;
  /// Whether, in this mode, it can give the input, weight and bias of the linear layer that makes its output.
  bool has_factors() const { return head_is_open_ && graft::is_training(); }
  std::array<Tensor, 3> factors(const std::vector<Tensor>& batch) const;
  /// Of the graph that runs in this mode.
  const std::vector<Value>& inputs() const { return graph().inputs(); }
  const std::vector<std::string>& output_names() const { return output_names_[graft::is_training() ? 0 : 1]; }
  /// The length of the output's class axis.
  int64_t classes() const { return classes_; }
  /// Why it cannot run outside training, or "".
  const std::string& evaluation_obstacle() const { return evaluation_obstacle_; }

  void import_weights(const graft::MapView& foreign, const graft::Map& own) const;
  /// The module's state_dict.
  void export_weights(const graft::MapView& own, const graft::Map& foreign) const;
  void export_archive(const graft::MapView& weights, const graft::Map& members) const;

 private:
  const BoundGraph& graph() const;
  Graph load_graph(const Archive& archive, const Demands& demands, bool is_main) const;
  void adapt(const Graph& graph, const Demands& demands);

  std::string path_;
  std::string eval_path_;
  std::string output_;
  bool train_in_eval_mode_;
  double layer_decay_;
  Lora lora_;

  std::unique_ptr<Archive> archive_;
  std::unique_ptr<Weights> weights_;
  std::unique_ptr<BoundGraph> training_;
  std::unique_ptr<BoundGraph> evaluation_;
  std::array<std::vector<std::string>, 2> output_names_;
  std::string evaluation_obstacle_;
  bool head_is_open_ = false;
  int64_t classes_ = 0;
  std::vector<Resized> resized_;  ///< By a new head.
};

}  // namespace exported
