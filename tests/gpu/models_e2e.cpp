// Every model on the simulated device.
#include "gpu/simulated.h"

namespace graft::core {
namespace {

class OnGpu : public Simulated<ModelCaseTest> {};
class ResidentStep : public OnGpu {};

TEST_P(OnGpu, TrainsSwapsResumesValidatesAndSamplesInEveryPrecision) {
  const Words common = with_all_state() + Words{"train.steps=6",
                                                "checkpoint.every=1",
                                                "checkpoint.keep=0",
                                                "log.every=3",
                                                "eval.every=6",
                                                "data.val.limit=2",
                                                "eval.samples=false",
                                                "sample.count=2",
                                                "sample.every=6",
                                                "train.loss_scale=256",
                                                swap_at(3)};
  for (const std::string precision : {"fp32", "bf16", "fp16"}) {
    SCOPED_TRACE(precision);
    const Words overrides = common + Words{"train.precision=" + precision};
    const Outcome whole = train_on_gpu(config, precision, overrides);
    ASSERT_TRUE(succeeds(whole));
    EXPECT_THAT(whole.out, AllOf(HasSubstr("cuda:0"), HasSubstr("from step 3: ")));
    EXPECT_THAT(read_file(folder(precision).log(0)), Not(HasSubstr("channels-last fails")));
    EXPECT_EQ(series(precision, "val/loss").size(), 2);
    EXPECT_FALSE(list_folder(folder(precision).path / "samples").empty());

    copy_up_to(4, precision, precision + "-cut");
    ASSERT_TRUE(succeeds(train_on_gpu(config, precision + "-cut", overrides + Words{"--resume", "auto"})));
    expect_same_results(precision + "-cut", precision);
  }
  EXPECT_NE(newest_hash("bf16"), newest_hash("fp32"));
}

TEST_P(ResidentStep, GivesTheResultsOfTheCpu) {
  const Words overrides =
      with_all_state() + Words{"train.steps=8",  "log.every=4",        "eval.every=8",
                               "sample.every=0", "eval.samples=false", "train.kernels=none"};
  ASSERT_TRUE(succeeds(train(config, "cpu", overrides)));
  ASSERT_TRUE(succeeds(train_on_gpu(config, "gpu", overrides)));
  expect_same_results("gpu", "cpu");
}

TEST_P(ResidentStep, NeverWaitsForTheDevice) {
  // Both runs end within the first epoch, whose end would be logged.
  const Words state = with_all_state() + Words{"train.batch_size=4"};
  for (const Words& more :
       {Words(), Words{"train.precision=fp16", "train.micro_batch_size=3"}, Words{"train.graph=on"}}) {
    SCOPED_TRACE(join(more));
    const auto waits = [&](int64_t steps) {
      fs::remove_all(here / "run");
      EXPECT_TRUE(succeeds(train_on_gpu(config, "run", state + more + silent_steps(steps))));
      return counts().at("total").waits;
    };
    EXPECT_EQ(waits(14), waits(9));
  }
}

INSTANTIATE_TEST_SUITE_P(Families, OnGpu, ::testing::ValuesIn(family_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Examples, OnGpu, ::testing::ValuesIn(example_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Architectures, OnGpu, ::testing::ValuesIn(architecture_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Tasks, OnGpu, ::testing::ValuesIn(task_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Families, ResidentStep, ::testing::ValuesIn(family_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Architectures, ResidentStep, ::testing::ValuesIn(architecture_cases()), case_name);

}  // namespace
}  // namespace graft::core
