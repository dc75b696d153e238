#include "train/checkpoint_plan.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"

namespace graft::core {
namespace {

/// The multiples of `every` and the last step.
int64_t occasions(int64_t total, int64_t every) { return every == 0 ? 1 : (total + every - 1) / every; }

}  // namespace

CheckpointPlan::CheckpointPlan(const Settings& settings, const Timeline& timeline, int64_t validations)
    : settings_(&settings),
      total_steps_(timeline.total_steps),
      every_(timeline.steps(settings.checkpoint.every)),
      averaged_(resolve_average(timeline, validations)),
      pinned_(averaged_.begin(), averaged_.end()),
      metric_(settings.checkpoint.metric()) {
  if (pinned_.size() != averaged_.size()) throw InputError("average.steps lists a step twice");
  for (const Length& length : settings.checkpoint.keep_steps) pinned_.insert(timeline.steps(length));
  ranking_size_ =
      static_cast<size_t>(std::max<int64_t>(settings.average.best, settings.checkpoint.best.empty() ? 0 : 1));
  if (!settings.checkpoint.best.empty() && validations == 0)
    log::warn("checkpoint.best has no effect, because this run does not validate.");
}

std::vector<int64_t> CheckpointPlan::resolve_average(const Timeline& timeline, int64_t validations) const {
  const AverageSettings& average = settings_->average;
  std::vector<int64_t> steps;
  for (const Length& length : average.steps) {
    const int64_t step = steps.emplace_back(timeline.steps(length));
    if (step < 1 || step > total_steps_)
      throw InputError("average.steps has step ", step, ", but the run has the steps 1 to ", total_steps_);
  }
  const int64_t saves = occasions(total_steps_, every_);
  if (average.last > saves) {
    throw InputError("average.last is ", average.last, ", but checkpoint.every gives this run only ", saves,
                     " checkpoints at fixed steps");
  }
  for (int64_t save = saves - average.last + 1; save <= saves; ++save)
    steps.push_back(save == saves ? total_steps_ : save * every_);
  if (const int64_t candidates = validations == 0 ? 0 : occasions(total_steps_, validations);
      average.best > candidates) {
    throw InputError("average.best is ", average.best, ", but eval.every and data.val give this run only ",
                     candidates, " validations");
  }
  return steps;
}

Json CheckpointPlan::save() const {
  Json saved = {{"metric", metric_}, {"higher_is_better", higher_is_better_}, {"steps", Json::array()}};
  for (const Ranked& entry : ranking_)
    saved["steps"].push_back({{"step", entry.step}, {"value", entry.value}});
  return saved;
}

void CheckpointPlan::restore(const Json& saved, int64_t step, const std::vector<int64_t>& existing) {
  const auto exists = [&](int64_t other) { return std::ranges::count(existing, other) > 0; };
  for (const int64_t wanted : averaged_) {
    if (wanted <= step && !exists(wanted)) {
      throw InputError("`average` needs the checkpoint of step ", wanted,
                       ", which this run does not have; choose other steps");
    }
  }
  if (saved.at("metric") != metric_) return;
  higher_is_better_ = saved.at("higher_is_better");
  for (const Json& entry : saved.at("steps")) {
    if (exists(entry.at("step")) && ranking_.size() < ranking_size_)
      ranking_.push_back({entry["step"], entry.at("value")});
  }
}

void CheckpointPlan::note_validation(int64_t step, const Values& metrics,
                                     const std::set<std::string>& higher_is_better) {
  higher_is_better_ = settings_->checkpoint.higher_is_better(higher_is_better.contains(metric_));
  if (ranking_size_ == 0) return;
  if (!metrics.contains(metric_)) {
    std::vector<std::string> names;
    for (const auto& [name, value] : metrics) names.push_back(name);
    throw InputError("checkpoint.best is '", metric_, "', but validation gives only: ", join(names), ".",
                     did_you_mean(metric_, names));
  }
  if (step == 0 || !std::isfinite(metrics.at(metric_))) return;
  ranking_.push_back({step, metrics.at(metric_)});
  std::ranges::stable_sort(
      ranking_, {}, [&](const Ranked& entry) { return higher_is_better_ ? -entry.value : entry.value; });
  if (ranking_.size() > ranking_size_) ranking_.pop_back();
}

bool CheckpointPlan::wants(int64_t step) const {
  return step > 0 && (step == total_steps_ || is_due(step, every_) || pinned_.contains(step) ||
                      std::ranges::count(ranking_, step, &Ranked::step) > 0);
}

Retention CheckpointPlan::retention() const {
  Retention retention{.newest = settings_->checkpoint.keep, .pinned = pinned_};
  for (const Ranked& entry : ranking_) retention.pinned.insert(entry.step);
  if (!ranking_.empty()) retention.best = ranking_.front().step;
  return retention;
}

std::vector<int64_t> CheckpointPlan::to_average() const {
  std::vector<int64_t> steps = averaged_;
  for (size_t i = 0; i < std::min(ranking_.size(), static_cast<size_t>(settings_->average.best)); ++i)
    steps.push_back(ranking_[i].step);
  std::ranges::sort(steps);
  return steps;
}

}  // namespace graft::core
