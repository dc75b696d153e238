// Losses for GANs. Each fits both the critic's slot and the generator's.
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

}  // namespace

GRAFT_LOSS(bce, Adversarial<Bce>, "Binary cross-entropy from logits; the critic's two sides are summed.");
GRAFT_LOSS(hinge, Adversarial<Hinge>, "Hinge loss; the critic's two sides are averaged.");
GRAFT_LOSS(lsgan, Adversarial<LeastSquares>,
           "Least squares against 1 and 0; the critic's two sides are averaged.");

}  // namespace losses
