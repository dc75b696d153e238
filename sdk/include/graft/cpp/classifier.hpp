// What classifiers share: their predictions, and all that differs if any number of classes may apply.
#pragma once

#include <graft/cpp/context.hpp>
#include <graft/cpp/options.hpp>

#include <algorithm>

namespace graft {

/// The outputs of `predict` for logits [N, classes], of which one applies.
inline void predict_class(const Tensor& logits, const Map& outputs) {
  const Tensor probabilities = logits.softmax(1, DType::f32);
  const auto [probability, label] = probabilities.max(1);
  outputs.set("label", label);
  outputs.set("probability", probability);
  outputs.set("probabilities", probabilities);
}

/// Labels [N, some classes] as float32 [N, classes]. A head may have more classes than the data.
inline Tensor over_all_classes(const Tensor& labels, int64_t classes) {
  const int64_t missing = classes - labels.size(1);
  return missing > 0 ? labels.to(DType::f32).pad({0, missing}) : labels.to(DType::f32);
}

/// Each class is a decision of its own, and applies if its logit is above 0.
namespace multi_label {

inline bool read_option(const Options& options) {
  return options.flag("multi_label", false,
                      "Any number of classes may apply to a sample, even if the data does not say so.");
}

inline bool is_stated(const MapView& data) {
  return data.has("multi_label") && data.integer("multi_label") != 0;
}

/// Refuses labels that a softmax would train on in vain. It reads their values.
inline void refuse(const Tensor& labels) {
  if (labels.dim() != 2 || ((labels == 1).sum({1}) > 1).sum().item() == 0) return;
  throw InputError(
      "a sample's labels have a 1 for several classes, so they are no probabilities. If several classes may "
      "apply, set model.multi_label=true.");
}

/// Refuses labels that are not [N, classes] in [0, 1]. It reads their values.
inline void require(const Tensor& labels, int64_t classes) {
  if (labels.dim() != 2 || labels.size(1) > classes) {
    throw InputError("the model is multi-label, so it needs labels [N, ", classes,
                     "] with a 1 for each class that applies, but they are ", to_string(labels.shape()),
                     "; see model.multi_label and model.classes.");
  }
  const Tensor wrong = labels.masked_select(~((labels >= 0) & (labels <= 1)));
  if (wrong.numel() > 0) {
    throw InputError("the model is multi-label, so labels lie from 0 to 1, but one is ", wrong[0].item(),
                     '.');
  }
}

/// [2, classes, bins]: how often each class had a logit in each bin where it does not apply, and where it
/// does. The bins are even in asinh(logit), which reaches ±4 at ±27; the upper half has the logits above 0.
inline Tensor histogram(const Tensor& logits, const Tensor& applies) {
  const int64_t classes = logits.size(1);
  const int64_t half = std::clamp<int64_t>((1 << 17) / classes, 64, 1024);
  const Tensor steps = ceil(asinh(logits.to(DType::f32).nan_to_num()) * (static_cast<double>(half) / 4));
  const Tensor bins = steps.clamp(1 - half, half).to(DType::i64) + (half - 1);
  const Tensor cells =
      ((((applies.to(DType::i64) * classes) + arange(classes)) * (2 * half)) + bins).flatten();
  return zeros(4 * classes * half).index_add_(0, cells, ones(cells.shape())).view({2, classes, -1});
}

/// Fills a `classification` slot, so that losses and metrics get it as the kind "multi_label", and reports
/// what summarize() needs.
inline void fill(const Context& context, const char* slot, const Tensor& logits, const Tensor& given) {
  const Tensor labels = over_all_classes(given, logits.size(1));
  context.fill(slot, {{"logits", logits}, {"labels", labels}, {"multi_label", true}});
  const Tensor applies = labels >= 0.5;
  context.metric("exact_match", ((logits > 0) == applies).all(1), GRAFT_METRIC_HIGHER_IS_BETTER);
  if (!context.training()) context.metric("logit_counts", histogram(logits, applies), GRAFT_METRIC_TOTAL);
}

/// The macro F1 is over the classes that occur or are predicted, and the average precision over the former.
inline void summarize(const Context& context) {
  const Tensor counts = context.batch()["logit_counts"].flip({2});
  // By class, with the threshold falling from bin to bin.
  const Tensor hits = counts[1].cumsum(1);
  const Tensor chosen = hits + counts[0].cumsum(1);
  const Tensor actual = hits.select(1, -1);
  const auto report = [&](const char* name, const Tensor& part, const Tensor& whole) {
    context.metric(name, (part / whole.clamp_min(1)).sum() / (whole > 0).sum().clamp_min(1),
                   GRAFT_METRIC_HIGHER_IS_BETTER);
  };
  const int64_t at_zero = (counts.size(2) / 2) - 1;
  const Tensor both = 2 * hits.select(1, at_zero);
  const Tensor either = chosen.select(1, at_zero) + actual;
  report("micro_f1", both.sum(), either.sum());
  report("macro_f1", both, either);
  report("mean_average_precision", (counts[1] * hits / chosen.clamp_min(1)).sum({1}), actual);
}

inline void predict(const Tensor& logits, const Map& outputs) {
  outputs.set("label", logits > 0);
  outputs.set("probabilities", sigmoid(logits.to(DType::f32)));
}

}  // namespace multi_label
}  // namespace graft
