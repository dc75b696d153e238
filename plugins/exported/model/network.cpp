#include "model/network.h"

#include "fusion/fusion.h"
#include "graph/modes.h"
#include "graph/passes.h"
#include "model/head.h"
#include "model/layer_decay.h"
#include "model/outputs.h"

namespace exported {
namespace {

void check_signature(const Graph& graph, const Demands& demands) {
  if (graph.inputs.size() != demands.labels.size()) {
    std::vector<std::string> inputs;
    inputs.reserve(graph.inputs.size());
    for (const ValueId input : graph.inputs)
      inputs.push_back(str(graph.values[input].name, ' ', to_string(graph.values[input].shape)));
    throw InputError("it takes ", inputs.size(), " tensors (", listed(inputs), "), but gets ",
                     demands.labels.size(), " (", listed(demands.labels),
                     "); name a field of the data for each in model.inputs");
  }
  const std::vector<Extent>& shape = graph.values[graph.outputs[0].value].shape;
  if (demands.own_loss) return;
  if (shape.size() < demands.least_axes || shape.size() > demands.most_axes ||
      (demands.class_axis && !shape[*demands.class_axis].symbol.empty())) {
    throw InputError("model.task needs ", demands.output_text, ", but its output '", graph.outputs[0].name,
                     "' is ", to_string(shape), "; change model.task or model.output");
  }
}

std::vector<std::string> names_of(const std::vector<Output>& outputs) {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const Output& output : outputs) names.push_back(output.name);
  return names;
}

}  // namespace

Network::Network(const graft::Options& options)
    : path_(options.path("path", false, "The .pt2 file of torch.export.save, exported in training mode.")),
      eval_path_(options.path("eval_path", true,
                              "The same module exported in eval mode, for validation and sampling.")),
      output_(options.text("output", "",
                           "The key or position of the output to use, if the module returns several.")),
      train_in_eval_mode_(
          options.flag("train_in_eval_mode", false, "Accept a `path` that was exported in eval mode.")),
      layer_decay_(options.real("layer_decay", 1, {0, 1, GRAFT_OPTION_ABOVE_MIN},
                                "Each numbered block learns at this times the rate of the one after it.")),
      lora_(options) {}

Graph Network::load_graph(const Archive& archive, const Demands& demands, bool is_main) const {
  Graph graph = archive.graph();
  archive.blaming([&] {
    make_portable(graph);
    const ExportMode mode = mode_of(graph);
    if (is_main && mode == ExportMode::evaluation && !train_in_eval_mode_) {
      throw InputError(
          "it was exported in eval mode, so its dropout is off and its normalisation statistics are fixed. "
          "Call "
          "module.train() before exporting it, or set model.train_in_eval_mode=true if that is meant");
    }
    if (!is_main && mode == ExportMode::training) {
      throw InputError(
          "it was exported in training mode. Call module.eval() before exporting it, or leave "
          "model.eval_path out");
    }
    // In eval mode, many modules return their main output alone.
    choose_outputs(graph, !is_main && graph.outputs.size() == 1 ? "" : output_, demands.own_loss);
    check_signature(graph, demands);
    remove_dead_nodes(graph);
  });
  return graph;
}

void Network::adapt(const Graph& graph, const Demands& demands) {
  Head head;
  if (demands.class_axis) {
    const int64_t own = graph.values[graph.outputs[0].value].shape[*demands.class_axis].least;
    classes_ = demands.classes == 0 || (demands.binary && own == 1) ? own : demands.classes;
    head = find_head(graph, own);
    if (classes_ != own || demands.new_head) {
      if (!head.obstacle.empty()) {
        throw InputError("it has ", own, " classes, and a new head for ", classes_,
                         " cannot be made: ", head.obstacle,
                         ". Replace the head before exporting it, or set model.classes=", own);
      }
      renew_head(head, classes_, *weights_);
      for (const auto& [value, axis] : head.class_axes) {
        if (!graph.values[value].name.empty()) resized_.push_back({graph.values[value].name, axis, classes_});
      }
      if (!archive_->is_copy()) {
        graft::info("the head (", listed(head.weights), head.biases.empty() ? "" : ", ", listed(head.biases),
                    ") starts anew with ", classes_, " classes; the archive's has ", own);
      }
    }
  }
  if (layer_decay_ != 1) decay_by_layer(graph, layer_decay_, *weights_);
  if (lora_.is_on()) lora_.add_adapters(graph, head.weights, *weights_);
}

void Network::build(const graft::Builder& builder, const Demands& demands) {
  archive_ = std::make_unique<Archive>(builder, "path", path_);
  Graph training = load_graph(*archive_, demands, true);
  archive_->blaming([&] { weights_ = std::make_unique<Weights>(*archive_, training); });

  const auto eval_archive =
      eval_path_.empty() ? nullptr : std::make_unique<Archive>(builder, "eval_path", eval_path_);
  Graph evaluation = eval_archive ? load_graph(*eval_archive, demands, false) : training;
  if (eval_archive) {
    eval_archive->blaming([&] { weights_->match(evaluation); });
  } else {
    turn_training_off(evaluation);
    if (const Node* node = find_randomness(evaluation)) {
      evaluation_obstacle_ =
          str("the graph draws random numbers with ", node->target, node->where(),
              ", which graft cannot turn off outside training. Export the module once more after "
              "module.eval(), and name that file in model.eval_path.");
    }
  }

  archive_->blaming([&] { adapt(training, demands); });
  weights_->declare(builder.network(), *archive_);
  output_names_ = {names_of(training.outputs), names_of(evaluation.outputs)};
  const auto bind = [&](Graph& graph, const Archive& archive, bool trains) {
    return archive.blaming([&] {
      if (lora_.is_on()) lora_.apply(graph);
      if (trains && demands.open_head) head_is_open_ = open_head(graph);
      fuse(graph);
      auto bound = std::make_unique<BoundGraph>(
          graph, *weights_, archive, BoundGraph::Options{demands.labels, trains, demands.own_loss});
      bound->check_shapes(demands.shapes);
      return bound;
    });
  };
  training_ = bind(training, *archive_, true);
  evaluation_ = bind(evaluation, eval_archive ? *eval_archive : *archive_, false);
}

std::vector<Tensor> Network::operator()(const std::vector<Tensor>& batch) const {
  if (!has_factors()) return graph()(batch);
  const auto [input, weight, bias] = factors(batch);
  return {linear(input, weight, bias)};
}

std::array<Tensor, 3> Network::factors(const std::vector<Tensor>& batch) const {
  std::array<Tensor, 3> all;
  std::ranges::move(graph()(batch), all.begin());
  return all;
}

const BoundGraph& Network::graph() const {
  if (graft::is_training()) return *training_;
  if (!evaluation_obstacle_.empty()) throw InputError(evaluation_obstacle_);
  return *evaluation_;
}

void Network::import_weights(const graft::MapView& foreign, const graft::Map& own) const {
  // A state_dict has no adapters and no constants. Those keep their first values, under the file's prefix.
  std::optional<std::string> prefix;
  for (const std::string& name : foreign.keys()) {
    own.set(name, foreign[name]);
    for (size_t start = 0; !prefix && start < name.size();
         start = std::min(name.find('.', start), name.size()) + 1) {
      if (weights_->find(name.substr(start)) != nullptr) prefix = name.substr(0, start);
    }
  }
  if (!prefix) return;
  const auto is_present = [&](const Weight& weight) { return own.has(*prefix + weight.name()); };
  const bool has_adapters = std::ranges::any_of(weights_->all(), [&](const Weight& weight) {
    return lora_.is_adapter(weight.name()) && is_present(weight);
  });
  for (const Weight& weight : weights_->all()) {
    if (!has_adapters && lora_.is_adapter(weight.name())) {
      // They may have been trained since, and then B must be zero again.
      own.set(*prefix + weight.name(),
              weight.fresh_bound == 0.0 ? graft::zeros(weight.shape) : weight.live.detach().clone());
    } else if (weight.kind == State::Kind::constant && !is_present(weight)) {
      own.set(*prefix + weight.name(), weight.live.clone());
    }
  }
}

void Network::export_weights(const graft::MapView& own, const graft::Map& foreign) const {
  for (const auto& [name, payload] : archive_->weights()) foreign.set(name, own[name]);
  lora_.merge(*weights_, own, foreign);
}

void Network::export_archive(const graft::MapView& weights, const graft::Map& members) const {
  archive_->write(weights, resized_, members);
}

}  // namespace exported
