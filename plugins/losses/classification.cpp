// Cross-entropy and its variants: over a softmax, or over a sigmoid of each class.
//
// Class weights multiply a label's loss and leave the divisor alone. A micro-batch counts by its labels, so a
// step's loss then does not depend on how its batch is cut.
#include <graft/abi/kernel.h>

#include "class_weights.h"
#include "labels.h"

namespace losses {
namespace {

using graft::Context;
using graft::DType;
using graft::InputError;
using graft::Range;
using graft::Slot;
using graft::Tensor;

ClassWeights read_class_weights(const graft::Options& options) {
  return {options, "class_weights",
          "A factor for each class, or `balanced`: the rarer a class is in data.train, the more it counts."};
}

double read_smoothing(const graft::Options& options) {
  return options.real("label_smoothing", 0, {0, 1},
                      "Share of the target that is spread evenly over all classes, or over yes and no.");
}

Tensor mean_over_labels(const Slot& slot, const Tensor& each) {
  return weighted_mean(each, counted_weights(slot, each));
}

/// The mean binary cross-entropy. Smoothing follows the factors, or a large one would outweigh the labels.
Tensor binary_entropy(const Slot& slot, const Tensor& logits, const SideWeights& factors, double smoothing) {
  const Tensor targets = targets_of(slot, logits);
  const Tensor yes = by_class(targets, factors.yes);
  const Tensor no = by_class(1 - targets, factors.no);
  const Tensor gains = (lerp(yes, no, smoothing / 2) * log_sigmoid(logits)) +
                       (lerp(no, yes, smoothing / 2) * log_sigmoid(-logits));
  return weighted_mean(-gains, weights_of_logits(slot, logits));
}

class CrossEntropy {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION, GRAFT_SLOT_LINEAR_CLASSIFICATION,
                                    GRAFT_SLOT_MULTI_LABEL};

  explicit CrossEntropy(const graft::Options& options)
      : smoothing_(read_smoothing(options)), class_weights_(read_class_weights(options)) {}

  void build(const graft::Builder& builder) { class_weights_.build(builder.data()); }

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    if (slot.kind() == GRAFT_SLOT_LINEAR_CLASSIFICATION) return from_factors(slot);
    const Tensor logits = logits_of(slot);
    const int64_t classes = logits.size(1);
    if (is_multi_label(slot))
      return binary_entropy(slot, logits, class_weights_.of_sides(classes), smoothing_);
    if (!class_weights_.are_given()) return mean_over_labels(slot, each(logits, slot["labels"]));
    if (are_numbers(slot))
      return mean_over_labels(slot, each(logits, slot["labels"]) * factors_of_labels(slot, classes));
    const Tensor targets = by_class(field(slot, "labels"), class_weights_.of_classes(classes));
    const Tensor masses = targets.sum({1}, /*keepdim=*/true);
    return mean_over_labels(slot, each(logits, ratio(targets, masses)) * masses.squeeze(1));
  }

 private:
  Tensor each(const Tensor& logits, const Tensor& labels) const {
    return cross_entropy_loss(logits, labels, {}, no_reduction, ignored_label, smoothing_);
  }

  Tensor factors_of_labels(const Slot& slot, int64_t classes) const {
    const Tensor labels = valid_numbers(slot);
    return class_weights_.of_classes(classes).index_select(0, labels.flatten()).view_as(labels);
  }

  Tensor from_factors(const Slot& slot) const {
    static const graft::Op fused("graft::linear_cross_entropy");
    if (!are_numbers(slot)) throw InputError("with features in place of logits, it needs int64 labels.");
    const Tensor labels = slot["labels"];
    const Tensor weights = counted_weights(slot, labels);
    Tensor shares = ratio(weights, weights.sum());
    if (class_weights_.are_given()) shares = shares * factors_of_labels(slot, slot["projection"].size(0));
    return fused.tensor(
        {slot["features"].flatten(0, -2), slot["projection"], slot.find("bias"), labels, shares, smoothing_});
  }

  double smoothing_;
  ClassWeights class_weights_;
};

class BinaryCrossEntropy {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION, GRAFT_SLOT_MULTI_LABEL};

  explicit BinaryCrossEntropy(const graft::Options& options)
      : smoothing_(read_smoothing(options)),
        pos_weight_(options, "pos_weight",
                    "A factor where a class applies: one, one for each class, or `balanced`, which is its "
                    "negatives over its positives in data.train.") {}

  void build(const graft::Builder& builder) { pos_weight_.build(builder.data()); }

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    const Tensor logits = logits_of(slot);
    const auto [yes, no] = pos_weight_.of_sides(logits.size(1));
    return binary_entropy(slot, logits, {.yes = yes / no, .no = ones_like(no)}, smoothing_);
  }

 private:
  double smoothing_;
  ClassWeights pos_weight_;
};

/// Lin, Goyal, Girshick, He and Dollár (arXiv:1708.02002).
class Focal {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION, GRAFT_SLOT_MULTI_LABEL};

  explicit Focal(const graft::Options& options)
      : gamma_(options.real("gamma", 2, Range::at_least(0),
                            "How much less easy samples count; 0 is cross-entropy.")),
        alpha_(options.reals("alpha", {}, Range::at_least(0),
                             "A factor for each class; by default all are 1. With multi-label data it is for "
                             "where a class applies, and 1 - alpha for where not.")),
        class_weights_(read_class_weights(options)) {
    if (!alpha_.empty() && class_weights_.are_given())
      throw InputError("alpha and class_weights both weigh the classes; give one of them.");
  }

  void build(const graft::Builder& builder) {
    class_weights_.build(builder.data());
    if (!alpha_.empty()) alphas_ = Tensor::from(alpha_).to(DType::f32);
  }

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    return is_multi_label(slot) ? over_sigmoids(slot) : over_softmax(slot);
  }

 private:
  /// The floor keeps the gradient finite where there is no doubt, for a gamma below 1.
  Tensor focus(const Tensor& doubt) const { return pow(doubt.clamp_min(1e-12), gamma_); }

  Tensor over_softmax(const Slot& slot) const {
    const Tensor log_p = log_softmax(rival_logits_of(slot), 1);
    Tensor gains = focus(-expm1(log_p)) * log_p;
    if (alphas_.defined()) gains = by_class(gains, alphas(log_p.size(1)));
    if (class_weights_.are_given()) gains = by_class(gains, class_weights_.of_classes(log_p.size(1)));
    const Tensor labels = slot["labels"];
    return mean_over_labels(slot, are_numbers(slot)
                                      ? nll_loss_nd(gains, labels, {}, no_reduction, ignored_label)
                                      : -(gains * labels).sum({1}));
  }

  Tensor over_sigmoids(const Slot& slot) const {
    const Tensor logits = logits_of(slot);
    const Tensor yes = field(slot, "labels");
    const Tensor no = 1 - yes;
    const SideWeights factors = sides(logits.size(1));
    const Tensor gains = (yes * log_sigmoid(logits)) + (no * log_sigmoid(-logits));
    const Tensor doubt = (yes * sigmoid(-logits)) + (no * sigmoid(logits));
    return weighted_mean(-gains * focus(doubt) * (by_class(yes, factors.yes) + by_class(no, factors.no)),
                         weights_of(slot, logits));
  }

  SideWeights sides(int64_t classes) const {
    if (alpha_.empty()) return class_weights_.of_sides(classes);
    if (std::ranges::max(alpha_) > 1) {
      throw InputError(
          "alpha is at most 1 for a sigmoid, whose other side gets 1 - alpha; see class_weights.");
    }
    const Tensor yes = alpha_.size() == 1 ? alphas_ : alphas(classes);
    return {.yes = yes, .no = 1 - yes};
  }

  Tensor alphas(int64_t classes) const {
    if (std::ssize(alpha_) == classes) return alphas_;
    throw InputError("alpha has ", alpha_.size(), " entries, but needs one for each of the ", classes,
                     " classes.");
  }

  double gamma_;
  std::vector<double> alpha_;
  Tensor alphas_;
  ClassWeights class_weights_;
};

}  // namespace

GRAFT_LOSS(cross_entropy, CrossEntropy,
           "Cross-entropy from logits, against labels or probabilities; binary for multi-label data.");
GRAFT_LOSS(binary_cross_entropy, BinaryCrossEntropy, "Cross-entropy of each class's own sigmoid.");
GRAFT_LOSS(focal, Focal, "Cross-entropy in which the samples that are already right count less.");

}  // namespace losses
