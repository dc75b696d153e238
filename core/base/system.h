// What the process knows about its machine and its own installation.
#pragma once

#include <sched.h>

#include <chrono>

#include "base/text.h"

namespace graft::core {

/// The release of graft, such as "1.0.0".
std::string version();

/// An environment variable, or "" if it is not set.
std::string environment(const char* name);

/// A path as a person wrote it: "~/" is the home folder, and a relative one starts in `folder`.
fs::path written_path(const std::string& text, const fs::path& folder);

/// The folder that holds bin/, lib/ and share/ of this installation. It is set first of all.
void set_install_prefix(fs::path folder);
const fs::path& install_prefix();

/// share/graft of this installation, which has the catalogue, the recipes and the templates.
fs::path share_folder();

/// $XDG_CACHE_HOME/graft.
fs::path cache_folder();

/// $XDG_DATA_HOME/graft.
fs::path data_folder();

/// The most main memory that this process has held, in bytes.
int64_t peak_memory();

std::string host_name();

/// Seconds since 1970.
double wall_time();

/// The local time as "20260131-235959".
std::string time_stamp();

/// `path`, or if that is taken the first free one of `path`-2, `path`-3, ...
fs::path unused_path(const fs::path& path);

/// An `argv` or `envp` that borrows the strings.
std::vector<char*> pointers_to(std::vector<std::string>& strings);

/// Runs a program from PATH in `folder`, with all its output on standard error, or in `output` if that is
/// given. Returns its exit status, 128 + the signal that ended it, or 127 if it cannot start.
int run_program(std::vector<std::string> arguments, const fs::path& folder = ".",
                std::string* output = nullptr);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  /// The seconds so far; the watch starts again.
  double lap() {
    const double elapsed = seconds();
    start_ = Clock::now();
    return elapsed;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// 0 stands for no limit.
struct CgroupLimits {
  int cores = 0;       ///< That the CPU quota pays for, rounded up.
  int64_t memory = 0;  ///< In bytes.
};

/// The least limits among this process's cgroups, of version 1 or 2, and all their ancestors.
/// /proc and the mount points are looked for below `root`.
CgroupLimits cgroup_limits(const fs::path& root = "/");

/// The machine's main memory or the cgroups' limit, whichever is less, in bytes.
int64_t usable_memory();

/// The affinity mask that this process had when graft was loaded.
const cpu_set_t& initial_affinity();

/// The cores that a process may use, by its affinity mask and by the quota of this process's cgroups.
/// 0 is this process.
int usable_cores(int process = 0);

inline fs::path fetched_folder(const std::string& entry) { return cache_folder() / "data" / entry; }

/// This file exists once all of the entry's files have passed their checks.
inline fs::path fetched_mark(const std::string& entry) { return fetched_folder(entry) / ".verified"; }

}  // namespace graft::core
