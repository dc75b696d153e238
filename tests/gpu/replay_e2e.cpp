// train.graph. A CPU replays the recording; `./run gpu-check` runs the same tests on CUDA graphs.
#include <regex>

#include "gpu/cases.h"

namespace graft::core {
namespace {

int64_t replayed_steps(const Outcome& outcome) {
  std::smatch match;
  return std::regex_search(outcome.out, match, std::regex("replayed (\\d+) steps")) ? std::stoi(match[1]) : 0;
}

class Replayed : public ModelCaseTest {
 protected:
  /// The rate changes in each step, and VQGAN's discriminator starts at step 4.
  void expect_the_bytes_of_an_eager_run(const Words& more, const std::string& mode) const {
    const Words overrides = with_all_state() + more + Words{"train.steps=50",    "train.batch_size=4",
                                                            "log.every=5",       "checkpoint.every=10",
                                                            "checkpoint.keep=0", "eval.every=25",
                                                            "data.val.limit=4",  "eval.samples=false",
                                                            "sample.every=0",    swap_at(20)};
    ASSERT_TRUE(succeeds(train(config, "eager", overrides)));
    const Outcome replayed = train(config, "replayed", overrides + Words{"train.graph=" + mode});
    ASSERT_TRUE(succeeds(replayed));
    EXPECT_GE(replayed_steps(replayed), 40) << replayed.err;
    expect_same_results("replayed", "eager");

    copy_up_to(30, "replayed", "resumed");
    const Outcome resumed =
        train(config, "resumed", overrides + Words{"train.graph=" + mode, "--resume", "auto"});
    EXPECT_EQ(replayed_steps(resumed), 17) << resumed.err;
    expect_same_results("resumed", "eager");
  }
};

TEST_P(Replayed, GivesTheBytesOfAnEagerRun) { expect_the_bytes_of_an_eager_run({}, "on"); }

TEST_P(Replayed, SkipsTheUpdatesThatAnEagerRunSkips) {
  // The scale doubles until it overflows, again and again.
  expect_the_bytes_of_an_eager_run(
      {"train.precision=fp16", "train.loss_scale_growth=2", "train.micro_batch_size=3"}, "auto");
  const Json last = metrics("replayed").back();
  EXPECT_TRUE(std::ranges::any_of(keys_of(last), [&](const std::string& key) {
    return key.starts_with("skipped/") && last[key] > 8;
  })) << last;
}

INSTANTIATE_TEST_SUITE_P(Families, Replayed, ::testing::ValuesIn(family_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Architectures, Replayed, ::testing::ValuesIn(architecture_cases()), case_name);

class Replay : public Workspace {
 protected:
  Outcome expect_as_eager(const std::string& config, const Words& overrides,
                          const std::string& mode = "on") const {
    for (const char* name : {"eager", "graph"}) fs::remove_all(here / name);
    const Words common = Words{"train.steps=24", "eval.every=0", "sample.every=0", "log.every=4"} + overrides;
    EXPECT_TRUE(succeeds(train(config, "eager", common)));
    Outcome outcome = train(config, "graph", common + Words{"train.graph=" + mode});
    EXPECT_TRUE(succeeds(outcome));
    expect_same_results("graph", "eager");
    return outcome;
  }

  std::string broken() const {
    return here.write("broken.yaml",
                      "model: {plugin: broken_model}\ndata: {train: {source: synthetic, size: 4}}\n"
                      "optim: {model: {ema: {decay: 0.9}}}");
  }

  void expect_refusal(const std::string& fault, const std::string& reason,
                      const std::string& mode = "on") const {
    const Outcome outcome = expect_as_eager(broken(), {"model.fault=" + fault}, mode);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("the step runs eagerly, because"), HasSubstr(reason))) << fault;
    EXPECT_EQ(replayed_steps(outcome), 0) << fault;
  }
};

TEST_F(Replay, AStepThatReadsValuesIsRefusedWithItsOperator) {
  expect_refusal("item", "aten::to.device puts a tensor in main memory, as item() does");
  expect_refusal("mask", "aten::index.Tensor reads values on the host");
}

TEST_F(Replay, AStepThatChangesIsRefused) {
  expect_refusal("state", "its call of aten::mul");
  expect_refusal("late", "it goes by the step's number");
  expect_refusal("late_in_c", "would differ in step 24");
  expect_refusal("constant", "its call of tensor_from_memory differs");
}

TEST_F(Replay, OnTheCpuAutoFindsWorkThatBypassesOperators) {
  expect_refusal("raw", "a replay gave other losses", "auto");
}

TEST_F(Replay, TrialsLeaveAParameterThatForwardWritesTo) {
  EXPECT_EQ(replayed_steps(expect_as_eager(broken(), {"model.fault=teacher"}, "auto")), 21);
}

TEST_F(Replay, HasAGraphForEachKindOfStep) {
  const Outcome outcome = expect_as_eager(
      "duel", {"model.critic_updates=2", "model.generator_every=2", "train.micro_batch_size=20",
               "losses.penalty.start=13", "optim.critic.ema.decay=0.9", "log.histograms=5"});
  EXPECT_EQ(replayed_steps(outcome), 24 - (4 * 3));
}

TEST_F(Replay, WorksOnTwoRanks) {
  const Words options{"--nproc", "2", "model.drift=0.05", "optim.model.ema.decay=0.9",
                      "distributed.bucket_mb=0.001"};
  EXPECT_EQ(replayed_steps(expect_as_eager("classifier", options, "auto")), 21);
}

TEST_F(Replay, CheckSaysWhetherAStepCanBeCaptured) {
  const auto note = [&](const std::string& fault) {
    const Outcome outcome = graft({"check", "broken_model", "model.fault=" + fault, "--only", "capture"});
    EXPECT_TRUE(succeeds(outcome));
    return outcome.out;
  };
  EXPECT_THAT(note("none"), HasSubstr("the step can be captured: "));
  EXPECT_THAT(note("mask"), HasSubstr("cannot be captured, because aten::index.Tensor"));
}

}  // namespace
}  // namespace graft::core
