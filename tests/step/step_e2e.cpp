// What a step computes: accumulation, stages, loss scaling, skipped updates and averaging.
#include <cmath>

#include "support/process.h"

namespace graft::core {
namespace {

class Step : public Workspace {
 protected:
  void expect_any_split_to_agree(const std::string& config, const Words& overrides = {}) const {
    ASSERT_TRUE(succeeds(train(config, "32", overrides)));
    for (const char* size : {"8", "20"}) {
      ASSERT_TRUE(succeeds(train(config, size, overrides + Words{str("train.micro_batch_size=", size)})));
      std::cout << "micro-batches of " << size << ": " << distance(size, "32") << '\n';
      EXPECT_LT(distance(size, "32"), 1e-5) << size;
    }
  }

  float scalar(const std::string& run_name, const std::string& name, const char* file = model_file) const {
    return read_safetensors(newest(run_name, file)).at(name).as<float>()[0];
  }
};

TEST_F(Step, MicroBatchesAddUpToTheBatch) {
  expect_any_split_to_agree("classifier", {"optim.model.clip_norm=0.5"});
}

TEST_F(Step, MicroBatchesAddUpAcrossTwoStages) {
  expect_any_split_to_agree("duel");
  EXPECT_EQ(scalar("8", "generator.passes"), 5);  // Recomputing did not count.
}

TEST_F(Step, MicroBatchesAddUpWithTwoPhasesInAStage) {
  expect_any_split_to_agree("duel", {"model.two_stages=false"});
}

TEST_F(Step, MicroBatchesAddUpByTokens) { expect_any_split_to_agree("bigram"); }

TEST_F(Step, StagesRepeatOnFreshBatchesOrRunEveryKthStep) {
  expect_any_split_to_agree("duel", {"model.critic_updates=3", "model.generator_every=2"});
  EXPECT_EQ(scalar("32", "critic.head.bias.step", optimizer_file), 15);
  EXPECT_EQ(scalar("32", "generator.gain.step", optimizer_file), 2);
  EXPECT_EQ(scalar("32", "losses.penalty.calls"), 15);
  EXPECT_EQ(Json(Checkpoint(newest("32").parent_path()).state().position),
            Json({{"epoch", 3}, {"offset", 96}}));
}

TEST_F(Step, TermsStartLateOrGoAway) {
  ASSERT_TRUE(succeeds(train("duel", "late", {"losses.penalty.start=4"})));
  EXPECT_EQ(series("late", "loss/penalty").size(), 2);
  ASSERT_TRUE(succeeds(train("duel", "idle", {"losses.penalty.weight=0"})));
  ASSERT_TRUE(succeeds(train("duel", "gone", {"losses.penalty=null"})));
  EXPECT_EQ(newest_hash("idle"), newest_hash("gone"));
  EXPECT_TRUE(fails(train("duel", "bad", {"losses.critic.use=l1"}), 2,
                    "fits slots of kind pair, but the slot 'critic' is of kind critic"));
}

TEST_F(Step, AnUnusedParameterIsLeftAlone) {
  ASSERT_TRUE(succeeds(train("classifier", "run", {"optim.model.weight_decay=1"})));
  EXPECT_EQ(scalar("run", "model.unused"), 1);
  EXPECT_FALSE(read_safetensors(newest("run", optimizer_file)).contains("model.unused.step"));
}

TEST_F(Step, LossScalingLeavesEveryGradientAsInFp32) {
  // With SGD, a scale that was not taken out again would show: also in the plugins' own grad calls.
  const Words sgd{"optim.generator.use=sgd", "optim.critic.use=sgd", "losses.generator.normalised=true"};
  ASSERT_TRUE(succeeds(train("duel", "fp32", sgd)));
  ASSERT_TRUE(succeeds(
      train("duel", "fp16",
            sgd + Words{"train.precision=fp16", "train.loss_scale=256", "train.loss_scale_growth=2"})));
  EXPECT_LT(distance("fp16", "fp32"), 5e-3);
  EXPECT_THAT(series("fp16", "loss_scale/second"), ElementsAre(256, 512, 512, 1024, 1024));
}

TEST_F(Step, AnOverflowLowersTheScaleUntilItFits) {
  const Outcome outcome =
      train("duel", "run", {"train.precision=fp16", "train.loss_scale=1048576", "train.steps=20"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.err, Not(HasSubstr("not finite")));
  const double skipped = series("run", "skipped/first").back();
  EXPECT_EQ(series("run", "loss_scale/first").back(), std::exp2(20 - skipped));
  EXPECT_EQ(scalar("run", "critic.head.bias.step", optimizer_file), 20 - skipped);
}

TEST_F(Step, WhatIsNotFiniteChangesNothing) {
  const Words ema{"optim.model.ema.decay=0.5"};
  ASSERT_TRUE(succeeds(train("classifier", "before", ema + Words{"train.steps=2"})));
  for (const char* fault : {"loss", "gradient", "buffer"}) {
    const Outcome outcome =
        train("classifier", fault,
              ema + Words{"train.steps=3", "model.faulty_steps=[3]", str("model.fault=", fault)});
    ASSERT_TRUE(succeeds(outcome));
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("step 3: skipped"), HasSubstr(fault)));
    for (const char* file : {model_file, optimizer_file, ema_file})
      EXPECT_EQ(newest_hash(fault, file), newest_hash("before", file)) << fault;
    EXPECT_THAT(series(fault, "step"), ElementsAre(1, 2, 3));
  }
}

TEST_F(Step, AStreakOfSkipsEndsTheRunAndNamesTheTerm) {
  EXPECT_TRUE(fails(train("classifier", "run", {"model.faulty_steps=[2, 3, 5, 6, 7]", "train.max_skips=3"}),
                    1, "up to step 7, because the loss term 'class' is not finite"));
  EXPECT_EQ(scalar("run", "model.seen"), 64);
}

TEST_F(Step, SkipsAreWarnedOfOnceTheLossScaleCannotFallFurther) {
  const Outcome outcome = train("classifier", "run",
                                {"model.fault=gradient", "model.faulty_steps=[1, 2, 3, 4, 5]",
                                 "train.steps=6", "train.precision=fp16", "train.loss_scale=16"});
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("step 5: skipped an update"), Not(HasSubstr("step 4: skipped"))));
}

TEST_F(Step, ValidationCountsEachSampleOnce) {
  ASSERT_TRUE(succeeds(train("classifier", "run", {"eval.every=10"})));
  EXPECT_THAT(series("run", "val/count"), ElementsAre(37, 37, 37));
  EXPECT_GT(series("run", "val/top1").back(), series("run", "val/top1").front() + 0.3);
  EXPECT_TRUE(fs::exists(folder("run").validation() / "step-00000010/input.png"));
  EXPECT_NEAR(Json::parse(graft({"eval", "run", "eval.batch_size=5", "--json"}).out)["val/loss"],
              series("run", "val/loss").back(), 1e-5);
}

TEST_F(Step, TheRunEndsByAveraging) {
  const Outcome outcome =
      train("classifier", "run", {"eval.every=10", "checkpoint.keep=1", "average.steps=[3, 2 epochs, 20]"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("val/top1: last "));
  const Arrays averaged = read_safetensors(folder("run").average());
  double sum = 0;
  for (const int64_t step : {3, 8, 20}) {
    sum += read_safetensors(folder("run").checkpoints().path_of(step) / model_file)
               .at("model.head.weight")
               .as<float>()[7];
  }
  EXPECT_EQ(averaged.at("model.head.weight").as<float>()[7], static_cast<float>(sum / 3));
  EXPECT_EQ(averaged.at("model.updates").as<int64_t>()[0], 20);
  EXPECT_NEAR(
      Json::parse(graft({"eval", "run", "--weights", "run/average.safetensors", "--json"}).out)["val/loss"],
      read_json_object(here / "run/average.json")["averaged"]["val/loss"], 1e-6);

  EXPECT_TRUE(fails(graft({"average", "run", "--steps", "3,3", "--out", "a"}), 2, "listed twice"));
  EXPECT_TRUE(fails(graft({"average", "run", "--steps", "3,4", "--out", "a"}), 2,
                    "no checkpoint of step 4; the run has: 3, 8, 20"));
  EXPECT_TRUE(fails(train("classifier", "late", {"average.steps=[21]"}), 2, "the run has the steps 1 to 20"));
  EXPECT_FALSE(fs::exists(here / "late"));
}

TEST_F(Step, TheBestCheckpointsAreKeptAndAveraged) {
  ASSERT_TRUE(succeeds(train("classifier", "run",
                             {"eval.every=2", "checkpoint.keep=1", "checkpoint.best=val/loss",
                              "checkpoint.best_mode=max", "average.best=2"})));
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(2, 4, 20));
  EXPECT_EQ(Checkpoint(folder("run").checkpoints().best_link()).step(), 2);
  ASSERT_TRUE(succeeds(graft({"average", "run", "--best", "2", "--out", "a.safetensors"})));
  EXPECT_EQ(read_file(here / "a.safetensors"), read_file(folder("run").average()));
  ASSERT_TRUE(succeeds(train(
      "classifier", "up", {"eval.every=10", "checkpoint.best=val/top1", "train.steps=11", "eval.every=1"})));
  const std::vector<double> top1 = series("up", "val/top1");
  EXPECT_EQ(Checkpoint(folder("up").checkpoints().best_link()).step(),
            std::ranges::max_element(top1) - top1.begin());
  EXPECT_TRUE(fails(train("classifier", "typo", {"eval.every=2", "checkpoint.best=val/los"}), 2,
                    "Did you mean 'val/loss'?"));
}

TEST_F(Step, AveragingComputesBatchNormStatisticsAnew) {
  ASSERT_TRUE(
      succeeds(train(smoke_config(), "run",
                     {"train.steps=2", "checkpoint.every=1", "eval.every=0", "optim.generator.lr=0"})));
  ASSERT_TRUE(succeeds(graft({"average", "run", "--last", "2", "--out", "a.safetensors"})));
  // The first layer maps standard normal z through weights w, so a channel's variance is Σ w² / 16.
  const Arrays averaged = read_safetensors(here / "a.safetensors");
  double variance = 0;
  for (int64_t z = 0; z < 16; ++z) {
    const Array kernel = averaged.at("generator.main.0.weight")[z][0];
    for (const double w : kernel.as<float>()) variance += w * w / 16;
  }
  EXPECT_NEAR(averaged.at("generator.main.1.running_var").as<float>()[0], variance, 0.05 * variance);
  EXPECT_GT(scalar("run", "generator.main.1.running_var"), 0.8);
}

TEST_F(Step, MemoryIsFlatOver5000Steps) {
  const Words tiny{"model.generator_width=2", "model.discriminator_width=2", "data.train.size=8",
                   "train.batch_size=2", "data.val=null"};
  ASSERT_TRUE(succeeds(
      train(smoke_config(), "run",
            tiny + Words{"train.steps=5000", "log.every=500", "sample.every=0", "checkpoint.every=250"})));
  const std::vector<double> peaks = series("run", "perf/peak_memory_mb");
  std::cout << "peak memory in MiB: " << join(peaks) << '\n';
  EXPECT_LT(peaks.back() - peaks.front(), 0.5);  // One leaked handle a step would be more.
}

}  // namespace
}  // namespace graft::core
