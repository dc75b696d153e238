// The processor time and memory that a container, systemd or a scheduler allows this process.
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/session_local.h"
#include "base/system.h"

namespace graft::core {
namespace {

bool lists(const std::string& list, const std::string& item) {
  return std::ranges::count(split(list, ','), item) > 0;
}

/// This process's cgroup in the hierarchy of a version 1 controller, or for "" in that of version 2.
fs::path own_cgroup(const fs::path& root, const std::string& controller) {
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    if (controllers == controller || lists(controllers, controller)) return path;
  }
  return "/";
}

/// The folders of that cgroup and of its ancestors, as far as they are mounted.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  const fs::path cgroup = own_cgroup(root, controller);
  std::vector<fs::path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // ID PARENT DEVICE SUBTREE MOUNT-POINT ... - TYPE SOURCE OPTIONS
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (controller.empty() ? type != "cgroup2" : (type != "cgroup" || !lists(fields.back(), controller)))
      continue;
    fs::path folder = root / fs::path(fields[4]).relative_path();
    folders.push_back(folder);
    for (const fs::path& name : cgroup.lexically_relative(fields[3])) {
      if (name == "..") break;
      folders.push_back(folder /= name);
    }
  }
  return folders;
}

/// 0 if the file is missing or says "max".
int64_t number_in(const fs::path& path) {
  int64_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

template <class Number>
void tighten(Number& limit, Number other) {
  if (other > 0 && (limit == 0 || other < limit)) limit = other;
}

int cores_in_quota(int64_t quota, int64_t period) {
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int>(std::min<int64_t>(((quota - 1) / period) + 1, INT32_MAX));
}

}  // namespace

CgroupLimits cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  for (const fs::path& folder : cgroup_folders(root, "")) {
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream(folder / "cpu.max") >> quota >> period;
    tighten(limits.cores, cores_in_quota(quota, period));
    tighten(limits.memory, number_in(folder / "memory.max"));
    tighten(limits.memory, number_in(folder / "memory.high"));
  }
  for (const fs::path& folder : cgroup_folders(root, "cpu")) {
    tighten(limits.cores,
            cores_in_quota(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us")));
  }
  for (const fs::path& folder : cgroup_folders(root, "memory")) {
    // Version 1 writes "no limit" as nearly 2^63.
    if (const int64_t bytes = number_in(folder / "memory.limit_in_bytes"); bytes < int64_t{1} << 62) {
      tighten(limits.memory, bytes);
    }
  }
  return limits;
}

int64_t usable_memory() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  tighten(bytes, cgroup_limits().memory);
  return bytes;
}

const cpu_set_t& initial_affinity() {
  static const cpu_set_t mask = [] {
    cpu_set_t now{};
    sched_getaffinity(0, sizeof now, &now);
    return now;
  }();
  return mask;
}

int usable_cores(int process) {
  // OpenMP may pin the thread on which an embedding program's sessions open.
  cpu_set_t mask = initial_affinity();
  if (!is_embedded() && sched_getaffinity(process, sizeof mask, &mask) != 0) CPU_ZERO(&mask);
  int cores = CPU_COUNT(&mask) > 0 ? CPU_COUNT(&mask) : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  tighten(cores, cgroup_limits().cores);
  return std::max(1, cores);
}

}  // namespace graft::core
