#include "distributed/ranks.h"

#include "support/support.h"

namespace graft::core {
namespace {

Ranks ranks_from(std::map<std::string, std::string> variables) {
  return read_ranks([&](const char* name) { return variables[name]; });
}

TEST(Ranks, FollowTorchrunsVariables) {
  EXPECT_EQ(ranks_from({}).size, 1);
  const Ranks ranks = ranks_from({{"RANK", "5"},
                                  {"WORLD_SIZE", "8"},
                                  {"LOCAL_RANK", "1"},
                                  {"LOCAL_WORLD_SIZE", "4"},
                                  {"MASTER_ADDR", "node0"},
                                  {"MASTER_PORT", "29500"},
                                  {"TORCHELASTIC_USE_AGENT_STORE", "True"}});
  EXPECT_EQ(std::tie(ranks.rank, ranks.size, ranks.local_rank, ranks.local_size, ranks.address, ranks.port),
            std::tuple(5, 8, 1, 4, "node0", 29500));
  EXPECT_TRUE(ranks.launcher_serves);
  EXPECT_FALSE(ranks.one_machine);
  EXPECT_THAT(input_error([] { ranks_from({{"RANK", "0"}, {"WORLD_SIZE", "2"}}); }),
              HasSubstr("MASTER_ADDR"));
  EXPECT_THAT(input_error([] {
                ranks_from({{"RANK", "2"}, {"WORLD_SIZE", "2"}, {"MASTER_ADDR", "a"}, {"MASTER_PORT", "1"}});
              }),
              HasSubstr("rank 2 of only 2"));
}

TEST(Ranks, FollowSlurmsVariables) {
  std::map<std::string, std::string> batch_script = {
      {"ENVIRONMENT", "BATCH"}, {"SLURM_PROCID", "0"},      {"SLURM_NTASKS", "16"},
      {"SLURM_NNODES", "2"},    {"SLURM_JOB_ID", "123456"}, {"SLURM_JOB_NODELIST", "gpu[03-04]"}};
  EXPECT_EQ(ranks_from(batch_script).size, 1);
  std::map<std::string, std::string> task = {
      {"SLURM_STEP_NUM_TASKS", "16"}, {"SLURM_PROCID", "9"}, {"SLURM_LOCALID", "1"}};
  task.merge(batch_script);
  const Ranks ranks = ranks_from(task);
  EXPECT_EQ(std::tie(ranks.rank, ranks.size, ranks.local_rank, ranks.local_size, ranks.address, ranks.port),
            std::tuple(9, 16, 1, 8, "gpu03", 23456));
  EXPECT_EQ(first_host("a,b"), "a");
  EXPECT_EQ(first_host("rack[1,3]-n[07-09].lan,x"), "rack1-n07.lan");
}

}  // namespace
}  // namespace graft::core
