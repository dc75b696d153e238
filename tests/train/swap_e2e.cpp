// Changing a job while it runs, by `graft set` or by `changes`.
#include <csignal>

#include "base/hash.h"
#include "checkpoint/requests.h"
#include "config/tree.h"
#include "support/process.h"

namespace graft::core {
namespace {

class Swap : public Workspace {
 protected:
  void SetUp() override { make_folder(here / "new"); }

  /// A run that goes on until it is told a length.
  static Words endless(const Words& more = {}) {
    return train_command("classifier", "run",
                         Words{"train.steps=1e9", "log.tensorboard=false", "--plugin-path", "new"} + more);
  }

  /// Returns the step at which the change took effect.
  int64_t set(const Words& settings) const {
    const Outcome outcome = graft(Words{"set", "run", "--json"} + settings);
    EXPECT_TRUE(succeeds(outcome));
    return outcome.status == 0 ? Json::parse(outcome.out).at("step").get<int64_t>() : 0;
  }

  /// The same without starting a program, for a test that must know how far the job is.
  Json ask(const Words& settings) const {
    const PendingRequest question(folder("run"), {{"set", settings}, {"folder", here.path().string()}});
    Json answer;
    EXPECT_TRUE(eventually([&] { return !(answer = question.answer()).is_null(); }));
    return answer;
  }

  /// Stops the job, and returns its last step.
  int64_t stop(Process& job) const {
    job.signal(SIGTERM);
    EXPECT_EQ(job.wait().status, 128 + SIGTERM);
    return Checkpoint(newest("run").parent_path()).step();
  }

  /// Trains the run's own config.yaml from the start, up to `step`.
  void expect_rerun_to_agree(int64_t step, const Words& more = {}) const {
    ASSERT_TRUE(succeeds(train(folder("run").config(), "again",
                               Words{str("train.steps=", step), "--plugin-path", "new"} + more)));
    EXPECT_EQ(newest_hash("again"), newest_hash("run"));
    EXPECT_EQ(newest_hash("again", optimizer_file), newest_hash("run", optimizer_file));
  }

  Arrays weights(const std::string& run_name) const { return read_safetensors(newest(run_name)); }
};

TEST_F(Swap, TheStateOfARemovedTermLeavesTheCheckpoints) {
  ASSERT_TRUE(succeeds(
      train("duel", "run", {"checkpoint.every=2", "changes=[{step: 3, set: {losses.penalty: null}}]"})));
  EXPECT_TRUE(
      Checkpoint(folder("run").checkpoints().path_of(2)).read(model_file).contains("losses.penalty.calls"));
  EXPECT_FALSE(weights("run").contains("losses.penalty.calls"));
}

TEST_F(Swap, TwoRanksTakeALossThatWasCompiledAfterTheyBegan) {
  const Words ranks{"--nproc", "2"};
  Process job(here.path(), endless(ranks));
  ASSERT_TRUE(job.prints("step 3/"));
  compile_late_loss("new/late.so", 2);

  // With rank 0 held, the step under way is known.
  const pid_t main_rank = read_json_object(folder("run").status()).at("pid");
  kill(main_rank, SIGSTOP);
  const PendingRequest question(folder("run"), {{"set", Words{"losses.class.use=late"}}, {"folder", "/"}});
  const auto logged = static_cast<int64_t>(series("run", "step").back());
  kill(main_rank, SIGCONT);
  Json answer;
  ASSERT_TRUE(eventually([&] { return !(answer = question.answer()).is_null(); }));
  ASSERT_TRUE(answer.contains("step")) << answer;
  const int64_t step = answer["step"];
  EXPECT_LE(step, logged + 3);  // The step under way may have had its verdict already.
  const std::string hash = hash_of(read_file(here / "new/late.so"));
  EXPECT_EQ(answer["plugins"]["late"], hash);
  ASSERT_TRUE(job.prints(str("step ", step + 2, '/')));

  const int64_t last = stop(job);
  EXPECT_EQ(weights("run").at("losses.class.calls").as<float>()[0], last - step + 1);
  EXPECT_THAT(read_file(folder("run").log(1)), HasSubstr(hash));
  EXPECT_THAT(read_file(folder("run").record()), HasSubstr(hash));
  expect_rerun_to_agree(last, ranks);
}

TEST_F(Swap, TheOptionsOfSchedulesAndTransformsChangeAndReplay) {
  const Words ranks{"--nproc", "2"};
  Process job(here.path(), endless(ranks + Words{"data.train.transforms=[jitter]", "data.workers=2",
                                                 "optim.model.schedule={use: inverse_sqrt, warmup: 2}"}));
  ASSERT_TRUE(job.prints("step 3/"));
  set({"data.train.transforms.0.amount=5", "optim.model.schedule.timescale=50"});
  const int64_t step = set({"data.train.transforms=[{use: jitter, amount: 90}, blend]"});
  EXPECT_TRUE(fails(graft({"set", "run", "data.train.transforms=[halve]"}), 2, "shape"));
  EXPECT_TRUE(fails(graft({"set", "run", "data.val.transforms=[halve]"}), 2, "data.val has a field 'image'"));
  EXPECT_TRUE(fails(graft({"set", "run", "data.train.transforms.0.amont=1"}), 2, "Did you mean"));
  ASSERT_TRUE(job.prints(str("step ", step + 2, '/')));
  const int64_t last = stop(job);
  expect_rerun_to_agree(last, ranks);
  ASSERT_TRUE(succeeds(
      train(folder("run").config(), "unchanged", ranks + Words{str("train.steps=", last), "changes=null"})));
  EXPECT_NE(newest_hash("unchanged"), newest_hash("run"));
}

TEST_F(Swap, ATransformChangesExactlyAtItsStepThoughBatchesAreLoadedAhead) {
  const Words common{"data.train.transforms=[{use: jitter, amount: 0}]", "optim.model.lr=0", "train.steps=6",
                     "data.workers=2"};
  ASSERT_TRUE(succeeds(train("classifier", "before", common)));
  ASSERT_TRUE(succeeds(train("classifier", "after", common + Words{"data.train.transforms.0.amount=90"})));
  ASSERT_TRUE(
      succeeds(train("classifier", "run",
                     common + Words{"changes=[{step: 4, set: {data.train.transforms.0.amount: 90}}]"})));
  std::vector<double> expected = series("after", "loss/class");
  const std::vector<double> before = series("before", "loss/class");
  ASSERT_NE(before.at(3), expected.at(3));
  std::copy_n(before.begin(), 3, expected.begin());
  EXPECT_EQ(series("run", "loss/class"), expected);
}

TEST_F(Swap, ItSurvivesAKillBeforeAndAfterTheNextCheckpoint) {
  compile_late_loss("new/late.so", 2);
  const Words command = endless({"--nproc", "2", "--resume", "auto"});
  const auto save = [&](const Process& job) {
    const size_t before = folder("run").checkpoints().steps().size();
    job.signal(SIGUSR1);
    ASSERT_TRUE(eventually([&] { return folder("run").checkpoints().steps().size() > before; }));
  };
  const auto kill_job = [&](Process& job) {
    job.signal(SIGKILL);
    job.wait();
    ASSERT_TRUE(eventually([&] { return !folder("run").is_locked(); }));
  };
  Process first(here.path(), command);
  ASSERT_TRUE(first.prints("step 3/"));
  save(first);
  const int64_t step = set({"losses.class.use=late", "optim.model.lr=3e-3"});
  kill_job(first);

  Process second(here.path(), command);
  ASSERT_TRUE(second.prints(str("from step ", step, ": losses.class.use=late optim.model.lr=0.003")));
  ASSERT_TRUE(second.prints(str("step ", step + 2, '/')));
  save(second);
  kill_job(second);

  Process third(here.path(), command);
  ASSERT_TRUE(third.prints("the changes so far hold"));
  ASSERT_TRUE(third.prints("steps/s"));
  const int64_t last = stop(third);
  EXPECT_EQ(load_config_file(folder("run").config()).at("changes")->children.size(), 1);
  expect_rerun_to_agree(last, {"--nproc", "2"});
}

TEST_F(Swap, ARefusedChangeLeavesNoTrace) {
  Process job(here.path(), endless({"--nproc", "2"}));
  ASSERT_TRUE(job.prints("step 3/"));
  const std::string config = read_file(folder("run").config());
  const std::vector<std::pair<Words, std::string>> refusals = {
      {{"losses.class.use=l3"}, "no plugin provides the loss 'l3'"},
      {{"losses.class.use=l2"}, "is of kind classification"},
      {{"losses.class.label_smoothing=7"}, "label_smoothing"},
      {{"losses.class.smoothing=0.1", "optim.model.lr=1"}, "unknown key 'losses.class.smoothing'"},
      {{"losses.class=null"}, "nothing to train with"},
      {{"losses.klass=null"}, "no term 'klass' to remove"},
      {{"losses.class={use: faulty, fault: value}"}, "the loss term 'class' is not finite"},
      {{"losses.more={use: faulty, slot: class, fault: gradient, start: 1e8}"}, "the gradient of model."},
      {{"losses.class={use: faulty, fault: build}"}, "it cannot be built"},
      {{"losses.class={use: faulty, fault: last_rank}"}, "it fails on one rank"},
      {{"model.width=3"}, "model.width cannot change while a job runs"},
      {{"train.step=3"}, "Did you mean 'train.steps'?"},
      {{"train.steps=2"}, "has already done"},
      {{"plugin_path=."}, "graft plugins install"},
      {{"nonsense"}, "is not an override"}};
  for (const auto& [settings, reason] : refusals)
    EXPECT_TRUE(fails(graft(Words{"set", "run"} + settings), 2, reason));
  EXPECT_EQ(read_file(folder("run").config()), config);
  expect_rerun_to_agree(stop(job), {"--nproc", "2"});
}

TEST_F(Swap, ATrialHasTheMicroBatchesOfARealStep) {
  Process job(here.path(), endless({"--nproc", "2", "train.micro_batch_size=16"}));
  ASSERT_TRUE(job.prints("step 3/"));
  EXPECT_TRUE(
      fails(graft({"set", "run", "losses.class={use: faulty, fault: last_rank}"}), 2, "with 16 samples"));
  stop(job);
}

TEST_F(Swap, AFileOnDiskCountsOnlyOnceItsLossIsNamedAgain) {
  compile_late_loss("new/late.so", 1);
  fs::copy(here / "new/late.so", here / "first.so");
  Process job(here.path(), endless({"losses.class.use=late", "optim.model.lr=0",
                                    "losses.plain={use: cross_entropy, slot: class}"}));
  ASSERT_TRUE(job.prints("step 3/"));
  File::create(here / "new/late.so").write("no library");
  const int64_t reweighted = set({"losses.class.weight=0.5"});
  compile_late_loss("new/late.so", 3);
  const int64_t rebuilt = set({"losses.class.use=late"});
  const int64_t last = stop(job);

  const auto factor = [&](int64_t step) {
    const Json line = metrics("run").at(static_cast<size_t>(step - 1));
    return line["loss/class"].get<double>() / line["loss/plain"].get<double>();
  };
  EXPECT_NEAR(factor(reweighted), 1, 1e-5);
  EXPECT_NEAR(factor(rebuilt - 1), 1, 1e-5);
  EXPECT_NEAR(factor(rebuilt), 3, 1e-5);
  EXPECT_EQ(weights("run").at("losses.class.calls").as<float>()[0], last - rebuilt + 1);
}

TEST_F(Swap, RatesIntervalsAndTheLimitChange) {
  Process job(here.path(), endless());
  ASSERT_TRUE(job.prints("step 3/"));
  const int64_t step =
      ask({"optim.model.lr=0.5", "log.every=7", "checkpoint.every=11", "eval.every=13", "checkpoint.keep=0"})
          .at("step");
  ASSERT_TRUE(job.prints(str("step ", ((step / 7) + 6) * 7, '/')));
  const pid_t pid = job.pid();
  kill(pid, SIGSTOP);
  const int64_t limit = static_cast<int64_t>(series("run", "step").back()) + 30;
  const PendingRequest question(folder("run"), {{"set", Words{str("train.steps=", limit)}}, {"folder", "/"}});
  kill(pid, SIGCONT);
  ASSERT_TRUE(succeeds(job.wait()));

  for (const Json& line : metrics("run")) {
    const int64_t at = line["step"];
    EXPECT_EQ(line.contains("loss/class"), at < step || at % 7 == 0 || at == limit) << at;
    EXPECT_EQ(line.contains("val/loss"), at >= step && (at % 13 == 0 || at == limit)) << at;
    EXPECT_EQ(line.value("lr/model", 0.5), at < step ? 0.01 : 0.5) << at;
  }
  const std::vector<int64_t> saved = folder("run").checkpoints().steps();
  EXPECT_EQ(saved.front(), (step + 10) / 11 * 11);
  EXPECT_EQ(saved.back(), limit);
  EXPECT_TRUE(fails(graft({"set", "run", "log.every=1"}), 2, "no job is running in run (it is finished)"));
  EXPECT_TRUE(fails(graft({"set", "new", "log.every=1"}), 2, "is not a run folder"));
}

TEST_F(Swap, PlannedChangesAddReweightAndRemoveTerms) {
  compile_late_loss("new/late.so", 2);
  const std::string changes = R"(changes=[
      {step: 9, set: {losses.more.weight: 0.5}},
      {step: 5, set: {losses: {more: {use: late, slot: class}}}},
      {step: 13, set: {losses.class: null}},
      {step: 21, set: {train.steps: 24}}])";
  const Words plan{"--plugin-path", "new", "checkpoint.every=1", "checkpoint.keep=0", changes};
  ASSERT_TRUE(succeeds(train("classifier", "run", plan)));
  EXPECT_EQ(series("run", "loss/class").size(), 12);
  EXPECT_EQ(series("run", "loss/more").size(), 20);
  EXPECT_EQ(weights("run").at("losses.more.calls").as<float>()[0], 20);
  for (const int64_t step : {4, 5, 12, 20}) {
    ASSERT_TRUE(succeeds(
        train("classifier", str(step), plan + Words{"--resume", folder("run").checkpoints().path_of(step)})));
    EXPECT_EQ(newest_hash(str(step)), newest_hash("run")) << step;
  }
  const Json validation = Json::parse(graft({"eval", "run", "--json", "--plugin-path", "new"}).out);
  EXPECT_DOUBLE_EQ(validation.at("val/loss"), 0.5 * validation.at("val/loss/more").get<double>());

  // An override on resuming wins over the change that had set the same key.
  ASSERT_TRUE(succeeds(
      train("run/config.yaml", "run", {"--resume", "latest", "--plugin-path", "new", "train.steps=26"})));
  EXPECT_EQ(series("run", "step").back(), 26);
}

TEST_F(Swap, APlanThatCannotWorkFailsAtOnceOrLosesNothing) {
  const auto planned = [&](const std::string& changes) {
    return train("classifier", "run", {"changes=" + changes});
  };
  EXPECT_TRUE(fails(planned("[{step: 9, set: {losses.class.use: l3}}]"), 2, "the change at step 9"));
  EXPECT_TRUE(fails(planned("[{step: 0, set: {log.every: 1}}]"), 2, "at least 1"));
  EXPECT_TRUE(fails(planned("[{set: {log.every: 1}}]"), 2, "needs `step` and `set`"));
  EXPECT_TRUE(fails(planned("{step: 3}"), 2, "must be a list"));
  EXPECT_FALSE(fs::exists(here / "run"));
  EXPECT_TRUE(
      fails(planned("[{step: 9, set: {losses.class: {use: faulty, fault: build}}}]"), 2, "cannot be built"));
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(8));
}

TEST_F(Swap, AThousandLeaveMemoryFlat) {
  compile_late_loss("new/late.so", 2);
  Json plan = Json::array();
  for (int step = 1; step <= 1000; ++step) {
    plan.push_back(
        {{"step", step}, {"set", {{"losses.class.use", step % 2 == 0 ? "late" : "cross_entropy"}}}});
  }
  ASSERT_TRUE(succeeds(
      train("classifier", "run",
            {"--plugin-path", "new", "train.steps=1000", "log.every=100", "changes=" + plan.dump()})));
  const std::vector<double> peaks = series("run", "perf/peak_memory_mb");
  std::cout << "peak memory after 100 and 1,000 swaps: " << peaks.front() << ' ' << peaks.back() << '\n';
  EXPECT_LT(peaks.back() - peaks.front(), 2);
}

}  // namespace
}  // namespace graft::core
