// Training steps through the C API, against `graft train`.
#include "base/random.h"
#include "embed/embed_support.h"

namespace graft::core {
namespace {

struct StepCase {
  const char* name;
  const char* config;
  const char* overrides;
  int64_t side;
};

/// The command reads a file in order, and the program gives the same rows itself.
class SameBatches : public Embedding, public ::testing::WithParamInterface<StepCase> {
 protected:
  static constexpr int64_t rows = 160;
  static constexpr int64_t steps = 6;

  void SetUp() override {
    Random random(Key(7));
    for (float& value : images_.as<float>()) value = static_cast<float>(random.uniform(-1, 1));
    for (int64_t row = 0; int64_t& label : labels_.as<int64_t>()) label = row++ % 10;
    write_safetensors(here / "data.safetensors", {{"image", images_}, {"label", labels_}});
  }

  static std::string config() { return source_dir() / GetParam().config; }

  static Words settings() {
    return split(str("plugin_path=null data.val=null data.shuffle=false train.batch_size=4 train.steps=",
                     steps, " checkpoint.every=3 eval.every=0 sample.every=3 sample.count=4 log.every=1",
                     GetParam().overrides),
                 ' ');
  }
  Words from_file() const {
    return settings() +
           Words{"data.train.source=tensors", str("data.train.path=", here / "data.safetensors")};
  }
  static Words from_program() {
    const int64_t side = GetParam().side;
    return settings() + Words{"data.train.source=external", str("data.train.samples=", rows),
                              "data.train.classes=10",
                              str("data.train.fields={image: [3, ", side, ", ", side, "], label: []}")};
  }

  void give_steps(Embedded session, int64_t until) const {
    for (graft_status now = session.status(); now.step < until; now = session.status()) {
      const int64_t first = now.step * now.batch_size;
      session.step({{"image",
                     images_[first].as<float>().data(),
                     {now.batch_size, 3, GetParam().side, GetParam().side}},
                    {"label", labels_[first].as<int64_t>().data(), {now.batch_size}}});
    }
    session.close();
  }

 private:
  Array images_{DType::f32, {rows, 3, GetParam().side, GetParam().side}};
  Array labels_{DType::i64, {rows}};
};

TEST_P(SameBatches, GiveTheCommandsBytesAndResumeInEither) {
  ASSERT_TRUE(succeeds(train(config(), "command", from_file())));
  give_steps(start(config(), "program", from_program()), steps);
  expect_same_results("program", "command");
  EXPECT_EQ(read_json_object(folder("program").status())["state"], "finished");

  give_steps(start(config(), "then_command", from_file()), 2);
  EXPECT_EQ(read_json_object(folder("then_command").status())["state"], "stopped");
  ASSERT_TRUE(succeeds(train(config(), "then_command", from_file() + Words{"--resume", "latest"})));
  expect_same_results("then_command", "command");

  copy_up_to(3, "command", "then_program");
  give_steps(start(config(), "then_program", from_file(), "latest"), steps);
  expect_same_results("then_program", "command");

  // The run that had no data of its own gets the file.
  copy_up_to(3, "program", "given_a_file");
  ASSERT_TRUE(succeeds(train(config(), "given_a_file", from_file() + Words{"--resume", "latest"})));
  expect_same_results("given_a_file", "command");
}

INSTANTIATE_TEST_SUITE_P(
    All, SameBatches,
    ::testing::Values(StepCase{"dcgan", "configs/dcgan/smoke.yaml", " optim.generator.ema.decay=0.9", 32},
                      StepCase{"vqgan", "configs/vqgan/smoke.yaml", " train.micro_batch_size=3", 32},
                      StepCase{"dropout_and_mixup", "configs/averaging/smoke.yaml",
                               " model.dropout=0.2 data.train.mean=null data.train.std=null "
                               "data.train.transforms=[{use:\tmixup}]",
                               32},
                      StepCase{"several_batches_a_step", "plugins/examples/wgan_gp/smoke.yaml", "", 16}),
    [](const auto& tested) { return tested.param.name; });

TEST_F(Embedding, StepsOnTheConfigsOwnDataAreTheCommands) {
  const Words brief{"train.steps=8", "eval.every=4", "sample.every=4", "log.every=2", "data.workers=2"};
  ASSERT_TRUE(succeeds(train(smoke_config(), "command", brief)));
  finish(start(smoke_config(), "program", brief));
  expect_same_results("program", "command");
  const char* grid = "samples/grid-step-00000008.png";
  EXPECT_EQ(read_file(here / "program" / grid), read_file(here / "command" / grid));
}

TEST_F(Embedding, AStepReportsTheLossesThatTheLogHas) {
  const Embedded session = start(mirror(), "run");
  const double first = session.step(pairs()).number("loss/copy");
  const double second = session.step(pairs()).number("loss/copy");
  session.save();
  EXPECT_THAT(series("run", "loss/copy"),
              ElementsAre(::testing::DoubleNear(first, 1e-4), ::testing::DoubleNear(second, 1e-4)));
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(2));
}

TEST_F(Embedding, AChangedLossHoldsFromTheNextStepAlsoAfterAResume) {
  finish(start(mirror(), "planned", {"changes=[{step: 3, set: {losses: {copy: {use: l1}}}}]"}), pairs());
  finish(start(mirror(), "unchanged"), pairs());
  EXPECT_NE(newest_hash("planned"), newest_hash("unchanged"));
  for (const std::string name : {"asked", "reopened"}) {
    Embedded session = start(mirror(), name);
    for (int step = 0; step < 2; ++step) session.step(pairs());
    EXPECT_THAT(refusal([&] { session.set({"losses.copy.use=absent"}); }),
                is_error(GRAFT_ERROR_INPUT, "absent"));
    session.set({"losses.copy.use=l1"});
    if (name == "reopened") {
      session.close();
      session = start(mirror(), name, {}, "latest");
      EXPECT_THAT(refusal([&] { session.set({"losses.copy.use=ssim"}); }), HasSubstr("take a step first"));
    }
    finish(std::move(session), pairs());
    expect_same_results(name, "planned");
  }
}

TEST_F(Embedding, AFinishedRunTakesMoreStepsOnceItIsLonger) {
  Embedded session = start(mirror(), "run", {"train.steps=1"});
  session.step(pairs());
  EXPECT_EQ(session.status().is_over, 1);
  EXPECT_THAT(refusal([&] { session.step(pairs()); }),
              is_error(GRAFT_ERROR_INTERRUPTED, "a higher train.steps"));
  session.set({"train.steps=3"});
  EXPECT_EQ(session.status().total_steps, 3);
  finish(std::move(session), pairs());
  EXPECT_EQ(folder("run").checkpoints().steps().back(), 3);
}

TEST_F(Embedding, GraftSetAndGraftStopReachOneSession) {
  Embedded stopped = start(mirror(), "stopped", {"train.steps=100000000", "log.every=0"});
  const Embedded other = start(mirror(), "other");
  Process setting(here.path(), graft_command({"set", "stopped", "losses.copy.use=l1"}));
  ASSERT_TRUE(eventually([&] {
    stopped.step(pairs());
    return Json::parse(stopped.describe().text("config"))["losses"]["copy"]["use"] == "l1";
  }));
  EXPECT_TRUE(succeeds(setting.wait()));

  Process stopping(here.path(), graft_command({"stop", "stopped"}));
  ASSERT_TRUE(eventually([&] {
    stopped.step(pairs());
    return stopped.status().is_over == 1;
  }));
  const int64_t last = stopped.status().step;
  EXPECT_THAT(refusal([&] { stopped.step(pairs()); }), is_error(GRAFT_ERROR_INTERRUPTED, "graft stop"));
  stopped.close();
  EXPECT_TRUE(succeeds(stopping.wait()));
  EXPECT_EQ(folder("stopped").checkpoints().steps().back(), last);
  other.step(pairs());
  EXPECT_EQ(other.status().is_over, 0);
}

TEST_F(Embedding, ExternalDataSaysWhereSamplesAreNeeded) {
  EXPECT_TRUE(fails(train("mirror", "run"), 2, "data.train.source is external"));
  EXPECT_FALSE(fs::exists(here / "run"));
  const auto opening = [&](const Words& overrides) {
    return refusal([&] { start(mirror(), "run", overrides); });
  };
  EXPECT_THAT(opening({"data.val.source=external"}),
              is_error(GRAFT_ERROR_INPUT, "no samples to validate on"));
  EXPECT_THAT(opening({"data.train.fields=null"}),
              is_error(GRAFT_ERROR_INPUT, "data.train.fields must give"));
  EXPECT_THAT(opening({"data.train.fields.x=[-1, 3]"}), is_error(GRAFT_ERROR_INPUT, "-1 in last place"));
  EXPECT_THAT(opening({"data.train.transforms=[{use: gain}]"}),
              is_error(GRAFT_ERROR_INPUT, "single samples"));
  const Embedded session = start(mirror(), "run");
  EXPECT_THAT(refusal([&] { session.step(); }), is_error(GRAFT_ERROR_INPUT, "is external"));
  EXPECT_EQ(session.status().is_over, 0);
}

}  // namespace
}  // namespace graft::core
