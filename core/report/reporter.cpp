#include "report/reporter.h"

#include "report/sinks/sinks.h"

namespace graft::core {

void Reporter::open_sinks(const ReportSettings& settings) {
  progress_ = settings.start;
  sinks_.push_back(make_metrics_file_sink(*run_, settings.last_reported_step, settings.backup_path));
  if (settings.tensorboard) sinks_.push_back(make_tensorboard_sink(*run_, settings.last_reported_step));
  sinks_.push_back(make_animation_sink(*run_, settings.last_reported_step));
  sinks_.push_back(make_log_lines_sink(settings.display));
  sinks_.push_back(make_status_file_sink(*run_, progress_));
  auto plugins = std::make_unique<PluginReporters>(*run_, settings.reporter_timeout);
  plugins_ = plugins.get();
  sinks_.push_back(std::move(plugins));
  reported_step_ = settings.last_reported_step;
  since_step_.lap();
}

void Reporter::use_plugins(std::vector<ReporterSetup> setups, const Json& config, int64_t step) {
  if (plugins_ != nullptr) plugins_->use(std::move(setups), config, step, reported_step_);
}

void Reporter::step_done(int64_t step, int64_t total_steps, const Values& values) {
  constexpr double decay = 0.99;
  recent_steps_ = (decay * recent_steps_) + 1;
  recent_seconds_ = (decay * recent_seconds_) + since_step_.lap();
  progress_ = {step, total_steps, recent_steps_ / recent_seconds_};
  for (const auto& sink : sinks_) sink->step_done(progress_, values);
}

void Reporter::working(const std::string& label, int64_t done, int64_t total) {
  for (const auto& sink : sinks_) sink->working(progress_, label, done, total);
}

void Reporter::metrics(const Values& values) {
  for (const auto& sink : sinks_) sink->metrics(progress_, values);
  reported_step_ = progress_.step;
}

void Reporter::epoch_done(int64_t epoch, const Values& means) {
  for (const auto& sink : sinks_) sink->epoch_done(progress_.step, epoch, means);
}

void Reporter::histogram(const std::string& tag, const Histogram& histogram) {
  for (const auto& sink : sinks_) sink->histogram(progress_.step, tag, histogram);
}

void Reporter::sync() {
  for (const auto& sink : sinks_) sink->sync();
}

void Reporter::finish(int64_t step, const std::string& state, const std::string& reason) {
  progress_.step = step;
  for (const auto& sink : sinks_) sink->finish(progress_, state, reason);
}

void Reporter::write_sample(int64_t step, const Artefact& artefact) {
  const std::vector<ArtefactFile> files = write_artefact(artefact, {run_->samples(), '-' + step_name(step)});
  latest_samples_[artefact.label()] = files.front().path;
  for (const auto& sink : sinks_) sink->artefact(step, {artefact, files, /*from_validation=*/false});
}

void Reporter::write_validation(int64_t step, const Artefact& artefact, const std::string& part) {
  const std::vector<ArtefactFile> files =
      write_artefact(artefact, {run_->validation() / step_name(step), part.empty() ? "" : '-' + part});
  if (!part.empty() && part != "0") return;
  for (const auto& sink : sinks_) sink->artefact(step, {artefact, files, /*from_validation=*/true});
}

std::vector<fs::path> Reporter::latest_samples() const {
  std::vector<fs::path> paths;
  paths.reserve(latest_samples_.size());
  for (const auto& [name, path] : latest_samples_) paths.push_back(path);
  std::ranges::copy_if(list_folder(run_->samples()), std::back_inserter(paths),
                       [](const fs::path& path) { return path.extension() == ".gif"; });
  return paths;
}

}  // namespace graft::core
