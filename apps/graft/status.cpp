#include "status.h"

#include "base/system.h"
#include "command.h"

namespace graft::core {
namespace {

std::string status_text(const Json& status) {
  const auto has = [&](const char* key) { return status.contains(key) && !status[key].is_null(); };
  const auto text = [&](const char* key) {
    return has(key) ? printable(status[key].get<std::string>()) : "none";
  };
  std::string lines = str("state       ", text("state"), has("reason") ? ": " + text("reason") : "", '\n');
  if (status["state"] == "dead")
    lines.insert(lines.size() - 1, ": the trainer ended without saying so; --resume auto goes on");
  lines +=
      str("step        ", status["step"], has("total_steps") ? str(" of ", status["total_steps"]) : "", '\n');
  if (has("steps_per_second"))
    lines += str("rate        ", rounded(status["steps_per_second"], 3), " steps/s\n");
  if (has("eta_seconds")) lines += str("eta         ", duration_text(status["eta_seconds"]), '\n');
  if (has("heartbeat")) {
    lines += str("heartbeat   ", duration_text(status["heartbeat_age_seconds"]), " ago, from process ",
                 status["pid"], " on ", text("host"), '\n');
  }
  if (has("gpu")) {
    const Json& gpu = status["gpu"];
    std::vector<std::string> parts;
    if (gpu.contains("memory_mb"))
      parts.push_back(str(std::llround(gpu["memory_mb"].get<double>()), " MiB at most"));
    if (gpu.contains("utilization"))
      parts.push_back(str(std::llround(100 * gpu["utilization"].get<double>()), "% busy"));
    lines += str("gpu         ", join(parts), '\n');
  }
  lines += str("checkpoint  ", text("last_checkpoint"), '\n');
  if (has("metrics") && !status["metrics"].empty()) {
    Values values;
    for (const auto& [name, value] : status["metrics"].items())
      values[name] = value.is_null() ? NAN : value.get<double>();
    lines += str("latest      ", printable(values_text(values)), '\n');
  }
  return lines;
}

}  // namespace

Json read_status(const RunFolder& run) {
  if (!run.holds_run()) throw InputError(run.path, " is not a run folder: it has no run.json");
  const std::vector<int64_t> steps = run.checkpoints().steps();
  Json status = {{"run", normal_path(run.path).string()},
                 {"state", "starting"},
                 {"step", steps.empty() ? 0 : steps.back()}};
  if (const Json written = read_json_object(run.status()); written.is_object()) status.update(written);
  if (!status["state"].is_string() || !status["step"].is_number_integer() ||
      !status.value("heartbeat", Json(0)).is_number() || !status.value("host", Json("")).is_string())
    throw InputError(run.status(), " is not a status that graft wrote; it may be removed");

  const bool claims_to_run = status["state"] == "starting" || status["state"] == "running";
  const bool alive = run.is_locked();
  // Some shared file systems do not show one machine the locks of another.
  const double age = wall_time() - status.value("heartbeat", 0.0);
  const bool alive_elsewhere = status.value("host", host_name()) != host_name() && age < 600;
  if (claims_to_run && !alive && !alive_elsewhere) status["state"] = "dead";
  if (status["state"] != "running") status["eta_seconds"] = nullptr;
  status["heartbeat_age_seconds"] = status.contains("heartbeat") ? Json(age) : Json();

  status["last_checkpoint"] =
      steps.empty() ? Json() : Json(normal_path(run.checkpoints().path_of(steps.back())).string());
  status["last_checkpoint_step"] = steps.empty() ? Json() : Json(steps.back());
  return status;
}

bool is_running(const RunFolder& run) {
  return run.is_locked() || (run.holds_run() && read_status(run)["state"] == "running");
}

void define_status(Command& command) {
  auto& run = command.make<RunFolder>();
  auto& json = command.make<bool>();
  command.required("RUN", run.path, "A run folder");
  command.flag("--json", json, "Print one JSON object");
  command.action([&] {
    const Json status = read_status(run);
    print(json ? to_text(status) + '\n' : status_text(status));
    return 0;
  });
}

}  // namespace graft::core
