// task: classification. The graph returns logits [N, K], or [N, 1] for two classes.
#include <graft/cpp/classifier.hpp>
#include <graft/cpp/ranking.hpp>

#include "tasks/labels.h"

namespace exported {
namespace {

namespace multi_label = graft::multi_label;

class Classification : public Task {
 public:
  explicit Classification(const graft::Spec& spec)
      : Task(spec, {"image"}),
        labels_(spec.options(), "label", ignored_label,
                "The field with class numbers [N], or probabilities [N, K]."),
        classes_(spec.options()),
        multi_label_(multi_label::read_option(spec.options())),
        shown_(spec.sample_options().integer("top", 5, graft::Range::at_least(1),
                                             "How many classes a prediction lists.")),
        write_logits_(spec.sample_options().flag("logits", false, "Also write the logits.")) {
    declare_classification(spec, "The logits against the labels.");
  }

  void build(const graft::Builder& builder) override {
    Demands demands = demands_on(builder);
    demands.least_axes = demands.most_axes = 2;
    demands.output_text = "logits [N, classes]";
    multi_label_ = multi_label_ || (labels_.field() == "label" && multi_label::is_stated(builder.data()));
    classes_.demand(builder.data(), labels_, demands, multi_label_);
    network_.build(builder, demands);
  }

  double weigh(const Context& context) const override {
    const MapView batch = context.batch();
    if (multi_label_) {
      multi_label::require(labels_.raw(batch), network_.classes());
    } else if (is_soft(batch)) {
      multi_label::refuse(labels_.raw(batch));
    } else {
      return labels_.count(numbers(batch), class_count(network_));
    }
    return Task::weigh(context);
  }

  void forward(const Context& context) const override {
    const MapView batch = context.batch();
    const Tensor logits = network_(inputs_of(batch))[0];
    context.publish("logits", logits);
    if (multi_label_) {
      multi_label::fill(context, "classification", logits, labels_.raw(batch));
      return;
    }
    const int64_t count = class_count(network_);
    const Tensor labels = numbers(batch);
    fill_classification(context, logits,
                        is_soft(batch) ? over_all_classes(labels_.raw(batch), count) : labels);

    const Tensor likeliest = logit_for_each_class(logits.detach()).topk(std::min<int64_t>(5, count))[1];
    const Tensor hits = likeliest == labels.unsqueeze(1);
    context.metric("top1", hit_rate(hits.select(1, 0), labels), GRAFT_METRIC_HIGHER_IS_BETTER);
    context.metric("top5", hit_rate(hits, labels), GRAFT_METRIC_HIGHER_IS_BETTER);
  }

  void summarize(const Context& context) const override {
    if (multi_label_) multi_label::summarize(context);
  }

  void predict(const Context& context, const graft::Map& outputs) const override {
    const Tensor logits = network_(inputs_of(context.batch()))[0];
    if (multi_label_) {
      multi_label::predict(logits, outputs);
    } else {
      predict_class(logit_for_each_class(logits), outputs);
    }
  }

  void sample(const Context& context) const override {
    const MapView input = context.input();
    const Tensor logits = network_(inputs_of(input))[0].to(DType::f32);
    context.emit_text("classes", ranking(logits, input).list(context.input_name(), context.first_sample()));
    if (write_logits_) context.emit_tensor("logits", logits);
  }

 private:
  graft::Ranking ranking(const Tensor& logits, const MapView& input) const {
    const Tensor given = input.find(labels_.field());
    if (multi_label_) return graft::Ranking::multi_label(logits, given, shown_, classes_.names());
    const Tensor labels = given.defined() ? numbers(input) : Tensor();
    return {logit_for_each_class(logits), labels, shown_, classes_.names()};
  }

  /// Whether the labels are probabilities: of the head's classes, or of the data's if those are fewer.
  bool is_soft(const MapView& batch) const {
    const Tensor given = labels_.raw(batch);
    if (given.dim() != 2 || given.size(1) < 2) return false;
    return given.size(1) == std::min(class_count(network_), std::ssize(classes_.names())) ||
           given.size(1) == class_count(network_);
  }

  /// [N], also where the data gives probabilities.
  Tensor numbers(const MapView& batch) const {
    const Tensor given = labels_.raw(batch);
    if (is_soft(batch)) return given.to(DType::f32).argmax(1);
    if (given.numel() != given.size(0)) {
      throw InputError("model.target must be class numbers [N] or probabilities [N, ", class_count(network_),
                       "], but the field '", labels_.field(), "' is ", graft::to_string(given.shape()),
                       "; see model.classes.");
    }
    return labels_(batch).flatten();
  }

  Labels labels_;
  Classes classes_;
  bool multi_label_;
  int64_t shown_;
  bool write_logits_;
};

}  // namespace

std::unique_ptr<Task> make_classification(const graft::Spec& spec) {
  return std::make_unique<Classification>(spec);
}

}  // namespace exported
