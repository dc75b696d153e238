#include "train/metrics_log.h"

namespace graft::core {
namespace {

Histogram histogram_of(const Tensor& values) {
  constexpr int64_t bins = 30;
  const Tensor wide = values.to(at::kDouble);
  Histogram histogram{wide.min().item<double>(),
                      wide.max().item<double>(),
                      wide.sum().item<double>(),
                      wide.square().sum().item<double>(),
                      {}};
  const Array counts =
      to_array(wide.cpu().histc(histogram.min < histogram.max ? bins : 1, histogram.min, histogram.max));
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

void MetricsLog::add(int64_t step, const Means& metrics, StepTimes times) {
  ungathered_.add(metrics);
  times_.data_seconds += times.data_seconds;
  times_.compute_seconds += times.compute_seconds;
  ++timed_steps_;
  if (!context_->group.is_main()) return;
  context_->check_folder();
  context_->reporter.step_done(step, context_->experiment.timeline.total_steps, metrics.values());
  for (const auto& [tag, histogram] : std::exchange(histograms_, {}))
    context_->reporter.histogram(tag, histogram);
}

void MetricsLog::add_gathered(const Means& means) {
  means_.line.add(means);
  means_.epoch.add(means);
}

void MetricsLog::gather() {
  for (const Json& part : context_->group.gather(std::exchange(ungathered_, {})))
    add_gathered(part.get<Means>());
}

void MetricsLog::gather_alone() { add_gathered(std::exchange(ungathered_, {})); }

Values MetricsLog::take_performance() {
  Values values{{"perf/peak_memory_mb", static_cast<double>(peak_memory()) / (1 << 20)}};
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
