// Losses on logits, against labels or probabilities.
#include <graft/abi/kernel.h>

#include "common.h"

namespace losses {
namespace {

using graft::Context;
using graft::DType;
using graft::InputError;
using graft::Range;
using graft::Slot;
using graft::Tensor;

constexpr int64_t ignored_label = -100;  // PyTorch's convention for padding.

bool are_numbers(const Tensor& labels) { return labels.dtype() == DType::i64; }

/// The slot's logits, once they are known to fit its labels.
Tensor logits_of(const Slot& slot) {
  Tensor logits = field(slot, "logits");
  const Tensor labels = slot["labels"];
  graft::Shape expected = logits.shape();
  if (logits.dim() >= 2 && are_numbers(labels)) expected.erase(expected.begin() + 1);
  if (logits.dim() < 2 || labels.shape() != expected) {
    throw InputError(
        "it needs logits [N, classes, ...] with int64 labels [N, ...] or probabilities like the "
        "logits, but the slot has logits ",
        graft::to_string(logits.shape()), " and labels ", graft::to_string(labels.shape()), '.');
  }
  return logits;
}

/// The slot's weights in the shape of `like`, with 0 for the labels that are ignored. It may be undefined.
Tensor counted_weights(const Slot& slot, const Tensor& like) {
  const Tensor labels = slot["labels"];
  Tensor weights = weights_of(slot, like);
  if (!are_numbers(labels)) return weights;
  const Tensor counted = (labels != ignored_label).to(DType::f32);
  return weights.defined() ? weights * counted : counted;
}

Tensor mean_over_labels(const Slot& slot, const Tensor& each) {
  return weighted_mean(each, counted_weights(slot, each));
}

class CrossEntropy {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION, GRAFT_SLOT_LINEAR_CLASSIFICATION};

  explicit CrossEntropy(const graft::Options& options)
      : smoothing_(options.real("label_smoothing", 0, {0, 1},
                                "Share of the target that is spread evenly over all classes.")) {}

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    if (slot.kind() == GRAFT_SLOT_LINEAR_CLASSIFICATION) return from_factors(slot);
    return mean_over_labels(slot, cross_entropy_loss(logits_of(slot), slot["labels"], {}, no_reduction,
                                                     ignored_label, smoothing_));
  }

 private:
  Tensor from_factors(const Slot& slot) const {
    static const graft::Op fused("graft::linear_cross_entropy");
    const Tensor labels = slot["labels"];
    if (!are_numbers(labels)) throw InputError("with features in place of logits, it needs int64 labels.");
    const Tensor weights = counted_weights(slot, labels);
    return fused.tensor({slot["features"].flatten(0, -2), slot["projection"], slot.find("bias"), labels,
                         ratio(weights, weights.sum()), smoothing_});
  }

  double smoothing_;
};

/// Lin, Goyal, Girshick, He and Dollár (arXiv:1708.02002), over a softmax.
class Focal {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};

  explicit Focal(const graft::Options& options)
      : gamma_(options.real("gamma", 2, Range::at_least(0),
                            "How much less easy samples count; 0 is cross-entropy.")),
        alpha_(options.reals("alpha", {}, Range::at_least(0),
                             "A factor for each class; by default all are 1.")) {}

  void build(const graft::Builder& /*builder*/) {
    if (!alpha_.empty()) factors_ = Tensor::from(alpha_).to(DType::f32);
  }

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    const Tensor logits = logits_of(slot);
    if (logits.size(1) < 2)
      throw InputError("it needs a logit for each of two or more classes, but has one.");
    const Tensor log_p = log_softmax(logits, 1);
    // The floor keeps the gradient finite at p = 1 for a gamma below 1.
    Tensor gains = pow((-expm1(log_p)).clamp_min(1e-12), gamma_) * log_p;
    if (factors_.defined()) {
      if (factors_.size(0) != logits.size(1)) {
        throw InputError("alpha has ", alpha_.size(), " entries, but needs one for each of the ",
                         logits.size(1), " classes.");
      }
      gains = (gains.movedim(1, -1) * factors_).movedim(-1, 1);
    }
    const Tensor labels = slot["labels"];
    return mean_over_labels(slot, are_numbers(labels)
                                      ? nll_loss_nd(gains, labels, {}, no_reduction, ignored_label)
                                      : -(gains * labels).sum({1}));
  }

 private:
  double gamma_;
  std::vector<double> alpha_;
  Tensor factors_;
};

}  // namespace

GRAFT_LOSS(cross_entropy, CrossEntropy, "Cross-entropy from logits, against labels or probabilities.");
GRAFT_LOSS(focal, Focal, "Cross-entropy in which the samples that are already right count less.");

}  // namespace losses
