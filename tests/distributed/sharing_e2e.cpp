// What ranks share beyond gradients: batch statistics, features and the optimizer's state.
#include "support/process.h"

namespace graft::core {
namespace {

class Sharing : public Workspace {
 protected:
  static Words on_ranks(int count) { return {"--nproc", str(count)}; }
};

TEST_F(Sharing, DcganWithSharedStatisticsLearnsOnTwoRanksWhatItDoesOnOne) {
  // Runs drift apart once a rounding tips a ReLU. With so few activations, that is rare.
  const Words small{"train.steps=3", "train.threads=1", "train.batch_size=4", "data.train.size=16",
                    "data.val=null"};
  for (const std::string seed : {"1", "2", "3"}) {
    const Words common = small + Words{"seed=" + seed};
    const Words shared{"train.sync_batch_norm=true"};
    ASSERT_TRUE(succeeds(train(smoke_config(), "one" + seed, common)));
    ASSERT_TRUE(succeeds(train(smoke_config(), "two" + seed, common + shared + on_ranks(2))));
    EXPECT_LT(distance("two" + seed, "one" + seed), 1e-5) << seed;
  }
  ASSERT_TRUE(succeeds(train(smoke_config(), "apart", small + Words{"seed=1"} + on_ranks(2))));
  EXPECT_GT(distance("apart", "one1"), 1e-2);
}

TEST_F(Sharing, StatisticsAreWeighedByEachRanksShare) {
  const Words common{"model={plugin: blocks, dropout: 0}", "train.steps=5", "train.batch_size=7"};
  ASSERT_TRUE(succeeds(train("classifier", "one", common)));
  ASSERT_TRUE(
      succeeds(train("classifier", "three", common + Words{"train.sync_batch_norm=true"} + on_ranks(3))));
  EXPECT_LT(distance("three", "one"), 1e-5);
}

TEST_F(Sharing, AnExportedModelSharesItsStatisticsToo) {
  const fs::path archive = source_dir() / "tests/exported/inputs/resnet.pt2";
  const Words common{str("model={plugin: exported, path: ", archive, '}'),
                     "data.train.size=16",
                     "data.val=null",
                     "train.steps=2",
                     "train.batch_size=16",
                     "optim.model={use: sgd, lr: 1e-3, eps: null}"};
  ASSERT_TRUE(succeeds(train("classifier", "one", common)));
  ASSERT_TRUE(
      succeeds(train("classifier", "two", common + Words{"train.sync_batch_norm=true"} + on_ranks(2))));
  ASSERT_TRUE(succeeds(train("classifier", "apart", common + on_ranks(2))));
  EXPECT_LT(distance("two", "one"), 1e-4);
  EXPECT_GT(distance("apart", "one"), 1e-2);
}

TEST_F(Sharing, InstanceNormsStayApartThoughTheyAreDecomposedIntoBatchNorms) {
  const auto model = [](const char* file) {
    return Words{str("model={plugin: exported, path: ", source_dir() / "tests/exported/inputs" / file, '}'),
                 "data.val=null", "sample.count=4", "train.steps=3", "train.batch_size=5"};
  };
  ASSERT_TRUE(succeeds(train("classifier", "one", model("norms.pt2"))));
  ASSERT_TRUE(
      succeeds(train("classifier", "two",
                     model("norms-decomposed.pt2") + Words{"train.sync_batch_norm=true"} + on_ranks(2))));
  ASSERT_TRUE(succeeds(train("classifier", "alone", model("norms-decomposed.pt2"))));
  EXPECT_LT(distance("alone", "one"), 1e-5);
  Arrays expected = read_safetensors(newest("one"));
  // Like other buffers, an instance norm's running statistics are those of rank 0.
  ASSERT_EQ(
      std::erase_if(expected, [](const auto& entry) { return entry.first.starts_with("model.4.running"); }),
      2);
  EXPECT_LT(largest_error(read_safetensors(newest("two")), expected), 1e-5);
}

TEST_F(Sharing, GradientsFlowThroughGathersAndSums) {
  const Words common{"model.plugin=crowd", "train.steps=6", "train.batch_size=7"};
  ASSERT_TRUE(succeeds(train("classifier", "1", common)));
  for (const int count : {2, 3}) {
    ASSERT_TRUE(succeeds(train("classifier", str(count), common + on_ranks(count))));
    EXPECT_LT(distance(str(count), "1"), 1e-5);
  }
}

TEST_F(Sharing, TheTeacherIsTheMovingAverage) {
  ASSERT_TRUE(succeeds(train("classifier", "run", {"model.plugin=crowd", "train.steps=6"})));
  const std::vector<double> student = series("run", "train/student_bias");
  const std::vector<double> teacher = series("run", "train/teacher_bias");
  ASSERT_EQ(teacher.size(), 6);
  for (size_t i = 1; i < teacher.size(); ++i) {
    EXPECT_NEAR(teacher[i], (teacher[i - 1] + student[i]) / 2, 1e-7);
    EXPECT_GT(std::abs(teacher[i] - student[i]), 1e-4);
  }
  EXPECT_THAT(train("classifier", "none", {"model.plugin=crowd", "optim.model.ema.decay=0"}).err,
              HasSubstr("optim.model.ema"));
}

TEST_F(Sharing, EachRankKeepsHalfOfTheOptimizerAndTheCheckpointAllOfIt) {
  const std::string config = smoke_config("mae");
  const Words common{"train.steps=6",        "train.threads=1",
                     "checkpoint.every=3",   "checkpoint.keep=0",
                     "log.every=1",          "data.val=null",
                     "sample.every=0",       "optim.model.clip_norm=0.1",
                     "optim.model.eps=1e-3", "optim.model.ema.decay=0.9"};
  const Words sharded = common + Words{"distributed.shard_optimizer=true"};
  ASSERT_TRUE(succeeds(train(config, "whole", common + on_ranks(2))));
  ASSERT_TRUE(succeeds(train(config, "halves", sharded + on_ranks(2))));
  expect_same_results("halves", "whole");
  const char* size = "perf/optimizer_state_mb";
  EXPECT_NEAR(series("halves", size).back() / series("whole", size).back(), 0.5, 0.02);

  for (const int count : {1, 2, 3}) {
    const std::string name = str("on", count);
    copy_up_to(3, "halves", name);
    ASSERT_TRUE(succeeds(train(config, name, sharded + on_ranks(count) + Words{"--resume", "auto"})));
    EXPECT_LT(distance(name, "whole"), 1e-5);
    EXPECT_LT(largest_error(read_safetensors(newest(name, optimizer_file)),
                            read_safetensors(newest("whole", optimizer_file))),
              1e-4);
  }
  expect_same_results("on2", "halves");
}

TEST_F(Sharing, ShardsSkipAStepTogether) {
  const Words common = on_ranks(2) + Words{"train.steps=6", "model.fault=gradient", "model.faulty_steps=[3]",
                                           "model.faulty_rank=1", "optim.model.ema.decay=0.5"};
  ASSERT_TRUE(succeeds(train("classifier", "whole", common)));
  ASSERT_TRUE(succeeds(train("classifier", "halves", common + Words{"distributed.shard_optimizer=true"})));
  EXPECT_LT(distance("halves", "whole"), 1e-6);
  EXPECT_EQ(newest_hash("halves", optimizer_file), newest_hash("whole", optimizer_file));
}

}  // namespace
}  // namespace graft::core
