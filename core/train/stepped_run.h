// A run whose loop is in a program that embeds graft. It goes through the parts of Trainer::loop() in the
// same order, and returns to its caller between the steps.
#pragma once

#include "report/run_log.h"
#include "train/job.h"

namespace graft::core {

class SteppedRun {
 public:
  /// Does all that comes before the first step.
  explicit SteppedRun(TrainArguments arguments);

  Experiment& experiment() { return job_.experiment(); }
  const fs::path& folder() { return trainer().folder(); }
  int64_t steps_done() { return trainer().steps_done(); }
  /// With a change of it that awaits the next step.
  int64_t total_steps() { return trainer().total_steps(); }
  /// Why no step can follow, or "".
  std::string why_over();

  // Each of these is an InputError once the run has failed.

  /// Without batches, it takes the loader's.
  void step(std::vector<Batch> batches);
  /// Of the latest step, with those of its validation.
  Values metrics();
  void change(Node settings);
  void save();
  TrainedNetworks& networks();
  void require_health() const;

  /// Saves, and reports the run as finished or stopped. Nothing may follow.
  void end();

 private:
  Trainer& trainer() { return job_.trainer(); }
  void or_fail(const std::function<void()>& work);

  TrainArguments arguments_;
  RunLog run_log_;
  Job job_{arguments_, Ranks()};
  std::optional<std::string> failure_;
};

}  // namespace graft::core
