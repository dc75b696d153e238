#include "checkpoint/run_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"

namespace graft::core {
namespace {

/// A lock on the open file: it works over NFS, and can be queried without being taken.
struct flock whole_file() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

File open_lock(const RunFolder& run) {
  make_folder(run.path);
  return File::append(run.lock());
}

}  // namespace

bool RunFolder::holds_run() const { return fs::exists(record()) || !checkpoints().steps().empty(); }

bool RunFolder::is_locked() const {
  const File file(open(lock().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), lock());
  struct flock query = whole_file();
  return fcntl(file.descriptor(), F_OFD_GETLK, &query) == 0 && query.l_type != F_UNLCK;
}

RunLock::RunLock(const RunFolder& run) : file_(open_lock(run)) {
  struct flock request = whole_file();
  if (fcntl(file_.descriptor(), F_OFD_SETLK, &request) == 0) return;
  if (errno != EAGAIN && errno != EACCES) {
    log::warn("cannot lock ", run.lock(), ": ", system_reason(errno),
              ". Take care that no second trainer uses this folder.");
    return;
  }
  const Json status = read_json_object(run.status());
  throw InputError(
      run.path, " is locked by another trainer that is still running",
      status.contains("pid") ? str(" (process ", status["pid"], " on ", status.value("host", "?"), ")") : "",
      ". Stop that one, or choose another --run-dir.");
}

FolderWatch::FolderWatch(const fs::path& path)
    : folder_(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC), path),
      handle_(str("/proc/self/fd/", folder_.descriptor())) {}

bool FolderWatch::has_moved() const {
  std::error_code ignored;
  if (fs::status(folder_.path(), ignored).type() == fs::file_type::not_found) return true;
  // By names, since some network file systems do not keep a folder's inode number.
  const fs::path target = fs::read_symlink(handle_, ignored);
  std::error_code failure;
  return fs::exists(target, ignored) && !fs::equivalent(target, folder_.path(), failure) && !failure;
}

fs::path FolderWatch::location() const {
  std::error_code ignored;
  if (fs::path target = fs::read_symlink(handle_, ignored); fs::exists(target, ignored)) return target;
  // A rename on another machine leaves this one with the folder, but without its name.
  return fs::exists(RunFolder{handle_}.record(), ignored) ? handle_ : folder_.path();
}

Json read_json_object(const fs::path& path) {
  try {
    const Json json = parse_json(read_file(path));
    return json.is_object() ? json : Json();
  } catch (const InputError&) {
    return nullptr;
  }
}

}  // namespace graft::core
