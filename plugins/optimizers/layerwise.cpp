// The optimizers for large batches, which scale each tensor's step to its norm: LARS (You, Gitman and
// Ginsburg, arXiv:1708.03888) and LAMB (You et al., arXiv:1904.00962).
#include "moments.h"

namespace optimizers {
namespace {

/// Tensors without weight decay, which are mostly biases and norms, are usually spared the scaling.
class Trust {
 public:
  explicit Trust(const graft::Options& options)
      : always_(options.flag("always_adapt", false,
                             "Also scale the steps of tensors that have no weight decay.")) {}

  bool applies(const Update& update) const { return always_ || update.weight_decay != 0; }

  /// `ratio`, or 1 where either norm is 0.
  static Tensor where_defined(const Tensor& ratio, const Tensor& one_norm, const Tensor& other_norm) {
    return where(minimum(one_norm, other_norm) > 0, ratio, 1);
  }

 private:
  bool always_;
};

class Lars {
 public:
  explicit Lars(const graft::Options& options)
      : momentum_(
            options.real("momentum", 0.9, Range::fraction(), "v = momentum * v + the scaled gradient.")),
        nesterov_(options.flag("nesterov", false, "Use Nesterov's momentum.")),
        coefficient_(options.real("trust_coeff", 1e-3, Range::positive(),
                                  "A step's length over the tensor's, at a rate of 1.")),
        eps_(options.real("eps", 1e-8, Range::at_least(0), "Added to the gradient's norm.")),
        trust_(options) {
    if (nesterov_ && momentum_ == 0) throw graft::InputError("nesterov needs a momentum above 0.");
  }

  void state(const std::string& /*name*/, const Tensor& parameter, const graft::Map& state) const {
    if (momentum_ > 0) state.set("momentum_buffer", zeros_like(parameter));
  }

  void update(const Update& update) const {
    for (const auto& [name, value, gradient, state] : update.parameters) {
      if (trust_.applies(update)) {
        const Tensor size = linalg_vector_norm(value);
        const Tensor slope = linalg_vector_norm(gradient);
        const Tensor ratio = coefficient_ * size / (slope + (size * update.weight_decay) + eps_);
        gradient.add_(value, update.weight_decay).mul_(Trust::where_defined(ratio, size, slope));
      }
      if (momentum_ == 0) {
        value.sub_(gradient, update.rate);
        continue;
      }
      const Tensor velocity = state["momentum_buffer"].mul_(momentum_).add_(gradient);
      value.sub_(nesterov_ ? gradient.add_(velocity, momentum_) : velocity, update.rate);
    }
  }

 private:
  double momentum_;
  bool nesterov_;
  double coefficient_;
  double eps_;
  Trust trust_;
};

class Lamb {
 public:
  static constexpr double weight_decay = 0.01;
  static constexpr double clip_norm = 1;

  explicit Lamb(const graft::Options& options)
      : moments_{read_betas(options, "betas", {0.9, 0.999}, "The decays of the two moments."),
                 options.real("eps", 1e-6, Range::positive(), "Added to the root of the second moment.")},
        clips_trust_(options.flag("trust_clip", false, "Never lengthen a step.")),
        trust_(options) {}

  static void state(const std::string& /*name*/, const Tensor& parameter, const graft::Map& state) {
    AdamMoments::declare(parameter, state);
  }

  void update(const Update& update) const {
    for (const Update::Parameter& parameter : update.parameters) {
      const Tensor step = moments_.direction(parameter).add_(parameter.value, update.weight_decay);
      if (trust_.applies(update)) {
        const Tensor size = linalg_vector_norm(parameter.value);
        const Tensor length = linalg_vector_norm(step);
        const Tensor ratio = Trust::where_defined(size / length, size, length);
        step.mul_(clips_trust_ ? ratio.clamp_max(1) : ratio);
      }
      parameter.value.sub_(step, update.rate);
    }
  }

 private:
  AdamMoments moments_;
  bool clips_trust_;
  Trust trust_;
};

}  // namespace

GRAFT_OPTIMIZER(lars, Lars, "SGD in which each tensor's step is in proportion to its norm.");
GRAFT_OPTIMIZER(lamb, Lamb, "Adam in which each tensor's step is in proportion to its norm.");

}  // namespace optimizers
