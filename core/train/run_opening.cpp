#include "train/run_opening.h"

#include "base/log.h"
#include "base/system.h"

namespace graft::core {
namespace {

bool is_keyword(const std::string& resume) {
  return resume == "auto" || resume == "latest" || resume == "best";
}

/// The newest of runs/<name>-<time>, or an empty path.
fs::path newest_run(const std::string& name) {
  fs::path newest;
  for (const fs::path& entry : list_folder("runs")) {
    const std::string folder = entry.filename();
    const bool ours = folder.starts_with(name) &&
                      matches("-[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]-[0-9]*", folder.substr(name.size()));
    if (ours && folder.find("archived") == std::string::npos && RunFolder{entry}.holds_run()) newest = entry;
  }
  return newest;
}

/// Moves the entries whose names have a step after `step` in them.
void move_later_entries(const fs::path& folder, int64_t step, const fs::path& shelter) {
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = entry.filename();
    const size_t start = name.rfind("step-");
    if (start == std::string::npos ||
        step_in(name.substr(start, name.find_first_not_of("0123456789", start + 5) - start)) <= step)
      continue;
    make_folder(shelter);
    move_path(entry, shelter / name);
  }
}

}  // namespace

RunOpening::RunOpening(const TrainRequest& request) {
  if (request.archive && is_keyword(request.resume))
    throw InputError("--archive starts afresh, and --resume ", request.resume, " goes on; give one of them");
  if (!request.resume.empty() && !is_keyword(request.resume)) {
    if (!fs::exists(request.resume)) {
      throw InputError("--resume takes auto, latest, best or a path, but ", request.resume,
                       " does not exist");
    }
    checkpoint_ = open_checkpoint(request.resume);
  }
  choose_folder(request);
  const bool existed = fs::exists(run_.path);
  if (existed && !fs::is_directory(run_.path)) throw InputError("--run-dir ", run_.path, " is a file");
  if (!existed && is_keyword(request.resume) && request.resume != "auto")
    throw InputError("--resume ", request.resume, ": there is no run in ", run_.path);
  lock_.emplace(run_);
  made_folder_ = !existed;
  run_.checkpoints().recover();

  const bool own_checkpoint =
      checkpoint_ &&
      fs::canonical(checkpoint_->folder()).parent_path().parent_path() == fs::canonical(run_.path);
  if (own_checkpoint && request.archive) {
    throw InputError(
        "--archive would move the checkpoint that --resume names; leave it out, or give another --run-dir");
  }
  continues_ = run_.holds_run() && (is_keyword(request.resume) || own_checkpoint);
  const bool occupied = run_.holds_run() || fs::exists(run_.config()) || fs::exists(run_.metrics());
  if (occupied && !continues_ && !request.archive) {
    throw InputError(run_.path,
                     run_.holds_run() ? " already holds a run. Go on with it by --resume auto,"
                                      : " has a config.yaml or metrics.jsonl that a run would overwrite;",
                     " move it aside by --archive, or choose another --run-dir.");
  }
  archive_ = occupied && !continues_;
  takes_newest_ = request.resume == "auto" || request.resume == "latest";
  if (is_keyword(request.resume)) choose_checkpoint(request.resume);
}

RunOpening::~RunOpening() {
  if (!made_folder_) return;
  std::error_code not_empty;
  fs::remove(run_.lock(), not_empty);
  fs::remove(run_.path, not_empty);
}

void RunOpening::choose_folder(const TrainRequest& request) {
  const bool is_folder = fs::is_directory(request.from);
  const std::string name = is_folder ? normal_path(request.from).filename() : request.from.stem();
  run_.path = request.run_dir;
  if (run_.path.empty() && is_keyword(request.resume)) {
    const RunFolder beside{is_folder ? request.from : normal_path(request.from).parent_path()};
    run_.path = beside.holds_run() && (is_folder || request.from.filename() == "config.yaml")
                    ? beside.path
                    : newest_run(name);
    if (run_.path.empty() && request.resume != "auto") {
      throw InputError("--resume ", request.resume, ": there is no runs/", name,
                       "-<time>; name the run with --run-dir");
    }
  }
  if (run_.path.empty() && checkpoint_ && RunFolder{request.resume}.holds_run()) run_.path = request.resume;
  if (run_.path.empty()) run_.path = unused_path(fs::path("runs") / str(name, '-', time_stamp()));
}

void RunOpening::choose_checkpoint(const std::string& resume) {
  const CheckpointStore store = run_.checkpoints();
  if (resume == "best") {
    if (!fs::exists(store.best_link())) {
      throw InputError("--resume best: ", run_.path,
                       " has no best checkpoint; that takes checkpoint.best and a validation");
    }
    checkpoint_ = open_checkpoint(fs::canonical(store.best_link()));
    return;
  }
  checkpoint_ = store.newest_sound();
  if (checkpoint_) return;
  if (resume == "latest") throw InputError("--resume latest: ", run_.path, " has no checkpoint");
  if (const Json status = read_json_object(run_.status());
      continues_ && status.is_object() && status.value("has_saved", false)) {
    throw InputError(run_.path,
                     " had checkpoints, but they are gone. Restore one, or start afresh with --archive in "
                     "place of --resume.");
  }
  log::info("there is no checkpoint in ", run_.path, ", so the run starts afresh");
}

std::string RunOpening::config_to_honour() const {
  const std::vector<int64_t> steps = run_.checkpoints().steps();
  const bool goes_back =
      !takes_newest_ && checkpoint_ && !steps.empty() && steps.back() > checkpoint_->step();
  return continues_ && !goes_back && fs::exists(run_.config()) ? read_file(run_.config(), largest_config)
                                                               : "";
}

fs::path RunOpening::commit() {
  made_folder_ = false;
  if (archive_) {
    const fs::path aside = unused_path(str(normal_path(run_.path), "-archived-", time_stamp()));
    move_path(normal_path(run_.path), aside);
    log::info("moved the earlier run to ", aside);
    lock_.emplace(run_);
  }
  if (!continues_ || !checkpoint_) return {};

  const int64_t step = checkpoint_->step();
  fs::path shelter = unused_path(run_.path / ("superseded-" + time_stamp()));
  const int64_t moved = run_.checkpoints().move_later_ones(step, shelter / "checkpoints");
  if (moved == 0) return {};
  if (fs::exists(run_.config())) fs::copy_file(run_.config(), shelter / run_.config().filename());
  move_later_entries(run_.samples(), step, shelter / "samples");
  move_later_entries(run_.validation(), step, shelter / "validation");
  log::info("moved the ", moved, " checkpoints after step ", step, " to ", shelter);
  return shelter;
}

}  // namespace graft::core
