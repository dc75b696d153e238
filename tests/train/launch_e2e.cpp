// A run stays the run that was launched: a resume applies what the user has changed since, and nothing else.
#include <sched.h>

#include "base/system.h"
#include "config/config.h"
#include "support/process.h"

namespace graft::core {
namespace {

class Launches : public Workspace {
 protected:
  /// Writes a config of four steps. `more` is YAML that goes over it.
  void write_config(const std::string& name, const std::string& more = "") const {
    here.write(name, str("extends: ", here / "base.yaml", '\n', more, '\n'));
  }
  void SetUp() override {
    here.write("base.yaml",
               str("extends: ", source_dir() / "tests/plugins/classifier.yaml", "\ntrain: {steps: 4}\n"));
    write_config("c.yaml");
  }

  Outcome go_on(const std::string& config, int steps, const Words& more = {}) const {
    return train(config, "run", Words{"--resume", "auto", str("train.steps=", steps)} + more);
  }

  /// The value that the newest checkpoint was trained with.
  Json setting(const std::string& key, const std::string& run_name = "run") const {
    const Json state = Checkpoint(newest(run_name).parent_path()).state();
    return value_at(state.value("in_effect", state["config"]), key);
  }

  /// Leaves the folder as 1.0.0 wrote it.
  void forget_launch() const {
    Json record = read_json_object(folder("run").record());
    record.erase("launch");
    write_file(folder("run").record(), to_text(record));
    for (const int64_t step : folder("run").checkpoints().steps()) {
      const fs::path path = folder("run").checkpoints().path_of(step);
      Json state = Checkpoint(path).state();
      state.erase("launch");
      state.erase("val_data");
      state["ranking"].erase("pinned");
      write_file(path / state_file, serialize_state(state));
    }
  }
};

TEST_F(Launches, OverridesAreRememberedHoweverTheRunIsNamed) {
  ASSERT_TRUE(succeeds(train("c.yaml", "run", {"optim.model.lr=0.5", "checkpoint={every: 1, keep: 0}"})));
  ASSERT_TRUE(succeeds(go_on("c.yaml", 5, {"seed=3"})));
  ASSERT_TRUE(succeeds(go_on("./run", 6)));
  ASSERT_TRUE(succeeds(go_on("run/config.yaml", 7)));
  ASSERT_TRUE(succeeds(go_on("c.yaml", 8, {"--nproc", "2"})));
  EXPECT_EQ(series("run", "lr/model"), std::vector(8, 0.5));
  EXPECT_EQ(setting("seed"), 3);
  EXPECT_EQ(folder("run").checkpoints().steps().size(), 8);

  fs::copy(folder("run").checkpoints().path_of(2), here / "copy");
  ASSERT_TRUE(succeeds(train("c.yaml", "fork", {"--resume", "copy"})));
  EXPECT_THAT(series("fork", "lr/model"), ElementsAre(0.5, 0.5));
}

TEST_F(Launches, EditsOfTheFileAndItsParentsTakeEffect) {
  write_config("c.yaml", "optim: {model: {clip_norm: 2}}\nlosses: {more: {use: cross_entropy, slot: class}}");
  ASSERT_TRUE(succeeds(train("c.yaml", "run", {"optim.model.lr=0.5", "optim.model.eps=0.1"})));
  write_config("c.yaml", "optim: {model: {lr: 0.25}}");
  File::append(here / "base.yaml").write("seed: 9\n");
  ASSERT_TRUE(succeeds(go_on("c.yaml", 5)));
  EXPECT_EQ(series("run", "lr/model").back(), 0.25);
  EXPECT_EQ(series("run", "loss/more").size(), 4);
  EXPECT_EQ(setting("optim.model.clip_norm"), 0);
  EXPECT_EQ(setting("optim.model.eps"), 0.1);
  EXPECT_EQ(setting("seed"), 9);

  std::string own = read_file(folder("run").config());
  write_file(folder("run").config(), own.replace(own.find("lr: 0.25"), 8, "lr: 0.125"));
  ASSERT_TRUE(succeeds(go_on("c.yaml", 6)));
  EXPECT_EQ(series("run", "lr/model").back(), 0.125);
}

TEST_F(Launches, AnotherComponentInTheFileKeepsTheOptionsBesideIt) {
  write_config("c.yaml", "optim: {model: {schedule: {use: linear, floor: 1e-3}}}");
  ASSERT_TRUE(succeeds(train("c.yaml", "run")));
  write_config("c.yaml", "optim: {model: {schedule: {use: cosine, floor: 1e-3}}}");
  ASSERT_TRUE(succeeds(go_on("c.yaml", 5)));
  EXPECT_EQ(setting("optim.model.schedule.use"), "cosine");
  EXPECT_EQ(setting("optim.model.schedule.floor"), 1e-3);
}

TEST_F(Launches, AnOverrideBeatsAChangeUnlessTheCommandIsRequeued) {
  const Words first{
      "optim.model.lr=0.5",
      "changes=[{step: 3, set: {optim.model.lr: 0.25, losses.more: {use: cross_entropy, slot: class}}}]"};
  ASSERT_TRUE(succeeds(train("c.yaml", "run", first)));
  ASSERT_TRUE(succeeds(go_on("c.yaml", 5, first)));
  ASSERT_TRUE(succeeds(go_on("./run", 6, {"optim.model.lr=0.5", "losses.more.weight=3"})));
  EXPECT_EQ(setting("losses.more.weight"), 3);
  for (const int steps : {7, 8}) ASSERT_TRUE(succeeds(go_on("c.yaml", steps, {"losses.more=null"})));
  EXPECT_THAT(series("run", "lr/model"), ElementsAre(0.5, 0.5, 0.25, 0.25, 0.25, 0.5, 0.5, 0.5));
  EXPECT_EQ(series("run", "loss/more").size(), 4);
}

TEST_F(Launches, ATermThatAChangeHasTouchedCanBeDeletedFromTheFile) {
  write_config("c.yaml", "losses: {more: {use: cross_entropy, slot: class}}");
  ASSERT_TRUE(succeeds(train("c.yaml", "run", {"changes=[{step: 3, set: {losses.more.weight: 2}}]"})));
  write_config("c.yaml");
  for (const int steps : {5, 6}) ASSERT_TRUE(succeeds(go_on("c.yaml", steps)));
  EXPECT_EQ(series("run", "loss/more").size(), 4);
}

TEST_F(Launches, AnOverrideBeatsALiveChangeThatCameAfterTheCheckpoint) {
  ASSERT_TRUE(succeeds(train("c.yaml", "run")));
  File::append(folder("run").config())
      .write("changes: [{step: 7, set: {optim.model.lr: 0.25, log.histograms: 9}, accepted: then}]\n");
  ASSERT_TRUE(succeeds(go_on("c.yaml", 8, {"optim.model.lr=0.5"})));
  EXPECT_EQ(series("run", "lr/model").back(), 0.5);
  EXPECT_EQ(setting("log.histograms"), 9);
}

TEST_F(Launches, AutoFindsOnlyTheRunOfTheSameFileAndOverrides) {
  write_config("a/archived.yaml");
  write_config("b/archived.yaml");
  const auto resumes = [&](const Words& words) {
    const Outcome outcome = graft(Words{"train", "--resume", "auto"} + words);
    EXPECT_TRUE(succeeds(outcome));
    return outcome.out.find("resuming from") != std::string::npos;
  };
  EXPECT_FALSE(resumes({"a/archived.yaml", "optim.model.lr=1e-3", "seed=1"}));
  EXPECT_FALSE(resumes({"b/archived.yaml", "optim.model.lr=1e-3", "seed=1"}));
  EXPECT_FALSE(resumes({"a/archived.yaml", "optim.model.lr=1e-3", "seed=2"}));
  EXPECT_TRUE(resumes({"b/../a/archived.yaml", "seed=1", "optim.model.lr=0.001", "train.steps=6"}));
  const std::vector<fs::path> runs = list_folder(here / "runs");
  ASSERT_EQ(runs.size(), 3);
  EXPECT_THAT(RunFolder{runs[0]}.checkpoints().steps(), ElementsAre(4, 6));
}

TEST_F(Launches, PathsMayHoldAnyBytesAndFollowAMovedProject) {
  const std::string project = "d\xe4ta";
  write_config(project + "/c.yaml", "sample: {input: x.png}");
  fs::copy(source_dir() / "tests/inputs/images/rgb.png", here / project / "x.png");
  ASSERT_TRUE(succeeds(train(project + "/c.yaml", "run")));
  ASSERT_TRUE(succeeds(go_on("./run", 5)));
  EXPECT_EQ(setting("sample.input"), (here / project / "x.png").string());
  fs::rename(here / project, here / "moved");
  ASSERT_TRUE(succeeds(go_on("moved/c.yaml", 6)));
  EXPECT_EQ(setting("sample.input"), (here / "moved/x.png").string());
}

TEST_F(Launches, ARunWithoutARecordGoesByItsCommandLine) {
  ASSERT_TRUE(succeeds(train("c.yaml", "run", {"optim.model.lr=0.5", "checkpoint={every: 1, keep: 0}"})));
  forget_launch();
  write_config("c.yaml", "seed: 5");
  ASSERT_TRUE(succeeds(go_on("c.yaml", 5)));
  EXPECT_EQ(setting("seed"), 5);

  // The command line that is left names only the run.
  ASSERT_TRUE(succeeds(go_on("./run", 6)));
  forget_launch();
  EXPECT_THAT(go_on("c.yaml", 7).err, HasSubstr("the run keeps its own optim.model.lr, checkpoint.every,"));
  EXPECT_EQ(series("run", "lr/model"), std::vector(7, 0.5));
  EXPECT_EQ(folder("run").checkpoints().steps().size(), 7);
}

class FewerCores : public Workspace {};

TEST_F(FewerCores, LowerARememberedThreadCount) {
  if (usable_cores() < 2) GTEST_SKIP() << "it needs two cores";
  const auto threads_after = [&](const Words& wrapper, const Words& more) {
    EXPECT_TRUE(succeeds(run(wrapper + graft_command(Words{"train", "run", "--resume", "latest"} + more))));
    return Checkpoint(newest("run").parent_path()).state().threads;
  };
  const Words one_core{"/usr/bin/env", "taskset", "-c", str(sched_getcpu())};
  ASSERT_TRUE(succeeds(train("classifier", "run", {"train.steps=1", "train.threads=2"})));
  EXPECT_EQ(threads_after(one_core, {"train.steps=2"}), 1);
  EXPECT_EQ(threads_after(one_core, {"train.steps=3"}), 1);
  EXPECT_EQ(threads_after(one_core, {"train.steps=4", "train.threads=2"}), 2);
}

}  // namespace
}  // namespace graft::core
