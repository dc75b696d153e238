// Which steps are saved, which are kept, which are averaged at the end, and whether that comes early.
#pragma once

#include "base/means.h"
#include "checkpoint/store.h"
#include "train/saving/early_stopping.h"

namespace graft::core {

class CheckpointPlan {
 public:
  /// Checks that `average` can be carried out. `validations` is how often the run validates, in steps; 0 if
  /// never.
  CheckpointPlan(const Settings& settings, const Timeline& timeline, int64_t validations);

  /// Goes on after `step`, from what save() gave. `existing` are the steps that the run has saved, and
  /// `changed` the differences() of the config since. What the earlier settings kept stays for good, and
  /// scores that no longer compare leave the ranking.
  void restore(const Ranking& saved, int64_t step, const std::vector<int64_t>& existing, const Json& changed);
  Ranking save() const;

  /// Ranks `step` by its validation `metrics`, which must include the metric to rank by.
  void note_validation(int64_t step, const Values& metrics, const std::set<std::string>& higher_is_better);

  const EarlyStopping& early_stopping() const { return early_stopping_; }

  /// Whether the step must be saved, leaving intervals in minutes aside.
  bool wants(int64_t step) const;
  /// What stays once `step` is saved.
  Retention retention(int64_t step) const;
  /// The steps to average once the run has ended at `step`, with these checkpoints; none if it does not.
  std::vector<int64_t> to_average(int64_t step, const std::vector<int64_t>& existing) const;

 private:
  std::vector<int64_t> resolve_average(const Timeline& timeline, int64_t validations) const;
  void restore_ranking(const Ranking& saved, const std::set<int64_t>& existing, const Json& changed);

  const Settings* settings_;
  EarlyStopping early_stopping_;
  int64_t total_steps_;
  int64_t every_;
  std::vector<int64_t> averaged_;
  std::set<int64_t> pinned_;

  std::string metric_;
  size_t ranking_size_ = 0;
  bool higher_is_better_ = false;
  std::vector<RankedStep> ranking_;     ///< The best first.
  std::optional<int64_t> former_best_;  ///< `best` until a reset ranking has an entry.
};

}  // namespace graft::core
