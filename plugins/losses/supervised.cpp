// Losses that compare a prediction with a target.
#include "common.h"

namespace losses {
namespace {

using graft::Context;
using graft::Slot;
using graft::Tensor;

template <Tensor (*Penalty)(const Tensor&)>
struct Distance {
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    return weighted_mean(slot, Penalty(field(slot, "prediction") - field(slot, "target")));
  }
};

class CrossEntropy {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};

  explicit CrossEntropy(const graft::Options& options)
      : smoothing_(options.real("label_smoothing", 0, {0, 1},
                                "Share of the target that is spread evenly over all classes.")) {}

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    constexpr int64_t no_reduction = 0;
    constexpr int64_t ignored_label = -100;  // PyTorch's convention for padding.
    const Tensor labels = slot["labels"];
    const Tensor each =
        cross_entropy_loss(field(slot, "logits"), labels, {}, no_reduction, ignored_label, smoothing_);
    if (slot.has("weights") || labels.dtype() != graft::DType::i64) return weighted_mean(slot, each);
    return each.sum() / (labels != ignored_label).sum().clamp_min(1);
  }

 private:
  double smoothing_;
};

struct Identity {
  static constexpr std::array kinds{GRAFT_SLOT_VALUE};

  static Tensor loss(const Context& /*context*/, const Slot& slot) { return field(slot, "value").mean(); }
};

}  // namespace

GRAFT_LOSS(l1, Distance<graft::abs>, "Mean absolute error.");
GRAFT_LOSS(l2, Distance<graft::square>, "Mean squared error.");
GRAFT_LOSS(cross_entropy, CrossEntropy, "Cross-entropy from logits, against labels or probabilities.");
GRAFT_LOSS(value, Identity, "The scalar that the model computed itself.");

}  // namespace losses
