// Losses for GANs. All but LeCam fit both the critic's slot and the generator's.
#include "common.h"

namespace losses {
namespace {

using graft::Context;
using graft::Slot;
using graft::Tensor;

/// The critic's loss is factor·(mean real(r) + mean fake(f)), and each side is also reported.
template <class Sides>
struct Adversarial {
  static constexpr std::array kinds{GRAFT_SLOT_CRITIC, GRAFT_SLOT_GENERATOR};

  Tensor loss(const Context& context, const Slot& slot) const {
    if (slot.kind() == GRAFT_SLOT_GENERATOR) return Sides::generator(field(slot, "fake")).mean();
    const Tensor real = Sides::real(field(slot, "real")).mean();
    const Tensor fake = Sides::fake(field(slot, "fake")).mean();
    context.metric("real", real);
    context.metric("fake", fake);
    return (real + fake) * Sides::factor;
  }
};

/// softplus(−a) is −log sigmoid(a), without the overflow.
struct Bce {
  static constexpr double factor = 1;
  static Tensor real(const Tensor& logits) { return softplus(-logits); }
  static Tensor fake(const Tensor& logits) { return softplus(logits); }
  static Tensor generator(const Tensor& logits) { return real(logits); }
};

struct NonSaturating : Bce {
  static constexpr double factor = 0.5;
};

struct Hinge {
  static constexpr double factor = 0.5;
  static Tensor real(const Tensor& logits) { return relu(1 - logits); }
  static Tensor fake(const Tensor& logits) { return relu(1 + logits); }
  static Tensor generator(const Tensor& logits) { return -logits; }
};

struct LeastSquares {
  static constexpr double factor = 0.5;
  static Tensor real(const Tensor& logits) { return square(logits - 1); }
  static Tensor fake(const Tensor& logits) { return square(logits); }
  static Tensor generator(const Tensor& logits) { return real(logits); }
};

/// Tseng et al., arXiv:2104.03310, one-sided and on the mean logits: it keeps each side's mean from
/// running away from the other side's moving average.
class LeCam {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CRITIC};

  explicit LeCam(const graft::Options& options)
      : decay_(options.real("decay", 0.999, graft::Range::fraction(),
                            "Of the averages, which advance with each micro-batch.")) {}

  void build(const graft::Builder& builder) {
    real_average_ = builder.network().buffer("ema_real_logits_mean", graft::zeros(1));
    fake_average_ = builder.network().buffer("ema_fake_logits_mean", graft::zeros(1));
  }

  Tensor loss(const Context& context, const Slot& slot) const {
    const Tensor real = field(slot, "real").mean();
    const Tensor fake = field(slot, "fake").mean();
    Tensor value = square(relu(real - fake_average_)) + square(relu(real_average_ - fake));
    if (context.training()) advance(context, real.detach(), fake.detach());
    return value;
  }

 private:
  /// The ranks count by their shares, which may differ.
  void advance(const Context& context, const Tensor& real, const Tensor& fake) const {
    const Tensor sums = graft::stack({real, fake, graft::ones({})}) * context.share();
    context.all_reduce(sums);
    const Tensor means = sums / sums[2].clamp_min(1e-30);
    real_average_.lerp_(means[0], 1 - decay_);
    fake_average_.lerp_(means[1], 1 - decay_);
  }

  double decay_;
  Tensor real_average_;
  Tensor fake_average_;
};

}  // namespace

GRAFT_LOSS(bce, Adversarial<Bce>, "Binary cross-entropy from logits; the critic's two sides are summed.");
GRAFT_LOSS(non_saturating, Adversarial<NonSaturating>, "Like bce, but the critic's two sides are averaged.");
GRAFT_LOSS(hinge, Adversarial<Hinge>, "Hinge loss; the critic's two sides are averaged.");
GRAFT_LOSS(lsgan, Adversarial<LeastSquares>,
           "Least squares against 1 and 0; the critic's two sides are averaged.");
GRAFT_LOSS(lecam, LeCam, "Regularises a critic towards moving averages of its own logits.");

}  // namespace losses
