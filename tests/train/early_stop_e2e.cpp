// train.early_stop, and going back to a step by its number.
#include "support/process.h"

namespace graft::core {
namespace {

class EarlyStop : public Workspace {
 protected:
  /// Each step is validated, and val/loss/script is its entry of `scores`, counted from step 0.
  Outcome scripted(const std::string& name, const std::string& scores, const Words& more) const {
    return train("classifier", name,
                 Words{"eval.every=1", "log.tensorboard=false", "train.early_stop.metric=val/loss/script",
                       "losses.script={use: scripted, slot: class, scores: [" + scores + "]}"} +
                     more);
  }
  std::vector<int64_t> steps(const std::string& name) const { return folder(name).checkpoints().steps(); }
  int64_t best(const std::string& name) const {
    return Checkpoint(folder(name).checkpoints().best_link()).step();
  }
};

TEST_F(EarlyStop, FinishesTheRunAndKeepsTheBest) {
  const Outcome outcome =
      scripted("run", "0, 5, 6, 4, 4, -1, 7, 1",
               {"train.early_stop.patience=3", "checkpoint.keep=1", "log.every=100", "sample.every=100"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(steps("run"), ElementsAre(3, 6));
  EXPECT_EQ(best("run"), 3);
  EXPECT_THAT(outcome.out, HasSubstr("the best checkpoint is run/checkpoints/best: step 3"));
  const Json status = read_json_object(folder("run").status());
  EXPECT_EQ(status.at("state"), "finished");
  EXPECT_EQ(status.at("reason"),
            "stopped early, because val/loss/script has not improved in 3 validations since step 3");
  // Like any last step, it is logged and sampled.
  EXPECT_EQ(series("run", "loss/class").size(), 1);
  EXPECT_TRUE(fs::exists(folder("run").samples() / "note-step-00000006.txt"));

  ASSERT_TRUE(succeeds(graft({"train", "run", "--resume", "auto"})));
  EXPECT_THAT(steps("run"), ElementsAre(3, 6));
  ASSERT_TRUE(succeeds(graft({"train", "run", "--resume", "auto", "train.early_stop.patience=4"})));
  EXPECT_THAT(steps("run"), ElementsAre(7, 11));

  const Outcome unranked =
      graft({"train", "run", "--resume", "latest", "train.early_stop=null", "train.steps=12"});
  ASSERT_TRUE(succeeds(unranked));
  EXPECT_THAT(unranked.out, HasSubstr("checkpoints/best stays at step 7"));
  ASSERT_TRUE(succeeds(graft({"train", "run", "--resume", "latest", "train.steps=13"})));
  EXPECT_EQ(best("run"), 7);
  EXPECT_THAT(graft({"runs", "run"}).out, HasSubstr("val/loss "));
}

TEST_F(EarlyStop, TakesADirectionAndALeastChangeOnAllRanks) {
  ASSERT_TRUE(succeeds(scripted("run", "9, 1, 2, 2.25, 2.5, 8",
                                {"train.early_stop={patience: 2, min_delta: 0.5, mode: max}", "--nproc", "2",
                                 "checkpoint={every: 1, keep: 1}", "average.last=3"})));
  EXPECT_EQ(steps("run").back(), 4);
  EXPECT_EQ(best("run"), 4);
  EXPECT_EQ(read_json_object(here / "run/average.json").at("steps"), Json({2, 3, 4}));
}

TEST_F(EarlyStop, AsksTheModelWhichWayIsBetter) {
  ASSERT_TRUE(succeeds(
      train("classifier", "run",
            {"eval.every=1", "train.steps=200", "train.early_stop={metric: val/top1, patience: 4}"})));
  const std::vector<double> top1 = series("run", "val/top1");
  const auto highest = std::max_element(top1.begin() + 1, top1.end());
  ASSERT_NE(*highest, top1[1]);
  EXPECT_EQ(best("run"), highest - top1.begin());
  EXPECT_EQ(steps("run").back(), best("run") + 4);
}

TEST_F(EarlyStop, CountsAcrossResumesAsWithoutThem) {
  const std::string scores = "0, 0, 5, 0, 6, 1, 6, 0, 6, 0, 1";
  const Words common{"train.early_stop.patience=3", "eval.every=2", "checkpoint={every: 2, keep: 0}"};
  ASSERT_TRUE(succeeds(scripted("whole", scores, common)));
  ASSERT_EQ(steps("whole").back(), 8);
  // The validation at the end of the shorter run is not one that the longer would have had.
  ASSERT_TRUE(succeeds(scripted("run", scores, common + Words{"train.steps=5"})));
  ASSERT_TRUE(succeeds(graft({"train", "run", "--resume", "latest", "train.steps=20"})));
  EXPECT_EQ(steps("run").back(), 8);
  EXPECT_EQ(newest_hash("run"), newest_hash("whole"));

  ASSERT_TRUE(succeeds(graft({"train", "whole", "--resume", "4", "data.val.seed=2"})));
  EXPECT_EQ(steps("whole").back(), 16) << "other data begins a new count, whose best is step 10";
}

TEST_F(EarlyStop, RefusesAMetricThatItCannotWatch) {
  EXPECT_TRUE(fails(train("classifier", "a", {"train.early_stop.metric=loss"}), 2, "begin with val/"));
  EXPECT_TRUE(fails(train("classifier", "a", {"train.early_stop.patience=2"}), 2, "eval.every above 0"));
  EXPECT_FALSE(fs::exists(here / "a"));
  EXPECT_TRUE(fails(train("classifier", "a", {"eval.every=2", "train.early_stop.metric=val/top"}), 2,
                    "Did you mean 'val/top1'?"));
  EXPECT_EQ(read_json_object(folder("a").status()).at("step"), 0);
}

using ResumeAtStep = Workspace;

TEST_F(ResumeAtStep, GoesBackAndSetsTheLaterOnesAside) {
  ASSERT_TRUE(succeeds(train("classifier", "run", {"train.steps=6", "checkpoint={every: 2, keep: 0}"})));
  const std::string whole = newest_hash("run");
  EXPECT_TRUE(fails(graft({"train", "run", "--resume", "3"}), 2, "it has those of the steps 2, 4, 6"));
  ASSERT_TRUE(succeeds(graft({"train", "run", "--resume", "2"})));
  EXPECT_EQ(newest_hash("run"), whole);
  EXPECT_EQ(series("run", "loss/class").size(), 6);
  std::vector<fs::path> aside = list_folder(here / "run");
  std::erase_if(aside, [](const fs::path& path) { return !matches("superseded-*", path.filename()); });
  ASSERT_EQ(aside.size(), 1);
  EXPECT_THAT(RunFolder{aside[0]}.checkpoints().steps(), ElementsAre(4, 6));

  // A checkpoint whose folder is called by a number is still a path.
  fs::copy(folder("run").checkpoints().path_of(4), here / "2");
  const Outcome outcome = graft({"train", "run", "--resume", "2", "--run-dir", "branch"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("after step 4"));
}

}  // namespace
}  // namespace graft::core
