// Transform plugins in a run.
#include "support/process.h"

namespace graft::core {
namespace {

class Transforms : public Workspace {
 protected:
  Outcome train_with(const std::string& list, const std::string& name, const Words& more = {}) const {
    return train("classifier", name,
                 Words{"data.train.transforms=" + list, "train.steps=6", "optim.model.ema.decay=0.9"} + more);
  }
};

TEST_F(Transforms, GiveTheSameRunForAnyWorkersRanksAndResume) {
  const std::string list = "[jitter, blend]";
  const Words saving{"checkpoint.every=3"};
  ASSERT_TRUE(succeeds(train_with(list, "run", saving)));
  ASSERT_TRUE(succeeds(train_with(list, "workers", saving + Words{"data.workers=3"})));
  expect_same_results("workers", "run");
  copy_up_to(3, "run", "cut");
  ASSERT_TRUE(succeeds(train_with(list, "cut", saving + Words{"--resume", "auto"})));
  expect_same_results("cut", "run");
  ASSERT_TRUE(succeeds(train_with(list, "split", {"--nproc", "3", "train.micro_batch_size=4"})));
  EXPECT_LT(distance("split", "run"), 1e-5);
  for (const std::string part : {"jitter", "blend"}) {
    ASSERT_TRUE(succeeds(train_with('[' + part + ']', part)));
    EXPECT_GT(distance(part, "run"), 1e-3);
  }
}

TEST_F(Transforms, ValidationGetsThePreprocessingButNoAugmentation) {
  const Words still{"optim.model.lr=0", "eval.every=6"};
  ASSERT_TRUE(succeeds(train_with("[halve, jitter, blend]", "all", still)));
  ASSERT_TRUE(succeeds(train_with("[halve]", "halved", still)));
  ASSERT_TRUE(succeeds(train_with("[halve]", "own", still + Words{"data.val.transforms=[halve, jitter]"})));
  EXPECT_EQ(series("all", "val/loss"), series("halved", "val/loss"));
  EXPECT_NE(series("own", "val/loss"), series("halved", "val/loss"));
  EXPECT_THAT(read_safetensors(newest("all")).at("model.hidden.weight").shape(), ElementsAre(16, 3 * 4 * 4));

  const fs::path photo = source_dir() / "tests/inputs/images/rgb.jpg";
  EXPECT_TRUE(succeeds(graft({"sample", "all", "--input", photo, "--out", "out"})));
  EXPECT_TRUE(succeeds(graft({"eval", "all"})));
}

TEST_F(Transforms, StepsAreRankedAnewOnlyIfThePreprocessingChanges) {
  const Words ranked{"eval.every=2", "checkpoint.every=2", "checkpoint.best=val/loss"};
  const auto ranks_anew = [&](const std::string& name, const Words& more) {
    const Outcome outcome = train_with("[halve, jitter]", name, ranked + more);
    EXPECT_TRUE(succeeds(outcome));
    return outcome.out.find("ranked by val/loss anew") != std::string::npos;
  };
  EXPECT_FALSE(ranks_anew("a", {"changes=[{step: 5, set: {data.train.transforms.1.amount: 3}}]"}));
  EXPECT_TRUE(ranks_anew("b", {"changes=[{step: 5, set: {data.train.transforms.0.first: 1}}]"}));
  EXPECT_FALSE(ranks_anew("c", {}));
  EXPECT_FALSE(ranks_anew("c", {"--resume", "auto", "train.steps=8", "data.train.transforms.1.amount=3"}));
  EXPECT_TRUE(ranks_anew("c", {"--resume", "auto", "train.steps=10", "data.train.transforms.0.first=1"}));
}

TEST_F(Transforms, MistakesAreNamed) {
  EXPECT_TRUE(fails(train_with("[jiter]", "a"), 2, "no plugin provides the transform 'jiter'"));
  EXPECT_TRUE(fails(train_with("[{use: jitter, amont: 1}]", "a"), 2, "data.train.transforms.0.amount"));
  EXPECT_TRUE(fails(train_with("[blend, jitter]", "a"), 2, "must come before 'blend'"));
  EXPECT_TRUE(fails(train_with("[jitter]", "a", {"data.train.transforms.4.amount=1"}), 2,
                    "4 is neither one of them nor the next"));
  EXPECT_THAT(train_with("[halve]", "c", {"data.val.transforms=[]"}).err,
              HasSubstr("data.val has shape.image [3,8,8]"));
  EXPECT_THAT(train_with("[{use: jitter, fault: type}]", "b").err, HasSubstr("'image' must stay uint8"));
}

}  // namespace
}  // namespace graft::core
