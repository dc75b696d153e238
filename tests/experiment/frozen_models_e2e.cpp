// Models that plugins open: a checkpoint keeps them, so it stands alone.
#include "support/process.h"

namespace graft::core {
namespace {

class Opened : public Workspace {
 protected:
  Outcome study(const std::string& teacher, const std::string& name, const Words& more = {}) const {
    return train("classifier", name,
                 Words{"model={plugin: student, teacher: " + teacher + '}', "eval.every=20"} + more);
  }
};

TEST_F(Opened, AResumeIsExactWhateverBecomesOfTheOtherRun) {
  ASSERT_TRUE(succeeds(train("classifier", "teacher", {"optim.model.ema.decay=0.5"})));
  const Outcome whole = study("teacher", "whole");
  ASSERT_TRUE(succeeds(whole));
  EXPECT_THAT(whole.out, HasSubstr("teacher, as it was after step 20"));
  EXPECT_TRUE(identical(read_safetensors(newest("whole", "opened.safetensors")).at("0/model.head.weight"),
                        read_safetensors(newest("teacher", ema_file)).at("model.head.weight")));
  const auto go_on = [&](int steps) {
    return study("teacher", "run", {str("train.steps=", steps), "--resume", "auto"});
  };
  ASSERT_TRUE(succeeds(go_on(5)));

  ASSERT_TRUE(
      succeeds(graft({"train", "teacher", "--resume", "latest", "train.steps=30", "checkpoint.keep=1"})));
  ASSERT_TRUE(succeeds(go_on(10)));
  fs::rename(here / "teacher", here / "moved");
  const Outcome last = go_on(20);
  ASSERT_TRUE(succeeds(last));
  EXPECT_EQ(last.err, "");
  EXPECT_EQ(newest_hash("run"), newest_hash("whole"));

  // Another path is a wish for another model.
  EXPECT_THAT(study("moved", "run", {"train.steps=21", "--resume", "auto"}).err,
              HasSubstr("teacher after step 20, and goes on without those weights"));
  EXPECT_TRUE(fails(study("teacher", "fresh"), 2, "teacher does not exist"));
}

TEST_F(Opened, ACheckpointAlsoKeepsWhatTheOpenedModelOpens) {
  ASSERT_TRUE(succeeds(train("classifier", "first")));
  ASSERT_TRUE(succeeds(study("first", "second")));
  fs::remove_all(here / "first");
  ASSERT_TRUE(succeeds(study("second", "third")));
  fs::remove_all(here / "second");
  EXPECT_NEAR(Json::parse(graft({"eval", "third", "--json"}).out).at("val/loss"),
              series("third", "val/loss").back(), 1e-6);
}

TEST_F(Opened, ItNeedsNoLossOfTheOtherRunAndLeavesTheSeedAlone) {
  compile_late_loss("private/late.so", 1);
  ASSERT_TRUE(succeeds(train("classifier", "teacher", {"plugin_path=private", "losses.class.use=late"})));
  for (const std::string seed : {"1", "2"})
    ASSERT_TRUE(succeeds(study("teacher", seed, {"seed=" + seed, "train.steps=1", "optim.model.lr=0"})));
  EXPECT_NE(newest_hash("1"), newest_hash("2"));
}

}  // namespace
}  // namespace graft::core
