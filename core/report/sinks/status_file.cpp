#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "report/sinks/sinks.h"

namespace graft::core {
namespace {

class StatusFileSink final : public Sink {
 public:
  StatusFileSink(const RunFolder& run, const RunProgress& progress) : run_(&run) {
    write(progress, "running");
  }

  void step_done(const RunProgress& progress, const Values& /*values*/) override { heartbeat(progress); }
  void working(const RunProgress& progress, const std::string& /*label*/, int64_t /*done*/,
               int64_t /*total*/) override {
    heartbeat(progress);
  }
  void metrics(const RunProgress& /*progress*/, const Values& values) override {
    for (const auto& [name, value] : headline(values, {"loss", "val"})) latest_[name] = value;
    for (const auto& [name, value] : values) {
      if (name.starts_with("perf/gpu_")) gpu_[name.substr(name.find('_') + 1)] = value;
    }
  }
  void finish(const RunProgress& progress, const std::string& state, const std::string& reason) override {
    write(progress, state, reason);
  }

 private:
  void heartbeat(const RunProgress& progress) {
    if (since_written_.seconds() > 1) write(progress, "running");
  }

  void write(const RunProgress& progress, const std::string& state, const std::string& reason = "") {
    since_written_.lap();
    has_saved_ = has_saved_ || !run_->checkpoints().steps().empty();
    const bool has_rate = progress.steps_per_second > 0;
    Json status = {{"state", state},
                   {"step", progress.step},
                   {"total_steps", progress.total_steps},
                   {"steps_per_second", has_rate ? Json(progress.steps_per_second) : Json()},
                   {"eta_seconds", has_rate ? Json(progress.eta_seconds()) : Json()},
                   {"heartbeat", wall_time()},
                   {"pid", getpid()},
                   {"host", host_name()},
                   {"has_saved", has_saved_},
                   {"metrics", latest_}};
    if (!gpu_.empty()) status["gpu"] = gpu_;
    if (!reason.empty()) status["reason"] = reason;
    try {
      write_file(run_->status(), to_text(status, true) + '\n', /*durable=*/false);
    } catch (const Error& error) {
      log::debug(error.what());  // A failed heartbeat must not end the run.
    }
  }

  const RunFolder* run_;
  Values latest_;
  Values gpu_;
  bool has_saved_ = false;
  Stopwatch since_written_;
};

}  // namespace

std::unique_ptr<Sink> make_status_file_sink(const RunFolder& run, const RunProgress& progress) {
  return std::make_unique<StatusFileSink>(run, progress);
}

}  // namespace graft::core
