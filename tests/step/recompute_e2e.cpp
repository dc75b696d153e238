// `train.recompute`: regions run again in the backward pass, and nothing else changes.
#include "gpu/simulated.h"

namespace graft::core {
namespace {

Words blocks_model(const Words& more = {}) {
  return Words{"model.plugin=blocks", "train.steps=4", "optim.model.ema.decay=0.9"} + more;
}

class Recompute : public Workspace {};

TEST_F(Recompute, KeepsDropoutMasksAndCountsBatchStatisticsOnce) {
  for (const Words& more : {Words(), Words{"train.precision=bf16"}, Words{"train.micro_batch_size=5"},
                            Words{"--nproc", "2", "train.sync_batch_norm=true"}}) {
    SCOPED_TRACE(join(more));
    for (const std::string on : {"true", "false"}) {
      fs::remove_all(here / on);
      ASSERT_TRUE(succeeds(train("classifier", on, blocks_model(more + Words{"train.recompute=" + on}))));
    }
    expect_same_results("true", "false");
  }
}

TEST_F(Recompute, ARegionThatCannotRunAgainStopsTheRun) {
  const auto with_fault = [&](const std::string& fault) {
    return train("classifier", fault, blocks_model({"train.recompute=true", "model.fault=" + fault})).err;
  };
  EXPECT_THAT(with_fault("other_work"), HasSubstr("a region has done other work"));
  EXPECT_THAT(with_fault("input"), HasSubstr("changed in place"));
}

TEST_F(Recompute, SaysSoIfTheModelHasNoRegions) {
  const Outcome outcome = train("classifier", "run", {"train.recompute=true", "train.steps=3"});
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("marks no blocks"));
}

class Recomputed : public ModelCaseTest {};

TEST_P(Recomputed, LearnsTheSame) {
  Words common = with_all_state();
  if (GetParam().name == "vqgan") common.emplace_back("model.autoencoder.num_res_blocks=1");
  for (const std::string on : {"true", "false"}) {
    const Outcome outcome = train(config, on,
                                  common + Words{"train.recompute=" + on, "train.steps=3", "train.threads=1",
                                                 "data.val=null", "sample.every=0", "sample.count=1"});
    ASSERT_TRUE(succeeds(outcome));
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("marks no blocks")));
  }
  expect_same_results("true", "false");
}

std::vector<ModelCase> cases_with_regions() {
  std::vector<ModelCase> cases = family_cases();
  std::erase_if(cases, [](const ModelCase& each) { return each.name == "dcgan"; });
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Families, Recomputed, ::testing::ValuesIn(cases_with_regions()), case_name);
INSTANTIATE_TEST_SUITE_P(Architectures, Recomputed, ::testing::ValuesIn(architecture_cases()), case_name);

class RecomputeOnGpu : public Simulated<Workspace> {};

TEST_F(RecomputeOnGpu, AReplayedStepKeepsItsDropoutMasks) {
  const Words common = blocks_model({"train.steps=9"});
  ASSERT_TRUE(succeeds(train_on_gpu("classifier", "plain", common + Words{"train.graph=off"})));
  for (const std::string graph : {"off", "on"}) {
    ASSERT_TRUE(succeeds(
        train_on_gpu("classifier", graph, common + Words{"train.recompute=true", "train.graph=" + graph})));
    expect_same_results(graph, "plain");
  }
}

}  // namespace
}  // namespace graft::core
