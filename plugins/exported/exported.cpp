// The model: any PyTorch module that torch.export has saved. docs/exported.md is its reference.
#include "tasks/task.h"

namespace exported {
namespace {

std::unique_ptr<Task> make_task(const graft::Spec& spec) {
  const std::vector<std::string> names{"classification", "segmentation", "regression",
                                       "causal_lm",      "diffusion",    "loss"};
  constexpr std::array makers{make_classification, make_segmentation, make_regression,
                              make_causal_lm,      make_diffusion,    make_own_loss};
  const std::string name =
      spec.options().choice("task", names, "What the graph returns. Each task has further options.");
  return makers.at(static_cast<size_t>(std::ranges::find(names, name) - names.begin()))(spec);
}

class Exported {
 public:
  explicit Exported(const graft::Spec& spec) : task_(make_task(spec)) {
    spec.method("forward", graft::Function([this](const MapView& inputs, const graft::Map& outputs) {
                  const Network& network = task_->network();
                  const std::vector<Tensor> batch =
                      inputs.has("input") ? std::vector{inputs["input"]} : inputs.tensors("inputs");
                  outputs.set("output", network(batch)[0]);
                }));
    spec.method("input_shape", graft::Function([this](const MapView& /*inputs*/, const graft::Map& outputs) {
                  Shape shape;
                  for (const Extent& axis : task_->network().inputs().at(0).shape)
                    shape.push_back(axis.symbol.empty() ? axis.least : -1);
                  outputs.set("shape", shape);
                }));
  }

  void build(const graft::Builder& builder) { task_->build(builder); }
  void forward(const Context& context) const { task_->forward(context); }
  void summarize(const Context& context) const { task_->summarize(context); }
  void predict(const Context& context, const graft::Map& outputs) const { task_->predict(context, outputs); }
  double weigh(const Context& context) const { return task_->weigh(context); }

  void sample(const Context& context) const {
    // A run samples unasked, and that must not end one which needs no validation.
    if (const std::string& obstacle = task_->network().evaluation_obstacle();
        !obstacle.empty() && context.input_name().empty()) {
      graft::warn("no samples are made, because ", obstacle);
      return;
    }
    task_->sample(context);
  }

  void import_weights(const MapView& foreign, const graft::Map& own) const {
    task_->network().import_weights(foreign, own);
  }

  void export_weights(const std::string& /*network*/, const MapView& own, const graft::Map& foreign) const {
    task_->network().export_weights(own, foreign);
  }

  void export_archive(const std::string& extension, const MapView& weights, const graft::Map& members) const {
    if (extension != ".pt2") throw InputError("--out must end in .pt2, .safetensors, .pt or .pth.");
    task_->network().export_archive(weights, members);
  }

 private:
  std::unique_ptr<Task> task_;
};

}  // namespace

GRAFT_MODEL(exported, Exported, "Any PyTorch model, from the .pt2 file of torch.export.");

}  // namespace exported
