// Limits in made-up cgroup trees.
#include "base/system.h"
#include "support/support.h"

namespace graft::core {
namespace {

std::pair<int, int64_t> limits_in_tree(const std::map<std::string, std::string>& files) {
  const Scratch root;
  for (const auto& [name, content] : files) root.write(name, content + '\n');
  const CgroupLimits limits = cgroup_limits(root.path());
  return {limits.cores, limits.memory};
}

TEST(Cgroups, Version2GivesTheLeastAlongThePath) {
  EXPECT_THAT(limits_in_tree({{"proc/self/cgroup", "0::/jobs/a:b/step"},
                              {"proc/self/mountinfo", "30 24 0:26 / /cg rw shared:9 - cgroup2 cgroup2 rw"},
                              {"cg/jobs/cpu.max", "250000 100000"},
                              {"cg/jobs/memory.max", "max"},
                              {"cg/jobs/a:b/cpu.max", "max 100000"},
                              {"cg/jobs/a:b/memory.max", "5000"},
                              {"cg/jobs/a:b/step/cpu.max", "400000 50000"},
                              {"cg/jobs/a:b/step/memory.max", "7000"},
                              {"cg/jobs/other/cpu.max", "100000 100000"}}),
              testing::Pair(3, 5000));
}

TEST(Cgroups, Version1MayBeMountedFromAContainersOwnGroup) {
  EXPECT_THAT(
      limits_in_tree({{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/c/inner\n3:memory:/docker/c"},
                      {"proc/self/mountinfo",
                       "31 24 0:27 /docker/c /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
                       "32 24 0:28 /docker/c /cg/memory rw - cgroup cgroup rw,memory"},
                      {"cg/cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                      {"cg/cpu,cpuacct/cpu.cfs_period_us", "100000"},
                      {"cg/cpu,cpuacct/inner/cpu.cfs_quota_us", "200000"},
                      {"cg/cpu,cpuacct/inner/cpu.cfs_period_us", "100000"},
                      {"cg/memory/memory.limit_in_bytes", "4096"}}),
      testing::Pair(2, 4096));
}

TEST(Cgroups, NoLimitIsZero) {
  EXPECT_THAT(limits_in_tree({}), testing::Pair(0, 0));
  EXPECT_THAT(limits_in_tree({{"proc/self/cgroup", "3:memory:/"},
                              {"proc/self/mountinfo", "32 24 0:28 / /cg rw - cgroup cgroup rw,memory"},
                              {"cg/memory.limit_in_bytes", "9223372036854771712"}}),
              testing::Pair(0, 0));
}

}  // namespace
}  // namespace graft::core
