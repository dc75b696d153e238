#include "train/saving/checkpoint_plan.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "train/saving/scores.h"

namespace graft::core {
namespace {

/// The multiples of `every` and the last step.
int64_t times_due(int64_t total, int64_t every) { return every == 0 ? 1 : (total + every - 1) / every; }

}  // namespace

CheckpointPlan::CheckpointPlan(const Settings& settings, const Timeline& timeline, int64_t validations)
    : settings_(&settings),
      early_stopping_(settings.train.early_stop, validations),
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
  const int64_t saves = times_due(total_steps_, every_);
  if (average.last > saves) {
    throw InputError("average.last is ", average.last, ", but checkpoint.every gives this run only ", saves,
                     " checkpoints at fixed steps");
  }
  for (int64_t save = saves - average.last + 1; save <= saves; ++save)
    steps.push_back(save == saves ? total_steps_ : save * every_);
  if (const int64_t candidates = validations == 0 ? 0 : times_due(total_steps_, validations);
      average.best > candidates) {
    throw InputError("average.best is ", average.best, ", but eval.every and data.val give this run only ",
                     candidates, " validations");
  }
  return steps;
}

Ranking CheckpointPlan::save() const {
  // Without a metric, `former_best` is not waiting for a new ranking, but stays for good.
  return {ranking_size_ == 0 && former_best_ ? "" : metric_, higher_is_better_,     ranking_, pinned_,
          ranking_.empty() ? former_best_ : std::nullopt,    early_stopping_.save()};
}

void CheckpointPlan::restore(const Ranking& saved, int64_t step, const std::vector<int64_t>& existing,
                             const Json& changed) {
  std::set<int64_t> present(existing.begin(), existing.end());
  const bool goes_back = present.upper_bound(step) != present.end();
  present.erase(present.upper_bound(step), present.end());
  for (const int64_t wanted : averaged_) {
    if (wanted <= step && !present.contains(wanted)) {
      throw InputError("`average` needs the checkpoint of step ", wanted,
                       ", which this run does not have; choose other steps");
    }
  }
  restore_ranking(saved, present, changed);
  early_stopping_.restore(saved.early_stop, changed);
  for (const int64_t pinned : saved.pinned.value_or(std::set<int64_t>())) {
    if (present.contains(pinned)) pinned_.insert(pinned);
  }

  const int64_t keep = settings_->checkpoint.keep;
  const int64_t keep_before =
      changed.contains("checkpoint.keep") ? changed["checkpoint.keep"]["from"].get<int64_t>() : keep;
  // 1.0.0 did not record which steps it had pinned.
  const bool pins_unknown =
      !saved.pinned &&
      (!averaged_.empty() || std::ranges::any_of(keys_of(changed), [](const std::string& key) {
        return key == "checkpoint.keep_steps" || key.starts_with("average.");
      }));
  if (keep == 0) return;
  const bool keeps_all = goes_back || pins_unknown || keep_before == 0 || keep_before > keep;
  for (int64_t newer = std::ssize(present); const int64_t other : present) {
    const bool about_to_go = --newer >= keep && std::ranges::count(ranking_, other, &RankedStep::step) == 0;
    if (keeps_all || about_to_go) pinned_.insert(other);
  }
}

void CheckpointPlan::restore_ranking(const Ranking& saved, const std::set<int64_t>& existing,
                                     const Json& changed) {
  const std::string cause =
      saved.metric != metric_ ? "checkpoint.best" : key_invalidating_scores(metric_, changed, !saved.pinned);
  if (cause.empty()) higher_is_better_ = saved.higher_is_better;
  std::optional<int64_t> best;
  for (const auto& [step, value] : saved.steps) {
    if (!existing.contains(step)) continue;
    best = best.value_or(step);
    if (cause.empty() && ranking_.size() < ranking_size_) {
      ranking_.push_back({step, value});
    } else {
      pinned_.insert(step);
    }
  }
  if (best && ranking_size_ == 0) {
    log::info("steps are no longer ranked, so checkpoints/best stays at step ", *best,
              ", the best so far by ", saved.metric);
  } else if (best && !cause.empty()) {
    log::info(cause, " has changed, so steps are ranked by ", metric_, " anew; step ", *best,
              ", the best so far, is kept");
  }
  if (!best) best = saved.former_best;
  if (ranking_.empty()) former_best_ = best;
}

void CheckpointPlan::note_validation(int64_t step, const Values& metrics,
                                     const std::set<std::string>& higher_is_better) {
  early_stopping_.note_validation(step, metrics, higher_is_better);
  higher_is_better_ = settings_->checkpoint.higher_is_better(higher_is_better.contains(metric_));
  if (ranking_size_ == 0) return;
  const double score = score_of(metrics, metric_, "checkpoint.best is");
  if (step == 0 || !std::isfinite(score)) return;
  std::erase_if(ranking_, [&](const RankedStep& entry) { return entry.step == step; });
  ranking_.push_back({step, score});
  std::ranges::stable_sort(
      ranking_, {}, [&](const RankedStep& entry) { return higher_is_better_ ? -entry.value : entry.value; });
  if (ranking_.size() > ranking_size_) ranking_.pop_back();
}

bool CheckpointPlan::wants(int64_t step) const {
  return step > 0 && (step == total_steps_ || early_stopping_.is_out_of_patience() || is_due(step, every_) ||
                      pinned_.contains(step) || std::ranges::count(ranking_, step, &RankedStep::step) > 0);
}

Retention CheckpointPlan::retention(int64_t step) const {
  Retention retention{.newest = settings_->checkpoint.keep, .pinned = pinned_, .best = former_best_};
  for (const RankedStep& entry : ranking_) retention.pinned.insert(entry.step);
  if (!ranking_.empty()) retention.best = ranking_.front().step;
  // Any validation may be the last, so the checkpoints that average.last would then take must be at hand.
  if (settings_->train.early_stop.is_on() && every_ > 0 && step < total_steps_) {
    for (int64_t back = 0; back < settings_->average.last; ++back)
      retention.pinned.insert(((step / every_) - back) * every_);
  }
  return retention;
}

std::vector<int64_t> CheckpointPlan::to_average(int64_t step, const std::vector<int64_t>& existing) const {
  std::vector<int64_t> steps = averaged_;
  std::erase_if(steps, [&](int64_t other) { return other > step; });
  if (const int64_t last = settings_->average.last; last > 0 && step < total_steps_) {
    steps = existing;
    std::erase_if(steps, [&](int64_t other) { return other != step && !is_due(other, every_); });
    if (std::ssize(steps) > last) steps.erase(steps.begin(), steps.end() - last);
  }
  for (size_t i = 0; i < std::min(ranking_.size(), static_cast<size_t>(settings_->average.best)); ++i)
    steps.push_back(ranking_[i].step);
  std::ranges::sort(steps);
  return steps;
}

}  // namespace graft::core
