// Choosing kernels, and profiling.
#include <sched.h>

#include "support/process.h"

namespace graft::core {
namespace {

using Speed = Workspace;

TEST_F(Speed, KernelsAreOnUnlessSwitchedOff) {
  const Words brief{"train.steps=2", "optim.generator.eps=1e-3", "optim.discriminator.eps=1e-3",
                    "model.discriminator_width=16"};
  const Outcome with = train(smoke_config(), "with", brief);
  ASSERT_TRUE(succeeds(with));
  EXPECT_EQ(with.err, "");
  ASSERT_TRUE(succeeds(train(smoke_config(), "without", brief + Words{"train.kernels=none"})));
  EXPECT_THAT(read_file(here / "with/run.json"), HasSubstr("cpu_kernels"));
  EXPECT_THAT(read_file(here / "without/run.json"), Not(HasSubstr("cpu_kernels")));
  EXPECT_NE(newest_hash("with"), newest_hash("without"));
  EXPECT_LT(distance("with", "without"), 1e-3);

  EXPECT_TRUE(fails(train(smoke_config(), "typo", {"train.kernels=cpu_kernel"}), 2, "'cpu_kernels'"));
  EXPECT_THAT(graft({"plugins", "cpu_kernels"}).out, HasSubstr("aten::convolution_backward"));
}

// OpenMP would ignore a setting that it cannot read.
TEST_F(Speed, IdleThreadsSpinForAMillisecond) {
  const Outcome outcome = run(train_command(smoke_config(), "run", {"train.steps=1", "train.threads=2"}),
                              {"OMP_DISPLAY_ENV=verbose"});
  ASSERT_TRUE(succeeds(outcome));
  if (outcome.err.find("KMP_") == std::string::npos) GTEST_SKIP() << "it needs LLVM's OpenMP";
  EXPECT_THAT(outcome.err, HasSubstr("KMP_BLOCKTIME='1000us"));
}

// Two threads that spin on one core only hold each other up, so the kernels soon work on one.
TEST_F(Speed, CrowdedThreadsGiveTheSameBits) {
  const Words brief{"train.steps=8", "train.threads=2", "model.generator_width=24",
                    "model.discriminator_width=16"};
  ASSERT_TRUE(succeeds(train(smoke_config(), "free", brief)));
  const Words one_core{"/usr/bin/env", "KMP_USE_YIELD=0", "taskset", "-c", str(sched_getcpu())};
  ASSERT_TRUE(succeeds(
      run(one_core +
          graft_command(Words{"train", smoke_config(), "--run-dir", "crowded", "--profile"} + brief))));
  EXPECT_THAT(read_file(here / "crowded/trace.json"), HasSubstr("cpu_kernels::pause_sharing"));
  EXPECT_EQ(newest_hash("crowded"), newest_hash("free"));
}

TEST_F(Speed, ProfileAccountsForStepsAndChangesNothing) {
  const Outcome outcome = train(smoke_config(), "run", {"train.steps=6", "--profile"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("generator: backward"), HasSubstr("aten::convolution_backward")));
  ASSERT_TRUE(succeeds(train(smoke_config(), "plain", {"train.steps=6"})));
  EXPECT_EQ(newest_hash("run"), newest_hash("plain"));

  const Json profile = Json::parse(read_file(here / "run/profile.json"));
  EXPECT_EQ(profile["steps"], 5);
  double in_phases = 0;
  for (const Json& row : profile["phases"]) in_phases += row["ms"].get<double>();
  double in_operators = 0;
  std::map<std::string, double> calls;
  for (const Json& row : profile["operators"]) {
    in_operators += row["ms"].get<double>();
    calls[row["name"]] = row["calls"];
  }
  // One pass of the generator and three of the discriminator; validation and sampling do not count.
  EXPECT_EQ(calls["aten::conv_transpose2d"], 4);
  EXPECT_EQ(calls["graft::convolution"], 3);
  EXPECT_EQ(calls["aten::conv2d"], 9);
  EXPECT_EQ(calls["graft::batch_norm"], 9);
  EXPECT_GT(in_operators, 0);
  EXPECT_LE(in_operators, in_phases);

  const Json events = Json::parse(read_file(here / "run/trace.json"))["traceEvents"];
  EXPECT_TRUE(std::ranges::any_of(events, [](const Json& event) {
    return event["name"] == "aten::tanh" && event["args"]["inputs"] == "float32[16, 3, 32, 32]";
  }));
}

}  // namespace
}  // namespace graft::core
