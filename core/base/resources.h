// The processor time and memory that a container, systemd or a scheduler allows this process.
#pragma once

#include "base/text.h"

namespace graft::core {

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

/// The cores that a process may use, by its affinity mask and by the quota of this process's cgroups.
/// 0 is this process.
int usable_cores_of(int process);

}  // namespace graft::core
