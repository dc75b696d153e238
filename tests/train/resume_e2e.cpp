// Run folders, checkpoints and signals: nothing is lost, and nothing changes in silence.
#include <gif_lib.h>

#include <csignal>

#include "support/process.h"

namespace graft::core {
namespace {

class Resume : public Workspace {
 protected:
  static Words endless() { return {"train.steps=1e9", "log.every=20"}; }
  static Words resuming(const char* what = "auto") { return {"--resume", what}; }

  static void flip_a_byte(const fs::path& path) {
    std::string bytes = read_file(path);
    bytes[bytes.size() - 9] ^= 1;
    write_file(path, bytes);
  }
};

TEST_F(Resume, AStopSignalSavesAndPrintsACommandThatResumes) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const std::string name = str("my run ", signal);
    Process process(here.path(), train_command("classifier", name, endless()));
    ASSERT_TRUE(process.prints("step 20/"));
    process.signal(signal);
    const Outcome stopped = process.wait();
    ASSERT_EQ(stopped.status, 128 + signal) << stopped.err;

    const std::string steps = str("train.steps=", folder(name).checkpoints().steps().at(0) + 3);
    const std::string command = split(stopped.out.substr(stopped.out.find("resume with: ") + 13), '\n')[0];
    ASSERT_TRUE(succeeds(run({"sh", "-c", str("cd / && ", command, ' ', steps)})));
    ASSERT_TRUE(succeeds(train("classifier", name + " whole", {steps})));
    EXPECT_EQ(newest_hash(name), newest_hash(name + " whole"));
  }
}

TEST_F(Resume, ASignalInterruptsSamplingAndTheResumeMakesUpForIt) {
  const Words often{"train.steps=6", "sample.every=3", "eval.every=3", "eval.samples=false"};
  Process process(here.path(), train_command("classifier", "run", often + Words{"sample.seconds=500"}));
  ASSERT_TRUE(process.prints("sampling slowly"));
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait().status, 128 + SIGTERM);
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(3));

  ASSERT_TRUE(succeeds(train("classifier", "run", often + resuming() + Words{"sample.seconds=0"})));
  ASSERT_TRUE(succeeds(train("classifier", "whole", often)));
  for (const char* name : {"step", "loss/class", "val/loss"})
    EXPECT_EQ(series("run", name), series("whole", name));
  EXPECT_EQ(read_file(folder("run").samples() / "note-step-00000003.txt"), "step 3");
}

TEST_F(Resume, ALiveRunSavesOnRequestShowsItsStatusAndIsNotShared) {
  Process process(here.path(), train_command("classifier", "run", endless()));
  ASSERT_TRUE(process.prints("step 20/"));
  process.signal(SIGUSR1);
  ASSERT_TRUE(eventually([&] { return !folder("run").checkpoints().steps().empty(); }));
  const auto status = [&] { return Json::parse(graft({"status", "run", "--json"}).out); };
  EXPECT_TRUE(eventually([&] { return status()["step"] > status()["last_checkpoint_step"]; }));
  EXPECT_EQ(status()["state"], "running");
  EXPECT_GT(status()["eta_seconds"], 0);
  EXPECT_TRUE(fails(train("classifier", "run", resuming()), 2, "locked by another trainer"));
  EXPECT_TRUE(fails(train("classifier", "run", {"--archive"}), 2, "locked by another trainer"));

  process.signal(SIGKILL);
  process.wait();
  EXPECT_THAT(graft({"status", "run"}).out, HasSubstr("dead"));
  const Outcome timed =
      train("classifier", "run",
            endless() + resuming() +
                Words{"train.max_time=1.5s", "checkpoint.every=0.002 minutes", "checkpoint.keep=0"});
  ASSERT_TRUE(succeeds(timed));
  EXPECT_THAT(timed.out, AllOf(HasSubstr("train.max_time is up"), HasSubstr("resume with: ")));
  EXPECT_EQ(status()["state"], "stopped");
  EXPECT_EQ(status()["step"], status()["last_checkpoint_step"]);
}

TEST_F(Resume, TheCheckpointIntervalCanBeATime) {
  const Process process(
      here.path(), train_command("classifier", "run", endless() + Words{"checkpoint.every=0.002 minutes"}));
  EXPECT_TRUE(eventually([&] { return folder("run").checkpoints().steps().size() >= 2; }));
}

TEST_F(Resume, ARunIsNeverOverwritten) {
  ASSERT_TRUE(succeeds(train("classifier", "run")));
  const std::string before = newest_hash("run");
  EXPECT_TRUE(fails(train("classifier", "run", {"seed=1"}), 2, "already holds a run"));
  EXPECT_TRUE(
      fails(train("classifier", "run", {"--archive", "train.batch_size=999"}), 2, "too few for one batch"));
  EXPECT_EQ(newest_hash("run"), before);
  ASSERT_TRUE(succeeds(train("classifier", "run", {"seed=1", "--archive"})));
  EXPECT_NE(newest_hash("run"), before);
  EXPECT_EQ(newest_hash(list_folder(here.path()).back().filename()), before);
}

TEST_F(Resume, ADamagedCheckpointIsReportedAndTheOneBeforeIsUsed) {
  const Words saving{"checkpoint.every=10"};
  ASSERT_TRUE(succeeds(train("classifier", "run", saving)));
  const std::string sound = newest_hash("run");
  flip_a_byte(newest("run", optimizer_file));
  const Outcome outcome = train("classifier", "run", saving + resuming());
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("step-00000020/optimizer.safetensors does not match its checksum"));
  EXPECT_THAT(outcome.out, HasSubstr("after step 10"));
  EXPECT_EQ(newest_hash("run"), sound);
  EXPECT_EQ(series("run", "step").size(), 20);

  flip_a_byte(newest("run"));
  flip_a_byte(folder("run").checkpoints().path_of(10) / state_file);
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(
        fails(train("classifier", "run", resuming()), 2, "every checkpoint in run/checkpoints is damaged"));
  }
  fs::remove_all(here / "run/checkpoints");
  EXPECT_TRUE(fails(train("classifier", "run", resuming()), 2, "had checkpoints, but they are gone"));
}

TEST_F(Resume, AFailedWriteNamesPathAndCauseAndSparesEarlierCheckpoints) {
  const Words heavy{"model.ballast=100000", "log.tensorboard=false"};
  ASSERT_TRUE(succeeds(train("classifier", "run", heavy + Words{"checkpoint.keep=1"})));
  const Words limited =
      Words{"sh", "-c", "ulimit -f 400 && exec \"$@\"", "sh"} +
      train_command("classifier", "run", heavy + resuming() + Words{"train.steps=25", "checkpoint.keep=1"});
  EXPECT_TRUE(fails(run(limited), 1, "step-00000025.partial/model.safetensors: File too large"));
  EXPECT_THAT(list_folder(here / "run/checkpoints"), ElementsAre(folder("run").checkpoints().path_of(20)));
  EXPECT_TRUE(succeeds(train("classifier", "run", heavy + resuming("latest") + Words{"train.steps=25"})));
}

TEST_F(Resume, AFullDiskIsNamed) {
  const Words mounted{"unshare", "--map-root-user", "--mount", "sh", "-c"};
  make_folder(here / "disk");
  if (run(mounted + Words{"mount -t tmpfs -o size=3m none disk"}).status != 0)
    GTEST_SKIP() << "cannot mount a small file system here";
  // The logs stay within their first pages. Or else one of them might find the disk full first, while the
  // checkpoint is being written.
  const Words options{"model.ballast=100000", "checkpoint.every=5", "log.every=5", "log.tensorboard=false"};
  const Outcome outcome =
      run(mounted +
          Words{"mount -t tmpfs -o size=3m none disk && \"$@\"; status=$?; cp -a disk/run run; exit $status",
                "sh"} +
          train_command("classifier", "disk/run", options));
  EXPECT_TRUE(fails(outcome, 1, "step-00000015.partial/optimizer.safetensors: No space left on device"));
  EXPECT_THAT(train("classifier", "run", resuming() + Words{"model.ballast=100000"}).out,
              AllOf(HasSubstr("after step 10"), HasSubstr("finished step 20")));
}

TEST_F(Resume, OverridesTakeEffectAndAreRecordedOrAreRefusedByName) {
  ASSERT_TRUE(succeeds(train("classifier", "run", {"train.steps=3"})));
  const std::string config = read_file(folder("run").config());
  EXPECT_TRUE(fails(train("classifier", "run", resuming() + Words{"model.width=17"}), 2,
                    "model.width (16 before, now 17)"));
  EXPECT_TRUE(
      fails(train("classifier", "run", resuming() + Words{"optim.model.use=sgd"}), 2, "optim.model.use"));
  EXPECT_TRUE(fails(train("classifier", "run", resuming() + Words{"train.steps=2"}), 2, "train.steps"));
  EXPECT_EQ(read_file(folder("run").config()), config);

  ASSERT_TRUE(succeeds(graft(
      {"train", "run", "--resume", "latest", "train.steps=4", "optim.model.lr=0.5", "train.batch_size=10"})));
  EXPECT_THAT(series("run", "lr/model"), ElementsAre(0.01, 0.01, 0.01, 0.5));
  EXPECT_EQ(Checkpoint(newest("run").parent_path()).state().position.offset, 106);
  EXPECT_EQ(read_json_object(folder("run").record())["resumes"][0]["changes"]["optim.model.lr"],
            Json({{"from", 0.01}, {"to", 0.5}}));
  EXPECT_THAT(read_file(folder("run").config()), HasSubstr("lr: 0.5"));
}

TEST_F(Resume, GoingBackSheltersWhatCameLaterAndAPathForks) {
  const Words best{"eval.every=5", "checkpoint.best=val/loss", "checkpoint.best_mode=max"};
  ASSERT_TRUE(succeeds(train("classifier", "run", best)));
  const std::string whole = newest_hash("run");
  ASSERT_TRUE(succeeds(train("classifier", "fork", best + resuming("run/checkpoints/best"))));
  EXPECT_EQ(newest_hash("fork"), whole);
  EXPECT_EQ(series("fork", "step").front(), 6);

  ASSERT_TRUE(succeeds(train("classifier", "run", best + resuming("best") + Words{"train.steps=7"})));
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(5, 7));
  const auto entries = list_folder(here / "run");
  const std::string backup_path = *std::ranges::find_if(
      entries, [](const fs::path& entry) { return matches("superseded-*", entry.filename()); });
  EXPECT_EQ(newest_hash(backup_path), whole);
  EXPECT_EQ(series(backup_path, "step").size(), 15);
}

TEST_F(Resume, WithoutARunFolderAutoFindsTheConfigsNewestRun) {
  const Words command{"train", source_dir() / "tests/plugins/classifier.yaml", "--resume", "auto"};
  ASSERT_TRUE(succeeds(graft(command)));
  EXPECT_THAT(graft(command + Words{"train.steps=21"}).out, HasSubstr("after step 20"));
  EXPECT_EQ(list_folder(here / "runs").size(), 1);
}

TEST_F(Resume, TheAnimationHasEachFrameOnceAfterACrash) {
  const Words overrides{"sample.every=2", "checkpoint.every=4", "eval.every=0", "sample.count=36"};
  ASSERT_TRUE(succeeds(train(smoke_config(), "whole", overrides + Words{"train.steps=10"})));
  ASSERT_TRUE(succeeds(train(smoke_config(), "run", overrides + Words{"train.steps=7"})));
  fs::remove_all(newest("run").parent_path());
  fs::remove(folder("run").samples() / "grid-step-00000007.png");
  ASSERT_TRUE(succeeds(train(smoke_config(), "run", overrides + resuming() + Words{"train.steps=10"})));
  EXPECT_EQ(read_file(folder("run").samples() / "grid.gif"),
            read_file(folder("whole").samples() / "grid.gif"));

  GifFileType* gif = DGifOpenFileName((folder("run").samples() / "grid.gif").c_str(), nullptr);
  ASSERT_EQ(DGifSlurp(gif), GIF_OK);
  EXPECT_EQ(std::tie(gif->ImageCount, gif->SWidth, gif->SHeight), std::tuple(5, 206, 206));
  DGifCloseFile(gif, nullptr);
}

/// tests/formats/1 never changes: every later build must resume it, to the same weights.
TEST_F(Resume, ARunOfFormat1GoesOn) {
  fs::copy(source_dir() / "tests/formats/1/run", here / "run",
           fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  ASSERT_TRUE(succeeds(graft({"sample", "run", "--out", "out"})));
  ASSERT_TRUE(succeeds(graft({"train", "run", "--resume", "latest", "train.steps=8"})));
  EXPECT_THAT(series("run", "step"), ElementsAre(0, 2, 4, 5, 6, 8));
  EXPECT_LT(largest_error(read_safetensors(newest("run")),
                          read_safetensors(source_dir() / "tests/formats/1/step-8-model.safetensors")),
            1e-4);
  EXPECT_LT(largest_error(read_safetensors(newest("run", ema_file)),
                          read_safetensors(source_dir() / "tests/formats/1/step-8-ema.safetensors")),
            1e-4);
}

}  // namespace
}  // namespace graft::core
