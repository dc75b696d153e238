// The layout of a run folder, and its lock.
#pragma once

#include "checkpoint/store.h"

namespace graft::core {

struct RunFolder {
  fs::path path;

  fs::path config() const { return path / "config.yaml"; }
  fs::path record() const { return path / "run.json"; }
  fs::path status() const { return path / "status.json"; }
  fs::path metrics() const { return path / "metrics.jsonl"; }
  fs::path epochs() const { return path / "epochs.jsonl"; }
  fs::path log(int rank) const { return path / (rank == 0 ? "log.txt" : str("log.rank", rank, ".txt")); }
  fs::path samples() const { return path / "samples"; }
  fs::path validation() const { return path / "validation"; }
  fs::path tensorboard() const { return path / "tensorboard"; }
  fs::path average() const { return path / "average.safetensors"; }
  fs::path requests() const { return path / "requests"; }
  fs::path lock() const { return path / ".lock"; }
  CheckpointStore checkpoints() const { return CheckpointStore(path / "checkpoints"); }

  /// Whether graft has begun a run here.
  bool holds_run() const;
  /// Whether a trainer holds the lock. Asking does not disturb it.
  bool is_locked() const;
};

/// Makes this process the run's only trainer. The kernel drops the lock when the process dies, so
/// a stale one cannot exist.
class RunLock {
 public:
  /// Creates the folder if need be. If another trainer has it, that is an InputError.
  explicit RunLock(const RunFolder& run);

 private:
  File file_;
};

/// Notices when the folder of a running job is renamed or removed.
class FolderWatch {
 public:
  explicit FolderWatch(const fs::path& path);

  /// Whether the path no longer leads to the folder. Any thread may ask.
  bool has_moved() const;
  /// Where the folder is now. If it is gone, that is its old path.
  fs::path location() const;

 private:
  File folder_;
  fs::path handle_;  ///< A link that follows the open folder.
};

/// A JSON object that graft wrote into a run folder, or null if it is absent or unreadable.
Json read_json_object(const fs::path& path);

}  // namespace graft::core
