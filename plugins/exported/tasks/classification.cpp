// task: classification. The graph returns logits [N, K].
#include <graft/cpp/ranking.hpp>

#include "tasks/labels.h"

namespace exported {
namespace {

class Classification : public Task {
 public:
  explicit Classification(const graft::Spec& spec)
      : Task(spec, {"image"}),
        labels_(spec.options(), "label", ignored_label,
                "The field with class numbers [N], or probabilities [N, K]."),
        classes_(spec.options()),
        shown_(spec.sample_options().integer("top", 5, graft::Range::at_least(1),
                                             "How many classes a prediction lists.")),
        write_logits_(spec.sample_options().flag("logits", false, "Also write the logits.")) {
    declare_classification(spec, "The logits against the labels.");
  }

  void build(const graft::Builder& builder) override {
    Demands demands = demands_on(builder);
    demands.least_axes = demands.most_axes = 2;
    demands.output_text = "logits [N, classes]";
    classes_.demand(builder.data(), labels_, demands);
    network_.build(builder, demands);
    require_two_classes(network_);
  }

  double weigh(const Context& context) const override {
    return is_soft(context.batch()) ? Task::weigh(context)
                                    : labels_.count(numbers(context.batch()), network_.classes());
  }

  void forward(const Context& context) const override {
    const MapView batch = context.batch();
    const Tensor logits = network_(inputs_of(batch))[0];
    const Tensor labels = numbers(batch);
    context.publish("logits", logits);
    context.fill("classification", {{"logits", logits},
                                    {"labels", is_soft(batch) ? labels_.raw(batch).to(DType::f32) : labels}});

    const Tensor hits = logits.detach().topk(std::min<int64_t>(5, logits.size(1)))[1] == labels.unsqueeze(1);
    context.metric("top1", hit_rate(hits.select(1, 0), labels), GRAFT_METRIC_HIGHER_IS_BETTER);
    context.metric("top5", hit_rate(hits, labels), GRAFT_METRIC_HIGHER_IS_BETTER);
  }

  void sample(const Context& context) const override {
    const MapView input = context.input();
    const Tensor logits = network_(inputs_of(input))[0].to(DType::f32);
    const Tensor labels = input.has(labels_.field()) ? numbers(input) : Tensor();
    context.emit_text("classes",
                      graft::Ranking(logits, labels, shown_, classes_.names()).list(context.input_name()));
    if (write_logits_) context.emit_tensor("logits", logits);
  }

 private:
  bool is_soft(const MapView& batch) const {
    const Tensor given = labels_.raw(batch);
    return given.dim() == 2 && given.size(1) == network_.classes();
  }

  /// [N], also where the data gives probabilities.
  Tensor numbers(const MapView& batch) const {
    const Tensor given = labels_.raw(batch);
    if (is_soft(batch)) return given.to(DType::f32).argmax(1);
    if (given.numel() != given.size(0)) {
      throw InputError("model.target must be class numbers [N] or probabilities [N, ", network_.classes(),
                       "], but the field '", labels_.field(), "' is ", graft::to_string(given.shape()),
                       "; see model.classes.");
    }
    return labels_(batch).flatten();
  }

  Labels labels_;
  Classes classes_;
  int64_t shown_;
  bool write_logits_;
};

}  // namespace

std::unique_ptr<Task> make_classification(const graft::Spec& spec) {
  return std::make_unique<Classification>(spec);
}

}  // namespace exported
