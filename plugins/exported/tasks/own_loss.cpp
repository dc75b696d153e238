// task: loss. The graph computes its own loss.
#include "tasks/labels.h"

namespace exported {
namespace {

/// A name that is safe in logs, and is none of the host's.
std::string metric_name(std::string name) {
  const auto is_odd = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '.' && letter != '-';
  };
  std::ranges::replace_if(name, is_odd, '_');
  return name == "loss" || std::isalpha(name[0]) == 0 ? "output_" + name : name;
}

class OwnLoss : public Task {
 public:
  explicit OwnLoss(const graft::Spec& spec)
      : Task(spec, {}),
        labels_(spec.options(), "", ignored_label,
                "If the loss is a mean over labels and not over samples, the field that holds them.") {
    spec.slot("value", GRAFT_SLOT_VALUE, "The loss that the graph returns.");
    spec.defaults("losses.objective", "{use: value, slot: value}");
  }

  void build(const graft::Builder& builder) override {
    Demands demands = demands_on(builder);
    demands.own_loss = true;
    network_.build(builder, demands);
  }

  double weigh(const Context& context) const override {
    return labels_.field().empty() ? Task::weigh(context)
                                   : (labels_(context.batch()) != ignored_label).sum().item();
  }

  void forward(const Context& context) const override {
    const std::vector<Tensor> outputs = network_(inputs_of(context.batch()));
    context.publish("loss", outputs[0]);
    context.fill("value", {{"value", outputs[0]}});
    for (size_t i = 1; i < outputs.size(); ++i)
      context.metric(metric_name(network_.output_names()[i]).c_str(), outputs[i]);
  }

  void sample(const Context& context) const override {
    const std::vector<Tensor> outputs = network_(inputs_of(context.input()));
    std::string text;
    for (size_t i = 0; i < outputs.size(); ++i)
      text += str(i == 0 ? "loss" : metric_name(network_.output_names()[i]), '\t', outputs[i].item(), '\n');
    context.emit_text("outputs", text);
  }

 private:
  Labels labels_;
};

}  // namespace

std::unique_ptr<Task> make_own_loss(const graft::Spec& spec) { return std::make_unique<OwnLoss>(spec); }

}  // namespace exported
