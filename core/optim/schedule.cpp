#include "optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace graft::core {

Schedule::Schedule(const Section& section, double base) : base_(base) {
  const std::vector<std::string> names{"constant", "linear", "cosine", "multi_step", "cyclic_warmup"};
  kind_ = static_cast<Kind>(
      std::ranges::find(names, section.choice("use", names, "The shape of the learning rate over the run.")) -
      names.begin());
  warmup_ = section.length("warmup", "0", "How long the rate takes to rise to `lr`.");
  const Section own = section.own();
  if (kind_ == Kind::cyclic_warmup) {
    if (warmup_.amount == 0) section.fail("warmup", "must be above 0 for cyclic_warmup.");
    cycle_ = own.length("cycle", "0", "The rate returns to its peak this often; 0 means never.");
    first_cycle_ =
        own.length("first_cycle", "", "When it first does; by default after `cycle` and one more epoch.");
    return;
  }

  start_ = own.real("start", 0, Range::at_least(0), "The rate at which the warm-up begins.");
  by_epoch_ =
      own.choice("clock", {"step", "epoch"},
                 "With `epoch`, the rate changes once an epoch, and the first already counts as 1.") ==
      "epoch";
  if (kind_ == Kind::linear || kind_ == Kind::cosine) {
    length_ = own.length("length", "", "When the decay ends, warm-up included; by default with the run.");
    floor_ = own.real("floor", 0, Range::at_least(0), "The rate at which the decay ends.");
    if (floor_ > base) {
      section.fail("floor",
                   str("is ", floor_, ", above the learning rate ", base, ", so the decay would climb."));
    }
  }
  if (kind_ == Kind::cosine) {
    cycles_ = own.real("cycles", 0.5, Range::positive(),
                       "Periods of the cosine; 0.5 goes once from the peak to the floor.");
  }
  if (kind_ == Kind::multi_step) {
    milestones_ = own.lengths("milestones", "After each of these, the rate is multiplied by `gamma`.");
    gamma_ = own.real("gamma", 0.1, Range::positive(), "The factor at each milestone.");
    if (milestones_.empty()) section.fail("milestones", "must list at least one length.");
  }
}

double Schedule::cyclic_rate(int64_t step, const Timeline& timeline) const {
  const int64_t warmup = timeline.steps(warmup_);
  const int64_t cycle = timeline.steps(cycle_);
  const int64_t first = first_cycle_.amount > 0 ? timeline.steps(first_cycle_)
                                                : cycle + timeline.steps({1, Length::Unit::epochs});
  const int64_t counter = cycle > 0 && step > first ? warmup + ((step - first - 1) % cycle) : step;
  return base_ * static_cast<double>(std::min(counter, warmup)) /
         static_cast<double>(std::max(counter, warmup));
}

double Schedule::rate(int64_t step, const Timeline& timeline) const {
  if (kind_ == Kind::cyclic_warmup) return cyclic_rate(step, timeline);

  // The clock, in steps: the updates that are done, or the end of the epoch under way.
  auto now = static_cast<double>(step - 1);
  if (by_epoch_) now = (std::floor(now / timeline.steps_per_epoch) + 1) * timeline.steps_per_epoch;
  const auto warmup = static_cast<double>(timeline.steps(warmup_));
  if (now < warmup) return start_ + ((base_ - start_) * now / warmup);

  const auto end = static_cast<double>(length_.amount > 0 ? timeline.steps(length_) : timeline.total_steps);
  const double done = std::min(1.0, (now - warmup) / std::max(1.0, end - warmup));
  switch (kind_) {
    case Kind::linear:
      return floor_ + ((base_ - floor_) * (1 - done));
    case Kind::cosine:
      return floor_ + ((base_ - floor_) * (1 + std::cos(2 * std::numbers::pi * cycles_ * done)) / 2);
    default:
      return base_ * std::pow(gamma_, std::ranges::count_if(milestones_, [&](const Length& at) {
                                return static_cast<double>(timeline.steps(at)) <= now;
                              }));
  }
}

}  // namespace graft::core
