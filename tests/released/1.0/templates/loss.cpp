#include <graft/graft.hpp>

using namespace graft;

namespace {

struct Cauchy {
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};
  double scale;

  explicit Cauchy(const Options& options)
      : scale(options.real("scale", 1, Range::positive(), "Errors well above this count less and less.")) {}

  // A mean over the micro-batch. Under mixed precision, the slot's tensors may be 16-bit.
  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    const Tensor errors = log1p(square((slot["prediction"].to(DType::f32) - slot["target"]) / scale));
    if (!slot.has("weights")) return errors.mean();
    const Tensor weights = slot["weights"].expand_as(errors);
    return (errors * weights).sum() / weights.sum().clamp_min(1e-12);
  }
};

}  // namespace

GRAFT_LOSS(my_plugin, Cauchy, "The mean of log(1 + (error / scale)^2).");
