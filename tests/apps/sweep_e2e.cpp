// `graft sweep`, `graft runs` and `graft stop`.
#include <csignal>

#include "base/system.h"
#include "support/process.h"

namespace graft::core {
namespace {

class ManyRuns : public Workspace {
 protected:
  static Words sweep_command(const Words& overrides) {
    return graft_command({"sweep", source_dir() / "tests/plugins/classifier.yaml", "--out", "out",
                          "log.tensorboard=false"}) +
           overrides;
  }
  Outcome sweep(const Words& overrides) const { return run(sweep_command(overrides)); }
  Json listed(const std::string& place) const {
    const Outcome outcome = graft({"runs", place, "--json"});
    EXPECT_TRUE(succeeds(outcome));
    return parse_json(outcome.out);
  }
  Words run_names() const {
    Words names;
    for (const fs::path& path : list_folder(here / "out")) {
      if (RunFolder{path}.holds_run()) names.push_back(path.filename());
    }
    return names;
  }
  Json status(const std::string& name) const { return read_json_object(folder(name).status()); }
};

TEST_F(ManyRuns, ASweepTrainsEachCombinationOnce) {
  const Words grid{"optim.model.lr=1e-2,1e-3", "optim.model.betas=[0.8, 0.9], [0.5,0.6]", "eval.every=1"};
  const Outcome outcome = sweep(grid + Words{"train.steps=2"});
  ASSERT_TRUE(succeeds(outcome));
  const Json rows = listed("out");
  ASSERT_EQ(rows.size(), 4);
  std::set<std::string> configs;
  for (const Json& row : rows) {
    configs.insert(to_text(row["config"]));
    const std::vector<double> losses = series("out/" + row["name"].get<std::string>(), "val/loss");
    EXPECT_EQ(row["best"]["value"], std::min(losses[1], losses[2]));
    EXPECT_EQ(row["state"], "finished");
  }
  EXPECT_EQ(configs, (std::set<std::string>{R"({"optim.model.betas":[0.8,0.9],"optim.model.lr":0.01})",
                                            R"({"optim.model.betas":[0.5,0.6],"optim.model.lr":0.01})",
                                            R"({"optim.model.betas":[0.8,0.9],"optim.model.lr":0.001})",
                                            R"({"optim.model.betas":[0.5,0.6],"optim.model.lr":0.001})"}));
  EXPECT_TRUE(outcome.out.ends_with(graft({"runs", "out"}).out));

  // Neither the spelling nor the order matters, and a greater length goes on with a run.
  const Outcome again = sweep({"train.steps=2", grid[2], grid[1], "optim.model.lr=0.001,0.01"});
  ASSERT_TRUE(succeeds(again));
  EXPECT_EQ(again.out.find("step "), again.out.find("step  best"));
  ASSERT_TRUE(
      succeeds(sweep({"train.steps=3", grid[2], "optim.model.betas=[0.5,0.6]", "optim.model.lr=1e-3"})));
  std::multiset<int64_t> steps;
  for (const std::string& name : run_names()) steps.insert(status("out/" + name)["step"].get<int64_t>());
  EXPECT_THAT(steps, ElementsAre(2, 2, 2, 3));
}

TEST_F(ManyRuns, ASweepChecksEverythingFirst) {
  EXPECT_TRUE(fails(sweep({"seed=1,2", "model.width=4,-4"}), 2, "for seed=1 model.width=-4: "));
  EXPECT_TRUE(fails(sweep({"optim.model.lr=0.1,1e-1"}), 2, "would be the same"));
  EXPECT_TRUE(fails(sweep({"seed=1,"}), 2, "lacks a value"));
  Words huge;
  for (int key = 0; key < 100; ++key) huge.push_back(str("a.k", key, "=1,2,3"));
  EXPECT_TRUE(fails(sweep(huge), 2, "the limit is 1,000"));
  EXPECT_FALSE(fs::exists(here / "out"));
}

TEST_F(ManyRuns, ASweepKeepsOddValuesInsideItsFolderAndOutlivesAFailure) {
  const Outcome outcome =
      sweep({"train.steps=1", "eval.every=1", R"(checkpoint.best="/../../x,y",val/top1)"});
  EXPECT_TRUE(fails(outcome, 2, "1 of 2 runs failed"));
  EXPECT_THAT(outcome.err, HasSubstr("checkpoint.best is '/../../x,y'"));
  const Words names = run_names();
  ASSERT_EQ(names.size(), 2);
  EXPECT_EQ(status("out/" + names[0])["state"], "failed");
  EXPECT_EQ(status("out/" + names[1])["state"], "finished");
}

TEST_F(ManyRuns, AStoppedSweepSavesAndGoesOn) {
  const auto stop_by = [&](const std::function<void(Process&)>& stop, int signal) {
    Process job(here.path(), sweep_command({"seed=1,2", "train.steps=1e9"}));
    ASSERT_TRUE(job.prints("/1000000000"));
    stop(job);
    EXPECT_EQ(job.wait().status, 128 + signal);
    EXPECT_THAT(run_names(), ElementsAre("seed=1"));
    EXPECT_EQ(status("out/seed=1")["step"], folder("out/seed=1").checkpoints().steps().back());
  };
  stop_by([](Process& job) { job.signal(SIGINT); }, SIGINT);
  stop_by([&](Process& /*job*/) { EXPECT_TRUE(succeeds(graft({"stop", "out"}))); }, SIGTERM);
  stop_by([&](Process& /*job*/) { EXPECT_TRUE(succeeds(graft({"stop", "out/seed=1"}))); }, SIGTERM);
  EXPECT_EQ(read_json_object(folder("out/seed=1").record())["resumes"].size(), 2);
}

TEST_F(ManyRuns, StopSavesOnAllRanksAndWaits) {
  make_folder(here / "run/requests");
  here.write("run/requests/stop", "");  // Left by a `graft stop` that was killed.
  Process job(here.path(), train_command("classifier", "run", {"train.steps=1e9", "--nproc", "2"}));
  ASSERT_TRUE(job.prints("step 5/"));
  const Outcome outcome = graft({"stop", "run"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_FALSE(folder("run").is_locked());
  EXPECT_THAT(outcome.out,
              HasSubstr(str("stopped after step ", folder("run").checkpoints().steps().back(), ';')));
  EXPECT_EQ(job.wait().status, 128 + SIGTERM);
  EXPECT_TRUE(fails(graft({"stop", "run"}), 2, "no job is running in run (it is stopped)"));
}

TEST_F(ManyRuns, StopCutsSamplingShort) {
  const Process job(here.path(), train_command("classifier", "run", {"sample={every: 2, seconds: 1000}"}));
  ASSERT_TRUE(job.prints("sampling slowly"));
  ASSERT_TRUE(succeeds(graft({"stop", "run"})));
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(2));
}

TEST_F(ManyRuns, StopGoesByTheFilesForAJobOnAnotherMachine) {
  // The test plays that job, whose lock this machine does not see.
  make_folder(here / "run");
  here.write("run/run.json", "{}");
  Json heartbeat = {
      {"state", "running"}, {"step", 7}, {"heartbeat", wall_time()}, {"host", host_name() + "-2"}};
  write_file(folder("run").status(), to_text(heartbeat));
  Process stop(here.path(), graft_command({"stop", "run"}));
  ASSERT_TRUE(eventually([&] { return fs::exists(here / "run/requests/stop"); }));
  heartbeat["state"] = "failed";
  write_file(folder("run").status(), to_text(heartbeat));
  EXPECT_TRUE(fails(stop.wait(), 1, "failed before it could stop"));
  EXPECT_FALSE(fs::exists(here / "run/requests/stop"));
}

TEST_F(ManyRuns, RunsListsOldAndDamagedRunsAndNoOthers) {
  const auto copy = [&](const std::string& format, const std::string& name) {
    make_folder((here / name).parent_path());
    fs::copy(source_dir() / "tests/formats" / format / "run", here / name,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  };
  copy("1", "runs/a");
  copy("1-image-folder", "runs/b/deeper\x1b[2J");
  copy("1-tar", "runs/c");
  copy("1-tar", "runs/d");
  here.write("runs/c/config.yaml", "[");
  here.write("runs/d/status.json", R"({"state": 5})");
  make_folder(here / "runs/foreign");
  here.write("runs/foreign/run.json", R"({"status": "COMPLETED"})");
  fs::create_directory_symlink(".", here / "runs/loop");

  const Json rows = listed("runs");
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[0]["step"], 5);
  EXPECT_EQ(rows[0]["best"]["step"], 5);
  EXPECT_EQ(rows[1]["state"], "finished");
  EXPECT_EQ(rows[1]["best"], Json({{"metric", "val/loss"}, {"value", 1.93334723}, {"step", 8}}));
  EXPECT_EQ(rows[1]["config"]["data.train.source"], "image_folder");
  EXPECT_EQ(rows[2]["state"], "damaged");
  EXPECT_EQ(rows[3]["state"], "damaged");
  EXPECT_THAT(graft({"runs"}).out, HasSubstr("b/deeper\\u001b[2J  finished  8/8   val/loss 1.933 at 8"));
  EXPECT_TRUE(fails(graft({"runs", "absent"}), 2, "absent is not a folder"));
}

}  // namespace
}  // namespace graft::core
