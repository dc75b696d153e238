// The soft Dice loss. Each sample is scored alone, so that a step does not depend on how its batch is cut.
#include "labels.h"

namespace losses {
namespace {

using graft::Tensor;

class Dice {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION, GRAFT_SLOT_MULTI_LABEL};

  explicit Dice(const graft::Options& options)
      : smooth_(options.real("smooth", 1, graft::Range::at_least(1e-12),
                             "Added to the overlap and to the sizes, for classes that a sample lacks.")),
        background_(options.flag("background", true, "Whether class 0 of a softmax counts.")) {}

  Tensor loss(const graft::Context& /*context*/, const graft::Slot& slot) const {
    const bool is_softmax = !is_multi_label(slot);
    const Tensor logits = is_softmax ? rival_logits_of(slot) : logits_of(slot);
    const Tensor predicted = is_softmax ? softmax(logits, 1) : sigmoid(logits);
    const Tensor actual = targets_of(slot, logits);
    const Tensor given = weights_of_logits(slot, logits);
    const Tensor weights = given.defined() ? given : graft::ones({}).expand_as(logits);

    // Over the places of each class, or over the classes if there are no places.
    const auto total = [&](const Tensor& values) {
      const Tensor counted = values.slice(1, is_softmax && !background_ ? 1 : 0);
      return (counted.dim() == 2 ? counted : counted.flatten(2)).sum({-1});
    };
    const Tensor overlap = total(weights * predicted * actual);
    const Tensor sizes = total(weights * (predicted + actual));
    return weighted_mean(1 - (((2 * overlap) + smooth_) / (sizes + smooth_)), total(weights));
  }

 private:
  double smooth_;
  bool background_;
};

}  // namespace

GRAFT_LOSS(dice, Dice, "One minus the soft Dice overlap of each sample's predicted and true classes.");

}  // namespace losses
