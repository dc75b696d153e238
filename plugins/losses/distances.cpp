// Losses that compare a prediction with a target, element by element.
#include "common.h"

namespace losses {
namespace {

using graft::Range;
using graft::Tensor;

/// The mean of Penalty::each(prediction, target).
template <class Penalty>
struct Distance : Penalty {
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};
  using Penalty::Penalty;

  Tensor loss(const graft::Context& /*context*/, const graft::Slot& slot) const {
    const Tensor values = this->each(field(slot, "prediction"), field(slot, "target"));
    return weighted_mean(values, weights_of(slot, values));
  }
};

struct Absolute {
  static Tensor each(const Tensor& prediction, const Tensor& target) { return abs(prediction - target); }
};

struct Squared {
  static Tensor each(const Tensor& prediction, const Tensor& target) { return square(prediction - target); }
};

struct Huber {
  double delta;

  explicit Huber(const graft::Options& options)
      : delta(options.real("delta", 1, Range::positive(), "The error from which it grows linearly.")) {}
  Tensor each(const Tensor& prediction, const Tensor& target) const {
    return huber_loss(prediction, target, no_reduction, delta);
  }
};

struct Charbonnier {
  double eps;

  explicit Charbonnier(const graft::Options& options)
      : eps(options.real("eps", 1e-3, Range::at_least(1e-12), "Errors below this are smoothed.")) {}
  Tensor each(const Tensor& prediction, const Tensor& target) const {
    return sqrt(square(prediction - target) + (eps * eps));
  }
};

}  // namespace

GRAFT_LOSS(l1, Distance<Absolute>, "Mean absolute error.");
GRAFT_LOSS(l2, Distance<Squared>, "Mean squared error.");
GRAFT_LOSS(huber, Distance<Huber>, "Half the squared error, continued linearly for large errors.");
GRAFT_LOSS(charbonnier, Distance<Charbonnier>, "Absolute error that is smooth at 0.");

}  // namespace losses
