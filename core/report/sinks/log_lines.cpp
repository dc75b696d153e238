#include "base/log.h"
#include "report/sinks/sinks.h"

namespace graft::core {
namespace {

/// "12.3 steps/s  ETA 2 min 05 s"
std::string pace(const RunProgress& progress) {
  if (progress.steps_per_second == 0) return "";
  return str(rounded(progress.steps_per_second, 3), " steps/s  ETA ", duration_text(progress.eta_seconds()));
}

class LogLinesSink final : public Sink {
 public:
  explicit LogLinesSink(ProgressDisplay* display) : display_(display) {}

  void step_done(const RunProgress& progress, const Values& values) override {
    if (display_ == nullptr || !display_->due()) return;
    Values losses;
    for (const auto& [name, value] : headline(values, {"loss"}))
      losses[name.substr(name.find('/') + 1)] = value;
    display_->show("train", progress.step, progress.total_steps,
                   str(pace(progress), "  ", values_text(losses)));
  }

  void working(const RunProgress& /*progress*/, const std::string& label, int64_t done,
               int64_t total) override {
    if (display_ != nullptr) display_->show(label, done, total, "");
  }

  void metrics(const RunProgress& progress, const Values& values) override {
    const std::string lead = str("step ", progress.step, '/', progress.total_steps, "  ");
    if (const Values training = headline(values, {"loss", "train", "skipped"}); !training.empty()) {
      // A progress bar shows these already.
      log::write(display_ != nullptr ? log::Level::record : log::Level::info,
                 str(lead, values_text(training), "  ", pace(progress)));
    }
    if (const Values validation = headline(values, {"val"}); !validation.empty())
      log::info(lead, values_text(validation));
  }

  void epoch_done(int64_t step, int64_t epoch, const Values& means) override {
    log::record("epoch ", epoch, " ends at step ", step, " with the means  ",
                values_text(headline(means, {"loss", "train"})));
  }

 private:
  ProgressDisplay* display_;
};

}  // namespace

std::unique_ptr<Sink> make_log_lines_sink(ProgressDisplay* display) {
  return std::make_unique<LogLinesSink>(display);
}

}  // namespace graft::core
