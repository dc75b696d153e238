#include "train/reporter.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"

namespace graft::core {
namespace {

/// The values that a person wants to see at a glance: the terms, and the model's own metrics.
Values headline(const Values& values, std::initializer_list<std::string_view> groups) {
  Values shown;
  for (const auto& [name, value] : values) {
    const bool top_level = std::ranges::count(name, '/') == 1;
    if (top_level && std::ranges::count(groups, std::string_view(name).substr(0, name.find('/'))) > 0)
      shown[name] = value;
  }
  return shown;
}

fs::path in_backup(const fs::path& backup_path, const fs::path& file) {
  return backup_path.empty() ? backup_path : backup_path / file.filename();
}

}  // namespace

Reporter::Reporter(RunFolder run, int64_t reported_step, int64_t total_steps, bool tensorboard,
                   const fs::path& backup_path, ProgressDisplay* bar)
    : run_(std::move(run)),
      step_(std::max<int64_t>(reported_step, 0)),
      total_steps_(total_steps),
      metrics_(run_.metrics(), reported_step, in_backup(backup_path, run_.metrics())),
      epochs_(run_.epochs(), reported_step, in_backup(backup_path, run_.epochs())),
      bar_(bar),
      has_saved_(!run_.checkpoints().steps().empty()) {
  if (tensorboard) events_.emplace(run_.tensorboard(), reported_step + 1);
  for (const fs::path& entry : list_folder(run_.samples())) {
    if (entry.extension() == ".gif")
      animations_.try_emplace(entry.stem(), run_.samples(), entry.stem()).first->second.update(reported_step);
  }
  write_status("running");
}

std::optional<double> Reporter::rate() const {
  return recent_seconds_ > 0 ? std::optional(recent_steps_ / recent_seconds_) : std::nullopt;
}

std::string Reporter::pace() const {
  const std::optional<double> steps = rate();
  return steps ? str(rounded(*steps, 3), " steps/s  ETA ",
                     duration_text(static_cast<double>(total_steps_ - step_) / *steps))
               : "";
}

void Reporter::step_done(int64_t step, const Values& values) {
  constexpr double fade = 0.99;
  step_ = step;
  recent_steps_ = (fade * recent_steps_) + 1;
  recent_seconds_ = (fade * recent_seconds_) + since_step_.lap();
  if (bar_ && bar_->due()) {
    Values losses;
    for (const auto& [name, value] : headline(values, {"loss"}))
      losses[name.substr(name.find('/') + 1)] = value;
    bar_->show("train", step, total_steps_, str(pace(), "  ", values_text(losses)));
  }
  heartbeat();
}

void Reporter::working(const std::string& label, int64_t done, int64_t total) {
  if (bar_) bar_->show(label, done, total, "");
  heartbeat();
}

void Reporter::log(int64_t step, const Values& values) {
  metrics_.append(step, values);
  if (events_) events_->scalars(step, values);
  for (const auto& [name, value] : headline(values, {"loss", "val"})) latest_values_[name] = value;

  const std::string lead = str("step ", step, '/', total_steps_, "  ");
  if (const Values training = headline(values, {"loss", "train", "skipped"}); !training.empty()) {
    const std::string line = str(lead, values_text(training), "  ", pace());
    if (bar_ != nullptr) {
      log::record(line);
    } else {
      log::info(line);
    }
  }
  if (const Values validation = headline(values, {"val"}); !validation.empty())
    log::info(lead, values_text(validation));
}

void Reporter::epoch_done(int64_t step, int64_t epoch, Values means) {
  log::record("epoch ", epoch, " ends at step ", step, " with the means  ",
              values_text(headline(means, {"loss", "train"})));
  Values tagged;
  for (const auto& [name, value] : means) tagged["epoch/" + name] = value;
  if (events_) events_->scalars(step, tagged);
  means["epoch"] = static_cast<double>(epoch);
  epochs_.append(step, means);
}

void Reporter::histogram(int64_t step, const std::string& tag, const Histogram& histogram) {
  if (events_) events_->histogram(step, tag, histogram);
}

void Reporter::sampled(int64_t step, const Artefact& artefact) {
  latest_[artefact.label()] =
      write_artefact(artefact, {run_.samples(), '-' + step_name(step), events(), "sample/", step});
  if (artefact.animate && artefact.kind == Artefact::Kind::image)
    animations_.try_emplace(artefact.label(), run_.samples(), artefact.label()).first->second.update(step);
}

Destination validation_destination(const RunFolder& run, int64_t step, const std::string& part) {
  return {.folder = run.validation() / step_name(step),
          .suffix = part.empty() ? "" : '-' + part,
          .tag_prefix = "val/",
          .step = step};
}

void Reporter::validated(int64_t step, const Artefact& artefact, const std::string& part) {
  Destination destination = validation_destination(run_, step, part);
  if (part.empty() || part == "0") destination.events = events();
  write_artefact(artefact, destination);
}

std::vector<fs::path> Reporter::latest_samples() const {
  std::vector<fs::path> paths;
  paths.reserve(latest_.size() + animations_.size());
  for (const auto& [name, files] : latest_) paths.push_back(files.front());
  for (const auto& [name, animation] : animations_) paths.push_back(animation.path());
  return paths;
}

void Reporter::sync() {
  metrics_.sync();
  epochs_.sync();
}

void Reporter::finish(const std::string& state, const std::string& reason) { write_status(state, reason); }

void Reporter::heartbeat() {
  if (since_heartbeat_.seconds() > 1) write_status("running");
}

void Reporter::write_status(const std::string& state, const std::string& reason) {
  since_heartbeat_.lap();
  has_saved_ = has_saved_ || !run_.checkpoints().steps().empty();
  Json status = {{"state", state},
                 {"step", step_},
                 {"total_steps", total_steps_},
                 {"steps_per_second", nullptr},
                 {"eta_seconds", nullptr},
                 {"heartbeat", wall_time()},
                 {"pid", getpid()},
                 {"host", host_name()},
                 {"has_saved", has_saved_},
                 {"metrics", latest_values_}};
  if (const std::optional<double> steps = rate()) {
    status["steps_per_second"] = *steps;
    status["eta_seconds"] = static_cast<double>(total_steps_ - step_) / *steps;
  }
  if (!reason.empty()) status["reason"] = reason;
  try {
    write_file(run_.status(), to_text(status, true) + '\n', /*durable=*/false);
  } catch (const Error& error) {
    log::debug(error.what());  // A heartbeat is not worth a run.
  }
}

}  // namespace graft::core
