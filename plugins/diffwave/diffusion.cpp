#include "diffusion.h"

namespace diffwave {
namespace {

constexpr double level_rounding = 1e-9;

}  // namespace

Schedule::Schedule(const graft::Options& options) {
  const Range variances{0, 1, GRAFT_OPTION_ABOVE_MIN | GRAFT_OPTION_BELOW_MAX};
  const int64_t count = options.integer("diffusion.steps", 50, {1, 1e5}, "Noise levels in training (T).");
  const double first =
      options.real("diffusion.beta_start", 1e-4, variances, "The variance that the first step adds.");
  const double last =
      options.real("diffusion.beta_end", 0.05, variances, "The variance that the last step adds.");
  const bool geometric =
      options.choice("diffusion.spacing", {"linear", "geometric"},
                     "Whether the variances between have equal differences or equal ratios.") == "geometric";
  double kept = 1;
  for (int64_t t = 0; t < count; ++t) {
    const double place = static_cast<double>(t) / std::max(1.0, static_cast<double>(count - 1));
    betas_.push_back(geometric ? first * std::pow(last / first, place) : std::lerp(first, last, place));
    kept *= 1 - betas_.back();
    levels_.push_back(std::sqrt(kept));
  }
}

Tensor Schedule::mixtures() const {
  const Tensor audio = Tensor::from(levels_);
  return graft::stack({audio, sqrt(1 - square(audio))}, 1).to(DType::f32);
}

bool Schedule::covers(const std::vector<double>& betas) const {
  double kept = 1;
  for (const double beta : betas) {
    kept *= 1 - beta;
    const double level = std::sqrt(kept);
    if (level > levels_.front() + level_rounding || level < levels_.back() - level_rounding) return false;
  }
  return true;
}

std::vector<double> Schedule::respaced(int64_t count) const {
  if (count >= steps()) return betas_;
  std::vector<double> betas;
  double before = 1;
  for (int64_t i = 0; i < count; ++i) {
    const double level = levels_[i * (steps() - 1) / (count - 1)];
    betas.push_back(1 - std::pow(level / std::exchange(before, level), 2));
  }
  return betas;
}

double Schedule::aligned_step(double level) const {
  if (level > levels_.front() + level_rounding) {
    throw InputError(
        "sample.fast_betas starts with less noise than the model is trained on; make its first "
        "entry at least ",
        betas_.front(), ", which is model.diffusion.beta_start.");
  }
  if (level < levels_.back() - level_rounding) {
    throw InputError("sample.fast_betas leaves ", level, " of the signal, but training leaves at least ",
                     levels_.back(), "; make its last entries smaller.");
  }
  const auto next = std::ranges::lower_bound(levels_, level, std::greater());
  if (next == levels_.begin()) return 0;
  if (next == levels_.end()) return static_cast<double>(steps() - 1);
  return static_cast<double>(next - levels_.begin()) - ((level - *next) / (*(next - 1) - *next));
}

std::vector<ReverseStep> Schedule::reverse(const std::vector<double>& betas) const {
  if (betas.empty()) throw InputError("sample.fast_betas needs at least one entry.");
  std::vector<ReverseStep> path;
  path.reserve(betas.size());
  double kept = 1;
  for (const double beta : betas) {
    const double before = std::exchange(kept, kept * (1 - beta));
    path.push_back({.step = aligned_step(std::sqrt(kept)),
                    .noise_weight = beta / std::sqrt(1 - kept),
                    .scale = 1 / std::sqrt(1 - beta),
                    .sigma = std::sqrt(beta * (1 - before) / (1 - kept))});
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace diffwave
