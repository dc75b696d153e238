#include <graft/graft.hpp>

using namespace graft;

namespace {

struct Polynomial {
  double power;

  explicit Polynomial(const Options& options)
      : power(options.real("power", 2, Range::positive(), "1 falls evenly, and more falls sooner.")) {}

  // A function of the point alone: steps are asked for in any order.
  double rate(const SchedulePoint& at) const {
    const auto share = [&](int64_t steps) {
      return static_cast<double>(at.step - 1) / static_cast<double>(steps);
    };
    return at.peak *
           (at.step <= at.warmup_steps ? share(at.warmup_steps) : std::pow(1 - share(at.total_steps), power));
  }
};

}  // namespace

GRAFT_SCHEDULE(my_plugin, Polynomial, "Warms up, and then falls as a power of the time that is left.");
