#include "tasks/labels.h"

namespace exported {

Labels::Labels(const graft::Options& options, const std::string& usual_field, int64_t usual_ignored,
               const char* help)
    : field_(options.text("target", usual_field, help)),
      ignore_index_(options.integer("ignore_index", usual_ignored, {},
                                    "A value of the target that counts for nothing.")) {}

Tensor Labels::operator()(const MapView& batch) const {
  const Tensor given = raw(batch);
  if (is_floating(given.dtype())) {
    throw InputError("model.target names the field '", field_,
                     "', which must hold integers, but holds reals.");
  }
  const Tensor labels = given.to(DType::i64);
  Tensor ignored = labels == ignore_index_;
  if (const Tensor lengths = batch.find(field_ + "_length"); lengths.defined() && labels.dim() == 2)
    ignored = ignored | (graft::arange(labels.size(1)) >= lengths.unsqueeze(1));
  return labels.masked_fill(ignored, ignored_label);
}

double Labels::count(const Tensor& labels, int64_t classes) const {
  const Tensor counted = labels != ignored_label;
  const Tensor wrong = labels.masked_select(counted & ((labels < 0) | (labels >= classes)));
  if (wrong.numel() > 0) {
    throw InputError("the field '", field_, "' has the value ", wrong[0].item<int64_t>(),
                     ", but the model's classes are 0 to ", classes - 1,
                     ". If it marks what to leave out, set model.ignore_index to it.");
  }
  return counted.sum().item();
}

Classes::Classes(const graft::Options& options)
    : count_(options.integer(
          "classes", 0, {0, 1 << 24},
          "The head's outputs; 0 counts model.class_names, or else the data's or the graph's classes.")),
      names_(options.texts("class_names",
                           "The classes in label order; or new names for the data's, in their order.")),
      new_head_(options.flag("new_head", false,
                             "Start the head afresh, even if it has the right number of classes.")) {
  if (count_ > 0 && !names_.empty() && count_ != std::ssize(names_))
    throw InputError("model.classes is ", count_, ", but model.class_names has ", names_.size(), " names.");
}

void Classes::demand(const MapView& data, const Labels& labels, Demands& demands, bool multi_label) {
  const bool are_described = labels.field() == "label" || !data.has("shape.label");
  if (names_.empty() && are_described && data.has("classes")) names_ = data.texts("classes");
  demands.class_axis = 1;
  // Data of one class, such as a folder to be classified, says nothing about the head.
  demands.classes = count_ > 0 || (names_.size() < 2 && !multi_label) ? count_ : std::ssize(names_);
  demands.binary = count_ == 0 && names_.size() == 2 && !multi_label;
  demands.new_head = new_head_;
}

void declare_classification(const graft::Spec& spec, const char* help) {
  spec.slot("classification", GRAFT_SLOT_CLASSIFICATION, help);
  spec.defaults("losses.cross_entropy", "{use: cross_entropy, slot: classification}");
}

void fill_classification(const Context& context, const Tensor& logits, const Tensor& labels) {
  context.fill("classification", {{"logits", logits}});
  if (logits.size(1) > 1) {
    context.fill("classification", {{"labels", labels}});
  } else if (is_floating(labels.dtype())) {
    context.fill("classification", {{"labels", labels.narrow(1, 1, 1)}, {"multi_label", true}});
  } else {
    const Tensor numbers = labels.unsqueeze(1);
    context.fill("classification", {{"labels", (numbers == 1).to(DType::f32)},
                                    {"weights", (numbers != ignored_label).to(DType::f32)},
                                    {"multi_label", true}});
  }
}

Tensor logit_for_each_class(const Tensor& logits) {
  return logits.size(1) > 1 ? logits : graft::cat({zeros_like(logits), logits}, 1);
}

Tensor hit_rate(const Tensor& hits, const Tensor& labels) {
  return hits.sum(DType::f32) / (labels != ignored_label).sum(DType::f32).clamp_min(1);
}

}  // namespace exported
