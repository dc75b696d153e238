#include "optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "plugin/instance.h"
#include "plugin/kinds.h"

namespace graft::core {
namespace {

/// A linear warm-up, and then a constant rate or a decay.
class WarmupAndDecay final : public Schedule {
 public:
  WarmupAndDecay(const Section& own, std::string shape, double peak, Length warmup)
      : shape_(std::move(shape)),
        peak_(peak),
        warmup_(warmup),
        start_(own.real("start", 0, Range::at_least(0), "The rate at which the warm-up begins.")),
        by_epoch_(
            own.choice("clock", {"step", "epoch"},
                       "With `epoch`, the rate changes once an epoch, and the first already counts as 1.") ==
            "epoch") {
    if (shape_ == "linear" || shape_ == "cosine") {
      length_ = own.length("length", "", "When the decay ends, warm-up included; by default with the run.");
      floor_ = own.real("floor", 0, Range::at_least(0), "The rate at which the decay ends.");
      if (floor_ > peak) {
        own.fail("floor",
                 str("is ", floor_, ", above the learning rate ", peak, ", so the decay would climb."));
      }
    }
    if (shape_ == "cosine") {
      cycles_ = own.real("cycles", 0.5, Range::positive(),
                         "Periods of the cosine; 0.5 goes once from the peak to the floor.");
    }
    if (shape_ == "multi_step") {
      milestones_ = own.lengths("milestones", "After each of these, the rate is multiplied by `gamma`.");
      gamma_ = own.real("gamma", 0.1, Range::positive(), "The factor at each milestone.");
      if (milestones_.empty()) own.fail("milestones", "must list at least one length.");
    }
  }

  double rate(int64_t step, const Timeline& timeline) const override {
    // The clock, in steps: the updates that are done, or the end of the epoch under way.
    auto now = static_cast<double>(step - 1);
    if (by_epoch_) now = (std::floor(now / timeline.steps_per_epoch) + 1) * timeline.steps_per_epoch;
    const auto warmup = static_cast<double>(timeline.steps(warmup_));
    if (now < warmup) return start_ + ((peak_ - start_) * now / warmup);

    const auto end = static_cast<double>(length_.amount > 0 ? timeline.steps(length_) : timeline.total_steps);
    const double done = std::min(1.0, (now - warmup) / std::max(1.0, end - warmup));
    if (shape_ == "linear") return floor_ + ((peak_ - floor_) * (1 - done));
    if (shape_ == "cosine")
      return floor_ + ((peak_ - floor_) * (1 + std::cos(2 * std::numbers::pi * cycles_ * done)) / 2);
    return peak_ * std::pow(gamma_, std::ranges::count_if(milestones_, [&](const Length& at) {
                              return static_cast<double>(timeline.steps(at)) <= now;
                            }));
  }

 private:
  std::string shape_;
  double peak_;
  Length warmup_;
  double start_;
  bool by_epoch_;
  Length length_;
  double floor_ = 0;
  double cycles_ = 0;
  std::vector<Length> milestones_;
  double gamma_ = 1;
};

class CyclicWarmup final : public Schedule {
 public:
  CyclicWarmup(const Section& own, double peak, Length warmup)
      : peak_(peak),
        warmup_(warmup),
        cycle_(own.length("cycle", "0", "The rate returns to its peak this often; 0 means never.")),
        first_cycle_(own.length("first_cycle", "",
                                "When it first does; by default after `cycle` and one more epoch.")) {}

  double rate(int64_t step, const Timeline& timeline) const override {
    const int64_t warmup = timeline.steps(warmup_);
    const int64_t cycle = timeline.steps(cycle_);
    const int64_t first = first_cycle_.amount > 0 ? timeline.steps(first_cycle_)
                                                  : cycle + timeline.steps({1, Length::Unit::epochs});
    const int64_t counter = cycle > 0 && step > first ? warmup + ((step - first - 1) % cycle) : step;
    return peak_ * static_cast<double>(std::min(counter, warmup)) /
           static_cast<double>(std::max(counter, warmup));
  }

 private:
  double peak_;
  Length warmup_;
  Length cycle_;
  Length first_cycle_;
};

class PluginSchedule final : public Schedule {
 public:
  PluginSchedule(const Component& component, const Section& section, double peak, Length warmup)
      : plugin_(component, section), peak_(peak), warmup_(warmup) {
    plugin_.require("rate", plugin_.table.rate);
  }

  double rate(int64_t step, const Timeline& timeline) const override {
    Map lengths;
    for (const auto& [name, length] : plugin_.setup().lengths)
      lengths.set(name, Value::from_json(timeline.steps(length)));
    const graft_schedule_point point{
        sizeof point, 0,       step, timeline.total_steps, timeline.steps(warmup_), timeline.steps_per_epoch,
        peak_,        &lengths};
    double rate = NAN;
    plugin_.call("rate", plugin_.table.rate, &point, &rate);
    if (!std::isfinite(rate) || rate < 0) {
      throw Error('[', plugin_.name(), "] rate: it must be finite and 0 or more, but at step ", step,
                  " it is ", rate);
    }
    return rate;
  }

 private:
  InstanceOf<graft_schedule> plugin_;
  double peak_;
  Length warmup_;
};

}  // namespace

std::vector<std::string> built_in_schedules() {
  return {"constant", "linear", "cosine", "multi_step", "cyclic_warmup"};
}

std::shared_ptr<const Schedule> make_schedule(const Section& section, double peak,
                                              const ComponentFinder& find) {
  const std::vector<std::string> own = built_in_schedules();
  const std::string use = section.text(
      "use", own.front(), str("The shape of the rate over the run: ", join(own), ", or a plugin's."));
  const Length warmup = section.length("warmup", "0", "How long the rate takes to rise to `lr`.");
  if (use == "cyclic_warmup") {
    if (warmup.amount == 0) section.fail("warmup", "must be above 0 for cyclic_warmup.");
    return std::make_shared<CyclicWarmup>(section.own(), peak, warmup);
  }
  if (std::ranges::count(own, use) > 0)
    return std::make_shared<WarmupAndDecay>(section.own(), use, peak, warmup);
  return std::make_shared<PluginSchedule>(
      load_unless_own(section, "use", use, own, [&] { return find("schedule", section.key(), use); }),
      section, peak, warmup);
}

}  // namespace graft::core
