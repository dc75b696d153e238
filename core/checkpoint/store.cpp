#include "checkpoint/store.h"

#include <algorithm>
#include <ranges>

#include "base/log.h"

namespace graft::core {
namespace {

constexpr const char* partial = ".partial";
constexpr const char* replaced = ".replaced";
constexpr const char* removing = ".doomed";

/// Failing to clear up is no reason to end a run.
void discard(const fs::path& path) {
  std::error_code failure;
  fs::remove_all(path, failure);
  if (failure) log::warn("cannot remove ", path, ": ", failure.message());
}

}  // namespace

std::vector<int64_t> CheckpointStore::steps() const {
  std::vector<int64_t> found;
  for (const fs::path& entry : list_folder(folder_)) {
    if (const int64_t step = step_in(entry.filename().string()); step >= 0) found.push_back(step);
  }
  std::ranges::sort(found);
  return found;
}

std::optional<Checkpoint> CheckpointStore::newest_valid() const {
  const std::vector<int64_t> all = steps();
  for (const int64_t step : std::views::reverse(all)) {
    try {
      Checkpoint checkpoint(path_of(step));
      checkpoint.verify();
      return checkpoint;
    } catch (const DamagedCheckpoint& error) {
      log::warn("passing over a damaged checkpoint: ", error.what());
    }
  }
  if (all.empty()) return std::nullopt;
  throw InputError(
      "every checkpoint in ", folder_,
      " is damaged, and nothing was changed. Restore one from a copy, or start afresh with --archive.");
}

void CheckpointStore::recover() const {
  for (const fs::path& entry : list_folder(folder_)) {
    const std::string stem = entry.stem();
    const int64_t step = stem.starts_with('.') ? step_in(stem.substr(1)) : -1;
    if (step < 0) continue;
    if (entry.extension() == replaced && !fs::exists(path_of(step))) {
      move_path(entry, path_of(step));
      continue;
    }
    if (entry.extension() == partial) log::info("removing ", entry, ", a checkpoint that was never finished");
    discard(entry);
  }
}

void CheckpointStore::publish(const Snapshot& snapshot) const {
  const int64_t step = snapshot.state.step;
  try {
    write_checkpoint(hidden(step, partial), snapshot);
    if (fs::exists(path_of(step))) move_path(path_of(step), hidden(step, replaced));
    move_path(hidden(step, partial), path_of(step));
    sync_folder(folder_);
  } catch (const std::exception& error) {
    discard(hidden(step, partial));
    recover();
    throw Error("the checkpoint of step ", step, " was not saved: ", error.what(),
                ". Earlier checkpoints are untouched.");
  }
  discard(hidden(step, replaced));
}

void CheckpointStore::retain(const Retention& retention) const {
  if (retention.best && fs::exists(path_of(*retention.best))) {
    const fs::path link = hidden(*retention.best, ".link");
    std::error_code failure;
    fs::create_directory_symlink(step_name(*retention.best), link, failure);
    if (!failure) fs::rename(link, best_link(), failure);
    if (failure)
      log::warn("cannot point ", best_link(), " to ", step_name(*retention.best), ": ", failure.message());
  } else if (fs::is_symlink(best_link())) {
    discard(best_link());
  }

  const std::vector<int64_t> all = steps();
  for (int64_t i = 0; retention.newest > 0 && i < std::ssize(all) - retention.newest; ++i) {
    const int64_t step = all[static_cast<size_t>(i)];
    if (retention.pinned.contains(step) || retention.best == step) continue;
    move_path(path_of(step), hidden(step, removing));  // So that a half-removed one is never seen.
    discard(hidden(step, removing));
  }
}

int64_t CheckpointStore::move_later_ones(int64_t step, const fs::path& backup_path) const {
  int64_t moved = 0;
  for (const int64_t other : steps()) {
    if (other <= step) continue;
    make_folder(backup_path);
    move_path(path_of(other), backup_path / step_name(other));
    ++moved;
  }
  return moved;
}

}  // namespace graft::core
