// Writes a running job's artefacts, and passes all its reports to a list of sinks.
#pragma once

#include "base/progress.h"
#include "base/system.h"
#include "checkpoint/run_folder.h"
#include "report/sinks/plugin_reporters.h"

namespace graft::core {

struct ReportSettings {
  RunProgress start;
  int64_t last_reported_step;  ///< An earlier job's reports of later steps are superseded.
  fs::path backup_path;        ///< For superseded lines; may be empty.
  bool tensorboard;
  double reporter_timeout;
  ProgressDisplay* display;  ///< May be null.
};

class Reporter {
 public:
  /// It borrows `run`, and has no sinks yet.
  explicit Reporter(const RunFolder& run) : run_(&run) {}

  /// For rank 0.
  void open_sinks(const ReportSettings& settings);

  /// As PluginReporters::use(), once the sinks are open.
  void use_plugins(std::vector<ReporterSetup> setups, const Json& config, int64_t step);

  // These are as in Sink.
  void step_done(int64_t step, int64_t total_steps, const Values& values);
  void working(const std::string& label, int64_t done, int64_t total);
  void metrics(const Values& values);
  void epoch_done(int64_t epoch, const Values& means);
  void histogram(const std::string& tag, const Histogram& histogram);
  void sync();
  void finish(int64_t step, const std::string& state, const std::string& reason = "");

  void write_sample(int64_t step, const Artefact& artefact);
  /// Any rank may call it. `part` tells batches apart, and only the first batch goes on to the sinks.
  void write_validation(int64_t step, const Artefact& artefact, const std::string& part);
  /// The newest file of each sample, and the animations.
  std::vector<fs::path> latest_samples() const;

 private:
  const RunFolder* run_;
  std::vector<std::unique_ptr<Sink>> sinks_;
  PluginReporters* plugins_ = nullptr;  ///< The last of those.
  int64_t reported_step_ = -1;          ///< Of the latest line of metrics.
  RunProgress progress_;
  std::map<std::string, fs::path> latest_samples_;

  Stopwatch since_step_;
  /// Both decay, so that their ratio is the recent rate.
  double recent_steps_ = 0;
  double recent_seconds_ = 0;
};

}  // namespace graft::core
