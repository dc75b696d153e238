// Learning-rate schedules. In each, t is the number of steps that are done.
#include <graft/graft.hpp>

#include <numbers>

namespace {

using graft::Range;
using graft::SchedulePoint;

/// What is left of the way, from 1 to 0, once the share `done` of the time has passed.
double remaining(const std::string& shape, double done) {
  if (shape == "cosine") return (1 + std::cos(std::numbers::pi * done)) / 2;
  return 1 - (shape == "sqrt" ? std::sqrt(done) : done);
}

/// Smith and Topin, arXiv:1708.07120, in the two phases of PyTorch's OneCycleLR.
class OneCycle {
 public:
  explicit OneCycle(const graft::Options& options)
      : rising_share_(
            options.real("pct_start", 0.3, {0, 1},
                         "The share of the run in which the rate rises, unless `warmup` is given.")),
        first_divisor_(options.real("div_factor", 25, Range::at_least(1), "The peak over the first rate.")),
        last_divisor_(
            options.real("final_div_factor", 1e4, Range::positive(), "The first rate over the last.")),
        shape_(options.choice("shape", {"cosine", "linear"}, "Of both the rise and the fall.")) {}

  double rate(const SchedulePoint& at) const {
    const auto t = static_cast<double>(at.step - 1);
    const auto total = static_cast<double>(at.total_steps);
    const double top =
        (at.warmup_steps > 0 ? static_cast<double>(at.warmup_steps) : rising_share_ * total) - 1;
    const double first = at.peak / first_divisor_;
    if (t == top) return at.peak;
    if (t < top) return std::lerp(at.peak, first, remaining(shape_, t / top));
    return std::lerp(first / last_divisor_, at.peak, remaining(shape_, (t - top) / (total - 1 - top)));
  }

 private:
  double rising_share_;
  double first_divisor_;
  double last_divisor_;
  std::string shape_;
};

/// Vaswani et al., arXiv:1706.03762, with the time scale of Zhai et al., arXiv:2106.04560.
struct InverseSqrt {
  explicit InverseSqrt(const graft::Options& options) {
    options.length("timescale",
                   "The rate halves after three times this; by default `warmup`, or else 10,000 steps.");
  }

  static double rate(const SchedulePoint& at) {
    const auto t = static_cast<double>(at.step - 1);
    const auto warmup = static_cast<double>(at.warmup_steps);
    if (t < warmup) return at.peak * t / warmup;
    const int64_t scale = at.length("timescale").value_or(at.warmup_steps > 0 ? at.warmup_steps : 10'000);
    if (scale == 0) throw graft::InputError("timescale must be above 0.");
    return at.peak / std::sqrt(1 + ((t - warmup) / static_cast<double>(scale)));
  }
};

/// Hu et al., arXiv:2404.06395. A run that is made longer before its decay has begun loses nothing.
class WarmupStableDecay {
 public:
  explicit WarmupStableDecay(const graft::Options& options)
      : floor_(options.real("floor", 0, Range::at_least(0),
                            "The rate at which the warm-up begins and the decay ends.")),
        shape_(options.choice("shape", {"cosine", "linear", "sqrt"},
                              "Of the decay; sqrt is one minus the root of the time.")) {
    options.length("decay", "How long the decay at the run's end takes; by default a tenth of the run.");
  }

  double rate(const SchedulePoint& at) const {
    if (floor_ > at.peak) {
      throw graft::InputError("floor is ", floor_, ", above the learning rate ", at.peak,
                              ", so the decay would climb.");
    }
    const int64_t t = at.step - 1;
    if (t < at.warmup_steps)
      return std::lerp(floor_, at.peak, static_cast<double>(t) / static_cast<double>(at.warmup_steps));
    const int64_t start =
        std::max(at.warmup_steps, at.total_steps - at.length("decay").value_or(at.total_steps / 10));
    if (t <= start) return at.peak;
    return std::lerp(
        floor_, at.peak,
        remaining(shape_, static_cast<double>(t - start) / static_cast<double>(at.total_steps - start)));
  }

 private:
  double floor_;
  std::string shape_;
};

}  // namespace

GRAFT_SCHEDULE(one_cycle, OneCycle, "Rises to the peak once, and falls to far below where it began.");
GRAFT_SCHEDULE(inverse_sqrt, InverseSqrt, "Warms up, and then falls as one over the root of the time.");
GRAFT_SCHEDULE(warmup_stable_decay, WarmupStableDecay,
               "Warms up, stays at the peak, and decays at the run's end.");
