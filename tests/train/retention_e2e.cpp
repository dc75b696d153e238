// No resume, change or failure costs a checkpoint or a step.
#include "support/process.h"

namespace graft::core {
namespace {

class Kept : public Workspace {
 protected:
  Outcome go_on(const Words& more) const { return graft(Words{"train", "run", "--resume", "latest"} + more); }
  std::vector<int64_t> steps(const std::string& name = "run") const {
    return folder(name).checkpoints().steps();
  }
  int64_t best() const { return Checkpoint(folder("run").checkpoints().best_link()).step(); }
};

TEST_F(Kept, ALowerKeepAppliesOnlyToLaterCheckpoints) {
  ASSERT_TRUE(succeeds(train("classifier", "run", {"train.steps=3", "checkpoint={every: 1, keep: 0}"})));
  ASSERT_TRUE(succeeds(go_on({"checkpoint.keep=1", "train.steps=6"})));
  ASSERT_TRUE(succeeds(go_on({"train.steps=8"})));
  EXPECT_THAT(steps(), ElementsAre(1, 2, 3, 8));

  ASSERT_TRUE(succeeds(train("classifier", "live",
                             {"train.steps=8", "checkpoint={every: 1, keep: 0}",
                              "changes=[{step: 3, set: {checkpoint.keep: 1}}]"})));
  EXPECT_THAT(steps("live"), ElementsAre(1, 2, 8));
}

TEST_F(Kept, StepsThatWerePinnedStayWhenTheListChanges) {
  ASSERT_TRUE(
      succeeds(train("classifier", "run", {"train.steps=4", "checkpoint={keep: 1, keep_steps: [2, 4]}"})));
  ASSERT_TRUE(succeeds(go_on({"checkpoint.keep_steps=[5]", "train.steps=7"})));
  EXPECT_THAT(steps(), ElementsAre(2, 4, 5, 7));
}

TEST_F(Kept, TheBestStaysWhenScoresNoLongerCompare) {
  for (const char* change : {"losses.class.weight=0.01", "data.val.seed=2", "checkpoint.best=val/top1"}) {
    fs::remove_all(here / "run");
    ASSERT_TRUE(succeeds(train("classifier", "run",
                               {"train.steps=4", "eval.every=2", "checkpoint={keep: 1, best: val/loss}"})));
    const int64_t before = best();
    ASSERT_TRUE(succeeds(go_on({change, "train.steps=6"})));
    EXPECT_EQ(best(), 6) << change;
    EXPECT_THAT(steps(), ElementsAre(before, 6)) << change;
  }
}

TEST_F(Kept, AFailedWriteOfALogSavesFirst) {
  const Words limited = Words{"sh", "-c", "ulimit -f 200 && exec \"$@\"", "sh"} +
                        train_command("classifier", "run", {"train.steps=1e9", "log.histograms=1"});
  ASSERT_TRUE(fails(run(limited), 1, "File too large"));
  ASSERT_EQ(steps().size(), 1);
  const std::string length = str("train.steps=", steps().back() + 2);
  ASSERT_TRUE(succeeds(go_on({length})));
  ASSERT_TRUE(succeeds(train("classifier", "whole", {length})));
  EXPECT_EQ(newest_hash("run"), newest_hash("whole"));
  EXPECT_EQ(series("run", "loss/class"), series("whole", "loss/class"));
}

TEST_F(Kept, AnErrorInsideAStepSavesTheStepBefore) {
  for (const std::string ranks : {"1", "2"}) {
    const Words common{"--nproc", ranks,
                       "losses.more={use: faulty, slot: class, fault: last_rank, start: 4}"};
    EXPECT_EQ(train("classifier", ranks, common).status, 1);
    ASSERT_THAT(steps(ranks), ElementsAre(3));
    ASSERT_TRUE(succeeds(train("classifier", "short" + ranks, common + Words{"train.steps=3"})));
    EXPECT_EQ(newest_hash(ranks), newest_hash("short" + ranks));
  }
}

TEST_F(Kept, AnErrorAfterTheOptimizerStepSaysThatTheWeightsHaveMoved) {
  const fs::path config = here.write("broken.yaml", R"(
model: {plugin: broken_model, fault: after_update}
data: {train: {source: synthetic, size: 4}}
train: {steps: 5, batch_size: 4}
)");
  const Outcome outcome = train(config, "run");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("some updates of step 3 were already made"));
  EXPECT_THAT(steps(), ElementsAre(2));
}

TEST_F(Kept, RanksStopTogetherInAStepWithoutAnUpdate) {
  ASSERT_TRUE(succeeds(
      train("duel", "run",
            {"--nproc", "2", "model={critic_every: 4, generator_every: 4}", "train.max_time=0.001s"})));
  EXPECT_THAT(steps(), ElementsAre(1));
}

TEST_F(Kept, ARunWhoseFolderIsRenamedSavesThereAndStops) {
  Process job(here.path(), train_command("classifier", "old", {"train.steps=1e9"}));
  ASSERT_TRUE(job.prints("step 3/"));
  fs::rename(here / "old", here / "run");
  EXPECT_TRUE(fails(job.wait(), 1, "was moved or removed"));
  EXPECT_FALSE(fs::exists(here / "old"));
  EXPECT_THAT(steps(), ElementsAre(read_json_object(folder("run").status()).at("step").get<int64_t>()));
}

}  // namespace
}  // namespace graft::core
