// All that a running job tells the outside: the terminal, metrics.jsonl, TensorBoard, samples and
// status.json. Only rank 0 has one.
#pragma once

#include "base/progress.h"
#include "base/system.h"
#include "checkpoint/run_folder.h"
#include "report/animation.h"
#include "report/artefacts.h"
#include "report/metrics_file.h"

namespace graft::core {

class Reporter {
 public:
  /// `reported_step` is the last one whose lines stay; later ones go to `shelter`, if there is one.
  Reporter(RunFolder run, int64_t reported_step, int64_t total_steps, bool tensorboard,
           const fs::path& backup_path, ProgressDisplay* bar);

  void set_total_steps(int64_t steps) { total_steps_ = steps; }
  /// The status, of `step`, goes to this folder from now on.
  void move_to(const RunFolder& run, int64_t step) {
    run_ = run;
    step_ = step;
  }
  /// Follows every step, with rank 0's own values.
  void step_done(int64_t step, const Values& values);
  /// Shows how far a validation or sampling has come.
  void working(const std::string& label, int64_t done, int64_t total);

  void log(int64_t step, const Values& values);
  void epoch_done(int64_t step, int64_t epoch, Values means);
  void histogram(int64_t step, const std::string& tag, const Histogram& histogram);
  void sampled(int64_t step, const Artefact& artefact);
  void validated(int64_t step, const Artefact& artefact, const std::string& part);
  /// The newest file of each artefact, and the animations.
  std::vector<fs::path> latest_samples() const;

  /// Makes the metrics durable. The saving thread calls it.
  void sync();
  /// "finished", "stopped" or "failed".
  void finish(const std::string& state, const std::string& reason = "");

 private:
  EventFile* events() { return events_ ? &*events_ : nullptr; }
  std::optional<double> rate() const;
  /// "12.3 steps/s  ETA 2 min 05 s"
  std::string pace() const;
  void heartbeat();
  void write_status(const std::string& state, const std::string& reason = "");

  RunFolder run_;
  int64_t step_;
  int64_t total_steps_;
  MetricsFile metrics_;
  MetricsFile epochs_;
  std::optional<EventFile> events_;
  ProgressDisplay* bar_;
  std::map<std::string, Animation> animations_;
  std::map<std::string, std::vector<fs::path>> latest_;
  Values latest_values_;
  bool has_saved_;

  Stopwatch since_step_;
  Stopwatch since_heartbeat_;
  /// Steps and seconds, both fading, so that their ratio is the recent rate.
  double recent_steps_ = 0;
  double recent_seconds_ = 0;
};

/// Where a validation's artefacts go.
Destination validation_destination(const RunFolder& run, int64_t step, const std::string& part);

}  // namespace graft::core
