// The entries of log.reporters. Each is a process, which the job tells what there is to report and never
// waits for while it trains.
#pragma once

#include <list>

#include "checkpoint/run_folder.h"
#include "report/relay.h"
#include "report/sink.h"

namespace graft::core {

class PluginReporters final : public Sink {
 public:
  /// It borrows `run`. `timeout` is how many seconds a reporter gets to end.
  PluginReporters(const RunFolder& run, double timeout);
  PluginReporters(const PluginReporters&) = delete;
  PluginReporters& operator=(const PluginReporters&) = delete;
  ~PluginReporters() override;

  /// Ends the reporters that are not in the list, and starts those that are new. `step` is done, and
  /// metrics.jsonl has the lines up to `reported_step`.
  void use(std::vector<ReporterSetup> setups, const Json& config, int64_t step, int64_t reported_step);

  void step_done(const RunProgress& /*progress*/, const Values& /*values*/) override { tend(); }
  void working(const RunProgress& /*progress*/, const std::string& /*label*/, int64_t /*done*/,
               int64_t /*total*/) override {
    tend();
  }
  void metrics(const RunProgress& progress, const Values& values) override;
  void artefact(int64_t step, const ArtefactReport& report) override;
  void finish(const RunProgress& progress, const std::string& state, const std::string& reason) override;

 private:
  class Process;

  void tell_all(const Json& message);
  /// Exchanges messages, and starts and ends processes.
  void tend();

  const RunFolder* run_;
  double timeout_;
  std::list<Process> active_;
  std::list<Process> removed_;  ///< Those that have not ended yet.
};

}  // namespace graft::core
