// train.detect_anomaly.
#include "support/process.h"

namespace graft::core {
namespace {

class DetectAnomaly : public Workspace {
 protected:
  Outcome detect(const std::string& name, const Words& more) const {
    return train("classifier", name, Words{"train.detect_anomaly=true", "train.steps=4"} + more);
  }
  static std::string attention(const std::string& fault) {
    return "losses.more={use: masked_attention, slot: class, fault: " + fault + "}";
  }
};

TEST_F(DetectAnomaly, NamesTheOperatorAndTheHookAndSaves) {
  EXPECT_TRUE(fails(detect("run", {"model.faulty_steps=[3]", attention("none")}), 1,
                    "in step 3, the loss term 'class' is not finite: aten::mul(float32[32, 10]) made "
                    "NaN in the hook 'forward' of the plugin 'classifier'"));
  ASSERT_TRUE(succeeds(train("classifier", "before", {"train.steps=2", attention("none")})));
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(3));
  EXPECT_EQ(newest_hash("run"), newest_hash("before"));
}

TEST_F(DetectAnomaly, FollowsTheBackwardPassToItsHookAndRank) {
  EXPECT_TRUE(fails(
      detect("run", {"model={fault: gradient, faulty_steps: [2], faulty_rank: 1}", "--nproc", "2",
                     "distributed.shard_optimizer=true"}),
      1,
      "on rank 1, aten::div(float32[16, 10], float32[16, 10]) made an infinite value in the backward pass "
      "(SqrtBackward0) of the hook 'forward' of the plugin 'classifier'"));
}

TEST_F(DetectAnomaly, BlamesAMaskOnlyForWhatComesOfIt) {
  const Outcome overflow = detect("overflow", {attention("overflow")});
  EXPECT_TRUE(
      fails(overflow, 1, "finite: aten::exp(float32[32, 32]) made an infinite value in the hook 'loss'"));
  const Outcome masked = detect("masked", {attention("masks_all")});
  EXPECT_TRUE(fails(masked, 1, "finite: aten::_softmax(float32[32, 32]) made NaN in the hook 'loss'"));
  EXPECT_THAT(masked.err, HasSubstr("after aten::masked_fill"));
}

TEST_F(DetectAnomaly, FindsAWeightThatAnUpdateHasSpoiled) {
  EXPECT_TRUE(fails(
      detect("run", {"model.drift=3e38", "optim.model={use: sgd, lr: 1e38}", "losses.class.weight=1e6"}), 1,
      "is not finite after its update: aten::"));
}

TEST_F(DetectAnomaly, LeavesAHealthyRunAsItIsWhileTheLossScaleSettles) {
  const Words fp16{attention("none"), "train.precision=fp16", "train.loss_scale=4194304", "train.steps=12",
                   "optim.model.ema.decay=0.9"};
  ASSERT_TRUE(succeeds(detect("watched", fp16)));
  ASSERT_TRUE(succeeds(train("classifier", "plain", fp16)));
  const std::vector<double> skipped = series("watched", "skipped/step");
  ASSERT_FALSE(skipped.empty());
  EXPECT_LT(skipped.back(), 12);
  expect_same_results("watched", "plain");
}

}  // namespace
}  // namespace graft::core
