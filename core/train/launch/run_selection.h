// Deciding which folder a training command uses and what it resumes, on rank 0. Nothing in the
// folder is changed until the whole config, the data and the checkpoint have proved usable.
#pragma once

#include "train/job.h"
#include "train/launch/launch.h"

namespace graft::core {

class RunSelection {
 public:
  RunSelection(const TrainArguments& arguments, const LaunchCommand& command);
  RunSelection(const RunSelection&) = delete;
  RunSelection& operator=(const RunSelection&) = delete;
  /// Removes a folder that it made and that was never used.
  ~RunSelection();

  const RunFolder& run() const { return run_; }
  const std::optional<Checkpoint>& checkpoint() const { return checkpoint_; }
  /// Whether the folder's own run goes on, as opposed to a new one beginning there.
  bool continues() const { return continues_; }

  /// Whether the user has chosen a checkpoint older than the run's newest.
  bool goes_back() const;

  /// Makes the folder ready. If a resume goes back past later checkpoints, those and their samples
  /// move into a new folder, which it returns.
  fs::path commit();

 private:
  void choose_folder(const TrainArguments& arguments, const LaunchCommand& command);
  void choose_checkpoint(const std::string& resume);

  RunFolder run_;
  std::optional<RunLock> lock_;
  std::optional<Checkpoint> checkpoint_;
  bool continues_ = false;
  bool takes_newest_ = false;
  bool archive_ = false;
  bool made_folder_ = false;
};

}  // namespace graft::core
