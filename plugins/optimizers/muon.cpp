// Muon (Jordan et al., 2024): a matrix steps along its momentum, with all singular values brought near 1.
#include <fnmatch.h>

#include "moments.h"

namespace optimizers {
namespace {

using graft::DType;

bool fits(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

class Muon {
 public:
  static constexpr double weight_decay = 0.1;

  explicit Muon(const graft::Options& options)
      : momentum_(options.real("momentum", 0.95, Range::fraction(), "The decay of the gradients' average.")),
        nesterov_(options.flag("nesterov", true, "Use Nesterov's momentum.")),
        iterations_(options.integer("ns_steps", 5, {1, 99}, "Newton-Schulz iterations.")),
        precision_(options.choice("ns_precision", {"auto", "fp32", "bf16"},
                                  "Their type; auto is bf16 in a mixed-precision run, and else fp32.")),
        matches_adamw_(
            options.choice("adjust_lr", {"original", "match_rms_adamw"},
                           "Multiply the rate by the root of max(1, rows / columns), or by 0.2 times that "
                           "of the longer side, with which AdamW's rates carry over.") == "match_rms_adamw"),
        for_adamw_(options.texts(
            "adamw.match", "Patterns of further names that AdamW trains, such as embeddings and the head.")),
        adamw_{read_betas(options, "adamw.betas", {0.9, 0.95}, "For those, and for all that is no matrix."),
               options.real("adamw.eps", 1e-8, Range::positive(), "Likewise.")} {}

  void open(const graft::MapView& parameters) const {
    const std::vector<std::string> names = parameters.keys();
    for (const std::string& pattern : for_adamw_) {
      if (std::ranges::none_of(names, [&](const std::string& name) { return fits(pattern, name); })) {
        throw graft::InputError("adamw.match has '", pattern,
                                "', which fits no trained parameter's whole name.");
      }
    }
  }

  void state(const std::string& name, const Tensor& parameter, const graft::Map& state) const {
    // A kernel counts as a matrix with a row for each output. A class token or a table of positions does not.
    const bool is_matrix =
        parameter.dim() >= 2 && parameter.size(0) > 1 && parameter.numel() > parameter.size(0);
    if (is_matrix &&
        std::ranges::none_of(for_adamw_, [&](const std::string& pattern) { return fits(pattern, name); })) {
      state.set("momentum_buffer", zeros_like(parameter));
    } else {
      AdamMoments::declare(parameter, state);
    }
  }

  void update(const Update& update) const {
    const bool in_bf16 = precision_ == "bf16" || (precision_ == "auto" && update.forward_dtype != DType::f32);
    for (const Update::Parameter& parameter : update.parameters) {
      const auto& [name, value, gradient, state] = parameter;
      value.mul_(1 - (update.rate * update.weight_decay));
      if (!state.has("momentum_buffer")) {
        value.sub_(adamw_.direction(parameter), update.rate);
        continue;
      }
      const Tensor average = state["momentum_buffer"].lerp_(gradient, 1 - momentum_);
      const Tensor matrix = (nesterov_ ? lerp(gradient, average, momentum_) : average).flatten(1);
      const Tensor direction = orthogonalised(matrix.to(in_bf16 ? DType::bf16 : DType::f32));
      value.view_as(matrix).sub_(direction, update.rate * rate_factor(matrix));
    }
  }

 private:
  /// The quintic X ← aX + (bA + cA²)X with A = XXᵀ. Its coefficients trade convergence for speed.
  Tensor orthogonalised(const Tensor& matrix) const {
    constexpr double a = 3.4445;
    constexpr double b = -4.7750;
    constexpr double c = 2.0315;
    const bool is_tall = matrix.size(0) > matrix.size(1);
    Tensor x = is_tall ? matrix.t() : matrix;
    x = x / linalg_vector_norm(x).clamp_min(1e-7);
    for (int64_t i = 0; i < iterations_; ++i) {
      const Tensor gram = mm(x, x.t());
      x = addmm(x, addmm(gram, gram, gram, b, c), x, a);
    }
    return is_tall ? x.t() : x;
  }

  double rate_factor(const Tensor& matrix) const {
    const auto rows = static_cast<double>(matrix.size(0));
    const auto columns = static_cast<double>(matrix.size(1));
    return matches_adamw_ ? 0.2 * std::sqrt(std::max(rows, columns))
                          : std::sqrt(std::max(1.0, rows / columns));
  }

  double momentum_;
  bool nesterov_;
  int64_t iterations_;
  std::string precision_;
  bool matches_adamw_;
  std::vector<std::string> for_adamw_;
  AdamMoments adamw_;
};

}  // namespace

GRAFT_OPTIMIZER(muon, Muon, "Orthogonalised momentum for matrices, and AdamW for the rest.");

}  // namespace optimizers
