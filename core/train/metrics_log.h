// Averages the steps' metrics over time and ranks, and reports them when a log line or an epoch is due.
#pragma once

#include "step/stepper.h"
#include "train/run_context.h"

namespace graft::core {

struct StepTimes {
  double data_seconds = 0;
  double compute_seconds = 0;
};

class MetricsLog {
 public:
  MetricsLog(RunContext& context, Stepper& stepper) : context_(&context), stepper_(&stepper) {}

  /// The callback that records this step's gradient histograms; empty if none are due.
  decltype(StepObserver::on_gradient) gradient_observer(int64_t step);
  /// Call after each step.
  void add(StepTimes times);
  /// Waits for the device, and sums what the ranks have added since the last time. All ranks must call it.
  void gather();
  /// gather() without the collective, for rank 0 after a failure.
  void gather_alone();

  /// Reports `line`, with the training metrics and the `gauges` if log.every is due, and the means of an
  /// epoch that has ended. All ranks must call it.
  void write_if_due(int64_t step, int64_t epoch, Values line, const std::function<Values()>& gauges);

  /// Waits for the device, and returns this rank's metrics of the newest step.
  const Values& latest();

  const SavedMeans& means() const { return means_; }
  void restore(const SavedMeans& means) { means_ = means; }

 private:
  std::vector<StepMetrics> take_metrics(bool wait);
  void report(const std::vector<StepMetrics>& steps) const;
  void add_gathered(const Means& means);
  /// Memory and speed since the line before.
  Values take_performance();

  RunContext* context_;
  Stepper* stepper_;
  Means ungathered_;
  Values latest_;
  SavedMeans means_;
  std::vector<std::pair<std::string, Histogram>> histograms_;
  StepTimes times_;
  int64_t timed_steps_ = 0;
};

}  // namespace graft::core
