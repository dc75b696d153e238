#include "train/launch/run_selection.h"

#include "base/log.h"
#include "base/system.h"
#include "config/edits.h"

namespace graft::core {
namespace {

/// A run or a checkpoint in a folder that is named by a number is a path.
bool is_step_number(const std::string& resume) {
  return !resume.empty() && resume.find_first_not_of("0123456789") == std::string::npos &&
         !RunFolder{resume}.holds_run() && !fs::exists(fs::path(resume) / state_file);
}

/// Whether --resume chooses among the checkpoints of the command's own run, as opposed to being a path.
bool is_within_run(const std::string& resume) {
  return resume == "auto" || resume == "latest" || resume == "best" || is_step_number(resume);
}

Checkpoint checkpoint_of_step(const RunFolder& run, const std::string& number) {
  const std::vector<int64_t> steps = run.checkpoints().steps();
  const auto step = std::ranges::find_if(
      steps, [&](int64_t saved) { return static_cast<double>(saved) == parse_number(number); });
  if (step != steps.end()) return open_checkpoint(run.checkpoints().path_of(*step));
  throw InputError("--resume ", number, ": ", run.path, " has no checkpoint",
                   steps.empty() ? "" : " of that step; it has those of the steps " + join(steps));
}

/// The runs/<name>-<time>, the newest first.
std::vector<RunFolder> runs_named(const std::string& name) {
  std::vector<RunFolder> runs;
  for (const fs::path& entry : list_folder("runs")) {
    const std::string folder = entry.filename();
    const std::string time = folder.starts_with(name) ? folder.substr(name.size()) : "";
    if (matches("-[0-9]*-[0-9]*", time) && time.find('-', 1) == 9 &&
        time.find_first_not_of("-0123456789") == std::string::npos && RunFolder{entry}.holds_run())
      runs.push_back({entry});
  }
  std::ranges::reverse(runs);
  return runs;
}

/// The newest run that the same file started with the same overrides, or an empty path. Unless `exact`,
/// a command without overrides takes any run of the file, and one with overrides does if there is no other.
fs::path find_run(const std::string& name, const LaunchCommand& command, bool exact) {
  const bool any_will_do = !exact && without_length(written_values(command.overrides)).children.empty();
  fs::path of_same_file;
  fs::path of_unknown_file;
  for (const RunFolder& run : runs_named(name)) {
    const LaunchRecord launch = read_launch(run);
    if (launch.config.empty() && of_unknown_file.empty()) of_unknown_file = run.path;
    if (!has_same_config(launch, command, run.path)) continue;
    if (any_will_do || has_same_overrides(launch, command)) return run.path;
    if (of_same_file.empty()) of_same_file = run.path;
  }
  if (!exact && !of_same_file.empty()) return of_same_file;
  if (!of_unknown_file.empty()) {
    throw InputError(of_unknown_file,
                     " has no record of the config that started it. Name it with --run-dir to go on ",
                     "with it, or name another folder to start afresh.");
  }
  if (!of_same_file.empty()) {
    log::info(of_same_file,
              " was launched with other overrides, so this is another run; --run-dir resumes that one");
  }
  return {};
}

/// Creates a folder that no other process has, although a sweep may start many in one second.
fs::path claim_folder(const fs::path& wanted) {
  make_folder(wanted.parent_path());
  for (int number = 1;; ++number) {
    fs::path path = number == 1 ? wanted : fs::path(str(wanted, '-', number));
    std::error_code failure;
    if (fs::create_directory(path, failure)) return path;
    if (failure && failure != std::errc::file_exists)
      throw Error("cannot create the folder ", path, ": ", failure.message());
  }
}

/// Moves the entries whose names have a step after `step` in them.
void move_later_entries(const fs::path& folder, int64_t step, const fs::path& backup_path) {
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = entry.filename();
    const size_t start = name.rfind("step-");
    if (start == std::string::npos ||
        step_in(name.substr(start, name.find_first_not_of("0123456789", start + 5) - start)) <= step)
      continue;
    make_folder(backup_path);
    move_path(entry, backup_path / name);
  }
}

}  // namespace

RunSelection::RunSelection(const TrainArguments& arguments, const LaunchCommand& command) {
  if (arguments.archive && is_within_run(arguments.resume)) {
    throw InputError("--archive starts afresh, and --resume ", arguments.resume,
                     " goes on; give one of them");
  }
  if (!arguments.resume.empty() && !is_within_run(arguments.resume)) {
    if (!fs::exists(arguments.resume)) {
      throw InputError("--resume takes auto, latest, best or a path, or the number of a step, but ",
                       arguments.resume, " does not exist");
    }
    checkpoint_ = open_checkpoint(arguments.resume);
  }
  choose_folder(arguments, command);
  const bool existed = fs::exists(run_.path);
  if (existed && !fs::is_directory(run_.path)) throw InputError("--run-dir ", run_.path, " is a file");
  if (!existed && is_within_run(arguments.resume) && arguments.resume != "auto")
    throw InputError("--resume ", arguments.resume, ": there is no run in ", run_.path);
  lock_.emplace(run_);
  made_folder_ = made_folder_ || !existed;
  run_.checkpoints().recover();

  const bool own_checkpoint =
      checkpoint_ &&
      fs::canonical(checkpoint_->folder()).parent_path().parent_path() == fs::canonical(run_.path);
  if (own_checkpoint && arguments.archive) {
    throw InputError(
        "--archive would move the checkpoint that --resume names; leave it out, or give another --run-dir");
  }
  continues_ = run_.holds_run() && (is_within_run(arguments.resume) || own_checkpoint);
  const bool occupied = run_.holds_run() || fs::exists(run_.config()) || fs::exists(run_.metrics());
  if (occupied && !continues_ && !arguments.archive) {
    throw InputError(run_.path,
                     run_.holds_run() ? " already holds a run. Go on with it by --resume auto,"
                                      : " has a config.yaml or metrics.jsonl that a run would overwrite;",
                     " move it aside by --archive, or choose another --run-dir.");
  }
  archive_ = occupied && !continues_;
  takes_newest_ = arguments.resume == "auto" || arguments.resume == "latest";
  if (is_within_run(arguments.resume)) choose_checkpoint(arguments.resume);
}

RunSelection::~RunSelection() {
  if (!made_folder_) return;
  std::error_code not_empty;
  fs::remove(run_.lock(), not_empty);
  fs::remove(run_.path, not_empty);
}

void RunSelection::choose_folder(const TrainArguments& arguments, const LaunchCommand& command) {
  const bool is_folder = fs::is_directory(arguments.from);
  const std::string name = is_folder ? normal_path(arguments.from).filename() : arguments.from.stem();
  run_.path = arguments.run_dir;
  if (run_.path.empty() && is_within_run(arguments.resume)) {
    const RunFolder beside{is_folder ? arguments.from : normal_path(arguments.from).parent_path()};
    run_.path = beside.holds_run() && (is_folder || arguments.from.filename() == "config.yaml")
                    ? beside.path
                    : find_run(name, command, arguments.resume == "auto");
    if (run_.path.empty() && arguments.resume != "auto") {
      throw InputError("--resume ", arguments.resume, ": there is no runs/", name, "-<time> that ",
                       arguments.from, " started; name the run with --run-dir");
    }
  }
  if (run_.path.empty() && checkpoint_ && RunFolder{arguments.resume}.holds_run())
    run_.path = arguments.resume;
  made_folder_ = run_.path.empty();
  if (made_folder_) run_.path = claim_folder(fs::path("runs") / str(name, '-', time_stamp()));
}

void RunSelection::choose_checkpoint(const std::string& resume) {
  const CheckpointStore store = run_.checkpoints();
  if (is_step_number(resume)) {
    checkpoint_ = checkpoint_of_step(run_, resume);
    return;
  }
  if (resume == "best") {
    if (!fs::exists(store.best_link())) {
      throw InputError("--resume best: ", run_.path,
                       " has no best checkpoint; that takes checkpoint.best and a validation");
    }
    checkpoint_ = open_checkpoint(fs::canonical(store.best_link()));
    return;
  }
  checkpoint_ = store.newest_valid();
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

bool RunSelection::goes_back() const {
  const std::vector<int64_t> steps = run_.checkpoints().steps();
  return !takes_newest_ && checkpoint_ && !steps.empty() && steps.back() > checkpoint_->step();
}

fs::path RunSelection::commit() {
  made_folder_ = false;
  if (archive_) {
    const fs::path aside = unused_path(str(normal_path(run_.path), "-archived-", time_stamp()));
    move_path(normal_path(run_.path), aside);
    log::info("moved the earlier run to ", aside);
    lock_.emplace(run_);
  }
  if (!continues_ || !checkpoint_) return {};

  const int64_t step = checkpoint_->step();
  fs::path backup_path = unused_path(run_.path / ("superseded-" + time_stamp()));
  const int64_t moved = run_.checkpoints().move_later_ones(step, backup_path / "checkpoints");
  if (moved == 0) return {};
  if (fs::exists(run_.config())) fs::copy_file(run_.config(), backup_path / run_.config().filename());
  move_later_entries(run_.samples(), step, backup_path / "samples");
  move_later_entries(run_.validation(), step, backup_path / "validation");
  log::info("moved the ", moved, " checkpoints after step ", step, " to ", backup_path);
  return backup_path;
}

}  // namespace graft::core
