// The variables of srun and mpirun, and launchers within launchers.
#include "distributed/ranks.h"
#include "support/support.h"

namespace graft::core {
namespace {

using Variables = std::map<std::string, std::string>;

/// `changes` override `base`.
Ranks launched(Variables base, Variables changes = {}) {
  changes.merge(base);
  return read_ranks([&](const char* name) { return changes[name]; });
}

auto place_of(const Ranks& ranks) {
  return std::tuple(ranks.rank, ranks.size, ranks.local_rank, ranks.local_size, ranks.address);
}

const Variables srun_task = {{"ENVIRONMENT", "BATCH"},      {"SLURM_JOB_ID", "700"},
                             {"SLURM_STEP_ID", "0"},        {"SLURM_STEP_NUM_TASKS", "10"},
                             {"SLURM_STEP_NUM_NODES", "3"}, {"SLURM_STEP_TASKS_PER_NODE", "4(x2),2"},
                             {"SLURM_NODEID", "2"},         {"SLURM_STEP_NODELIST", "n[2-4]"},
                             {"SLURM_PROCID", "9"},         {"SLURM_JOB_NODELIST", "n[1-4]"},
                             {"SLURM_LOCALID", "1"}};

const Variables open_mpi_rank = {{"OMPI_COMM_WORLD_RANK", "3"},
                                 {"OMPI_COMM_WORLD_SIZE", "4"},
                                 {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
                                 {"OMPI_COMM_WORLD_LOCAL_SIZE", "2"}};

TEST(Slurm, StepsAndNeighbouringJobsGetPortsOfTheirOwn) {
  std::set<int> ports;
  for (int job = 700; job < 720; ++job) {
    for (int step = 0; step < 20; ++step) {
      ports.insert(launched(srun_task, {{"SLURM_JOB_ID", str(job)}, {"SLURM_STEP_ID", str(step)}}).port);
    }
  }
  EXPECT_EQ(ports.size(), 400U);
  EXPECT_EQ(launched(srun_task, {{"MASTER_PORT", "1234"}}).port, 1234);
}

TEST(Slurm, WhatAScriptExportsDoesNotSwitchItOff) {
  for (const Variables& exported : std::vector<Variables>{{{"WORLD_SIZE", "10"}},
                                                          {{"WORLD_SIZE", "80"}},
                                                          {{"WORLD_SIZE", "10"}, {"RANK", "0"}},
                                                          {{"PMI_SIZE", "10"}, {"PMI_RANK", "9"}}}) {
    EXPECT_EQ(place_of(launched(srun_task, exported)), std::tuple(9, 10, 1, 2, "n2"));
  }
  EXPECT_EQ(
      launched({{"ENVIRONMENT", "BATCH"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"WORLD_SIZE", "4"}})
          .size,
      1);
}

TEST(Slurm, TasksMayBeRunsOfTheirOwn) {
  EXPECT_EQ(launched(srun_task, {{"WORLD_SIZE", "1"}, {"RANK", "0"}}).size, 1);
  // The shell that salloc opens.
  EXPECT_EQ(launched({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"SLURM_STEP_ID", "4294967290"}}).size,
            1);
}

TEST(Slurm, ARankTakesTheCoresOfItsTask) {
  const Ranks ranks = launched(srun_task, {{"SLURM_CPUS_PER_TASK", "6"}});
  EXPECT_EQ(ranks.cores_of(64), 6);  // Tasks are not bound.
  EXPECT_EQ(ranks.cores_of(6), 6);   // They are.
  EXPECT_EQ(ranks.cores_of(2), 2);
  EXPECT_EQ(launched(srun_task, {{"SLURM_CPUS_ON_NODE", "8"}}).cores_of(64), 4);
  EXPECT_EQ(launched(srun_task).cores_of(64), 32);
  EXPECT_EQ(launched(srun_task, {{"SLURM_STEP_NUM_TASKS", "1"}, {"SLURM_CPUS_PER_TASK", "6"}}).cores_of(64),
            6);
}

TEST(Slurm, TorchrunWithinATaskSharesItsCores) {
  const Ranks ranks = launched(srun_task, {{"SLURM_CPUS_PER_TASK", "20"},
                                           {"TORCHELASTIC_RUN_ID", "x"},
                                           {"RANK", "7"},
                                           {"WORLD_SIZE", "10"},
                                           {"LOCAL_RANK", "2"},
                                           {"LOCAL_WORLD_SIZE", "5"},
                                           {"MASTER_ADDR", "head"},
                                           {"MASTER_PORT", "29500"}});
  EXPECT_EQ(place_of(ranks), std::tuple(7, 10, 2, 5, "head"));
  EXPECT_EQ(ranks.cores_of(64), 4);
}

TEST(Mpirun, EachImplementationGivesRanks) {
  const Variables hydra = {
      {"PMI_RANK", "3"}, {"PMI_SIZE", "4"}, {"MPI_LOCALRANKID", "1"}, {"MPI_LOCALNRANKS", "2"}};
  const Variables mvapich = {{"MV2_COMM_WORLD_RANK", "3"},
                             {"MV2_COMM_WORLD_SIZE", "4"},
                             {"MV2_COMM_WORLD_LOCAL_RANK", "1"},
                             {"MV2_COMM_WORLD_LOCAL_SIZE", "2"}};
  for (const Variables& rank : {open_mpi_rank, hydra, mvapich}) {
    EXPECT_EQ(place_of(launched(rank, {{"MASTER_ADDR", "head"}, {"WORLD_SIZE", "4"}})),
              std::tuple(3, 4, 1, 2, "head"));
    EXPECT_THAT(input_error([&] { launched(rank); }), HasSubstr("MASTER_ADDR=HOST"));
    // In a SLURM job, the step's variables are those of mpirun's daemons.
    EXPECT_EQ(place_of(launched(rank, srun_task)), std::tuple(3, 4, 1, 2, "n1"));
  }
}

TEST(Mpirun, OnOneMachineItNeedsNoAddress) {
  const auto job = [](const char* name) {
    return launched(open_mpi_rank, {{"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}, {"PMIX_NAMESPACE", name}});
  };
  EXPECT_EQ(place_of(job("a")), std::tuple(3, 4, 1, 4, "127.0.0.1"));
  EXPECT_NE(job("a").port, job("b").port);
}

}  // namespace
}  // namespace graft::core
