// The checkpoints of one run. Each change is one rename, so a kill at any moment leaves every
// visible checkpoint whole.
#pragma once

#include <optional>
#include <set>

#include "checkpoint/checkpoint.h"

namespace graft::core {

/// Which checkpoints stay.
struct Retention {
  int64_t newest = 0;        ///< 0 keeps all.
  std::set<int64_t> pinned;  ///< These stay as well.
  std::optional<int64_t> best;
};

class CheckpointStore {
 public:
  explicit CheckpointStore(fs::path folder) : folder_(std::move(folder)) {}

  fs::path path_of(int64_t step) const { return folder_ / step_name(step); }
  fs::path best_link() const { return folder_ / "best"; }
  /// In rising order.
  std::vector<int64_t> steps() const;

  /// The newest checkpoint whose checksums match, with a warning for each damaged one. Empty if there are no
  /// checkpoints; an InputError if all are damaged.
  std::optional<Checkpoint> newest_valid() const;

  // The rest is for the holder of the run's lock.

  /// Cleans up after a save or removal that a kill interrupted.
  void recover() const;
  /// Adds a checkpoint, or replaces one of the same step. A failure leaves no trace.
  void publish(const Snapshot& snapshot) const;
  /// Updates the `best` link, and then removes the checkpoints that `retention` does not keep.
  void retain(const Retention& retention) const;
  /// Moves the checkpoints after `step` into `backup_path`, and returns how many there were.
  int64_t move_later_ones(int64_t step, const fs::path& backup_path) const;

 private:
  fs::path hidden(int64_t step, const char* suffix) const {
    return folder_ / str('.', step_name(step), suffix);
  }

  fs::path folder_;
};

}  // namespace graft::core
