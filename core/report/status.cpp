#include "report/status.h"

#include "base/system.h"

namespace graft::core {

Json read_status(const RunFolder& run) {
  if (!run.holds_run()) throw InputError(run.path, " is not a run folder: it has no run.json");
  Json status = {{"run", normal_path(run.path).string()}, {"state", "starting"}, {"step", 0}};
  if (const Json written = read_json_object(run.status()); written.is_object()) status.update(written);

  const bool claims_to_run = status["state"] == "starting" || status["state"] == "running";
  const bool alive = run.is_locked();
  // Some shared file systems do not show one machine the locks of another.
  const double age = wall_time() - status.value("heartbeat", 0.0);
  const bool alive_elsewhere = status.value("host", host_name()) != host_name() && age < 600;
  if (claims_to_run && !alive && !alive_elsewhere) status["state"] = "dead";
  if (status["state"] != "running") status["eta_seconds"] = nullptr;
  status["heartbeat_age_seconds"] = status.contains("heartbeat") ? Json(age) : Json();

  const std::vector<int64_t> steps = run.checkpoints().steps();
  status["last_checkpoint"] =
      steps.empty() ? Json() : Json(normal_path(run.checkpoints().path_of(steps.back())).string());
  status["last_checkpoint_step"] = steps.empty() ? Json() : Json(steps.back());
  return status;
}

}  // namespace graft::core
