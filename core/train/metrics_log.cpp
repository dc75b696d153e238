#include "train/metrics_log.h"

#include "runtime/gpu.h"

namespace graft::core {
namespace {

Histogram histogram_of(const Tensor& values) {
  constexpr int64_t bins = 30;
  const Tensor wide = values.cpu().to(at::kDouble);
  Histogram histogram{wide.min().item<double>(),
                      wide.max().item<double>(),
                      wide.sum().item<double>(),
                      wide.square().sum().item<double>(),
                      {}};
  const Array counts =
      to_array(wide.histc(histogram.min < histogram.max ? bins : 1, histogram.min, histogram.max));
  histogram.counts.assign(counts.as<double>().begin(), counts.as<double>().end());
  return histogram;
}

}  // namespace

decltype(StepObserver::on_gradient) MetricsLog::gradient_observer(int64_t step) {
  const Settings& settings = context_->experiment.settings();
  if (!context_->group.is_main() || !settings.tensorboard ||
      !context_->is_due(step, settings.histograms_every))
    return {};
  // They are written after the step, which a failed write must not cut short.
  return [this](const Variable& parameter, const Tensor& gradient) {
    if (gradient.numel() > 0)
      histograms_.emplace_back("grad/" + parameter.full_name(), histogram_of(gradient));
  };
}

void MetricsLog::add(StepTimes times) {
  times_.data_seconds += times.data_seconds;
  times_.compute_seconds += times.compute_seconds;
  ++timed_steps_;
  const std::vector<StepMetrics> steps = take_metrics(/*wait=*/!histograms_.empty());
  if (context_->group.is_main()) context_->check_folder();
  report(steps);
  for (const auto& [tag, histogram] : std::exchange(histograms_, {}))
    context_->reporter.histogram(tag, histogram);
}

std::vector<StepMetrics> MetricsLog::take_metrics(bool wait) {
  const Stopwatch watch;
  std::vector<StepMetrics> steps = stepper_->take_metrics(wait);
  times_.compute_seconds += watch.seconds();
  for (const StepMetrics& each : steps) ungathered_.add(each.means);
  if (!steps.empty()) latest_ = steps.back().means.values();
  return steps;
}

const Values& MetricsLog::latest() {
  report(take_metrics(/*wait=*/true));
  return latest_;
}

void MetricsLog::report(const std::vector<StepMetrics>& steps) const {
  if (!context_->group.is_main()) return;
  for (const auto& [step, means] : steps)
    context_->reporter.step_done(step, context_->experiment.timeline.total_steps, means.values());
}

void MetricsLog::add_gathered(const Means& means) {
  means_.line.add(means);
  means_.epoch.add(means);
}

void MetricsLog::gather() {
  report(take_metrics(/*wait=*/true));
  for (const Json& part : context_->group.gather(std::exchange(ungathered_, {})))
    add_gathered(part.get<Means>());
}

void MetricsLog::gather_alone() {
  take_metrics(/*wait=*/true);
  add_gathered(std::exchange(ungathered_, {}));
}

Values MetricsLog::take_performance() {
  Values values = gpu_metrics();
  values["perf/peak_memory_mb"] = static_cast<double>(peak_memory()) / (1 << 20);
  if (timed_steps_ == 0) return values;
  const Experiment& experiment = context_->experiment;
  const auto steps = static_cast<double>(std::exchange(timed_steps_, 0));
  const auto samples =
      static_cast<double>(experiment.settings().train.batch_size * experiment.structure().batches_per_step());
  const StepTimes times = std::exchange(times_, {});
  values["perf/data_seconds"] = times.data_seconds / steps;
  values["perf/compute_seconds"] = times.compute_seconds / steps;
  values["perf/samples_per_second"] = samples * steps / (times.data_seconds + times.compute_seconds);
  return values;
}

void MetricsLog::write_if_due(int64_t step, int64_t epoch, Values line,
                              const std::function<Values()>& gauges) {
  const bool line_is_due = context_->is_due(step, context_->experiment.settings().log_every);
  const bool epoch_ends = epoch > means_.epochs_logged;
  if (line_is_due || epoch_ends) gather();
  if (line_is_due) {
    for (Values part : {means_.line.values(), gauges(), take_performance()}) line.merge(part);
  }
  if (!line.empty()) context_->reporter.metrics(line);
  if (epoch_ends) context_->reporter.epoch_done(epoch, means_.epoch.values());
  // Only now, so that the checkpoint after a failed write still has these means.
  if (line_is_due) means_.line = {};
  if (epoch_ends) means_.epoch = {};
  means_.epochs_logged = epoch;
}

}  // namespace graft::core
