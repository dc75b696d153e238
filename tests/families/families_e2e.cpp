// What must hold for every model family. A family joins by having configs/<family>/smoke.yaml, and an
// example by being in plugins/examples.
#include <csignal>
#include <numeric>
#include <thread>

#include "base/random.h"
#include "base/system.h"
#include "config/tree.h"
#include "support/process.h"

namespace graft::core {
namespace {

Words families() {
  Words names;
  for (const fs::path& folder : list_folder(source_dir() / "configs")) names.push_back(folder.filename());
  return names;
}

class Family : public Workspace, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const bool is_example = std::ranges::count(examples(), GetParam()) > 0;
    config_ = is_example ? set_up_example(GetParam()) : smoke_config(GetParam());
  }

  const std::string& config() const { return config_; }

  /// Short epochs of 4 steps, and a warm-up and an EMA on every network: all the state there can be.
  Words stateful() const {
    Words overrides{"train.steps=10",     "train.batch_size=4", "data.train.limit=17", "log.every=1",
                    "checkpoint.every=1", "checkpoint.keep=0",  "eval.every=5",        "data.val.limit=5",
                    "eval.samples=false", "sample.every=0"};
    const Json components =
        Json::parse(graft({"plugins", load_config_file(config()).at("model.plugin")->text, "--json"}).out);
    for (const Json& stage : components.at(0).at("stages")) {
      for (const Json& phase : stage["phases"]) {
        overrides.push_back(
            str("optim.", phase["network"].get<std::string>(),
                "={schedule: {use: cosine, warmup: 3}, ema: {decay: 0.9, warmup: crowsonkb}}"));
      }
    }
    return overrides;
  }

  void expect_exact_resumes(const Words& extra, const std::vector<int64_t>& stops) const {
    const Words overrides = stateful() + extra;
    ASSERT_TRUE(succeeds(train(config(), "whole", overrides)));
    EXPECT_THAT(series("whole", "step"), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
    for (const int64_t stop : stops) {
      const std::string name = str("cut", stop);
      copy_up_to(stop, "whole", name);
      const Outcome resumed = train(config(), name, overrides + Words{"--resume", "auto"});
      ASSERT_TRUE(succeeds(resumed));
      EXPECT_THAT(resumed.out, HasSubstr(str("after step ", stop, '\n')));
      expect_same_results(name, "whole");
    }
  }

 private:
  std::string config_;
};

/// The slower tests, which the examples are spared.
class BundledFamily : public Family {};

// In the warm-up, at an epoch's end, on a validation, and inside an epoch.
TEST_P(Family, ResumesByteForByte) { expect_exact_resumes({}, {2, 4, 5, 7}); }

TEST_P(Family, ResumesByteForByteInBf16WithMicroBatches) {
  expect_exact_resumes({"train.precision=bf16", "train.micro_batch_size=3"}, {3});
}

TEST_P(Family, ResumesByteForByteInFp16) {
  expect_exact_resumes({"train.precision=fp16", "train.loss_scale_growth=2"}, {5});
}

TEST_P(Family, ResumesByteForByteOnTwoRanks) { expect_exact_resumes({"--nproc", "2"}, {6}); }

TEST_P(BundledFamily, AllRanksEndWithTheSameWeights) {
  const Outcome outcome =
      graft({"check", GetParam(), config(), "--only", "ranks", "train.threads=1", "train.batch_size=5"});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_P(Family, TrainsWithAnotherLossByConfigAlone) {
  const std::map<std::string, std::string> others = {
      {"pair", "huber"}, {"classification", "focal"}, {"critic", "lsgan"}, {"generator", "lsgan"}};
  const Words short_run{"train.steps=30", "log.every=5", "eval.every=30", "eval.samples=false",
                        "sample.every=0"};
  ASSERT_TRUE(succeeds(train(config(), "usual", short_run)));
  const Json slots = Json::parse(graft({"plugins", GetParam(), "--json"}).out).at(0).at("slots");
  Words swapped;
  const Node usual = load_config_file(folder("usual").config());
  for (const Node& term : usual.at("losses")->children) {
    for (const Json& slot : slots) {
      if (term.is_map() && slot["name"] == term.at("slot")->text && others.contains(slot["kind"]))
        swapped.push_back(str("losses.", term.key, ".use=", others.at(slot["kind"])));
    }
  }
  ASSERT_TRUE(succeeds(train(config(), "other", short_run + swapped)));
  EXPECT_NE(newest_hash("other"), newest_hash("usual"));
  double best_share = INFINITY;  // Of a term's first value; a GAN's other terms rise.
  for (const Node& term : usual.at("losses")->children) {
    if (const std::vector<double> values = series("other", "loss/" + term.key);
        !values.empty() && values.front() > 0)
      best_share = std::min(best_share, values.back() / values.front());
  }
  EXPECT_LT(best_share, 0.97) << join(swapped);
}

TEST_P(Family, WeightsDependOnNeitherWorkersNorValidationNorSampling) {
  const Words common{"train.steps=6", "sample.count=2"};
  ASSERT_TRUE(
      succeeds(train(config(), "quiet", common + Words{"eval.every=0", "sample.every=0", "data.workers=0"})));
  ASSERT_TRUE(
      succeeds(train(config(), "busy", common + Words{"eval.every=2", "sample.every=3", "data.workers=4"})));
  EXPECT_EQ(newest_hash("busy"), newest_hash("quiet"));
  EXPECT_EQ(series("busy", "val/loss").size(), 4);
}

TEST_P(BundledFamily, LearnsInEveryPrecision) {
  // The term that falls most in fp32; a GAN's others rise.
  std::map<std::string, Json> falls;
  for (const char* precision : {"fp32", "bf16", "fp16"}) {
    ASSERT_TRUE(succeeds(train(config(), precision,
                               {str("train.precision=", precision), "train.steps=40", "log.every=10",
                                "eval.every=0", "sample.every=0"})));
    const std::vector<Json> lines = metrics(precision);
    for (const auto& [name, first] : lines.front().items()) {
      if (name.starts_with("loss/") && split(name, '/').size() == 2)
        falls[name][precision] = first.get<double>() - lines.back().at(name).get<double>();
    }
  }
  const Json fall =
      std::ranges::max_element(falls, {}, [](const auto& entry) { return entry.second["fp32"]; })->second;
  std::cout << "fall of the loss: " << fall << '\n';
  const double expected = fall["fp32"];
  EXPECT_GT(expected, 0);
  EXPECT_NEAR(fall["bf16"], expected, 0.25 * expected);
  EXPECT_NEAR(fall["fp16"], expected, 0.25 * expected);
  EXPECT_NE(newest_hash("bf16"), newest_hash("fp32"));
}

/// `tests/soak/run families` runs it with GRAFT_KILLS=200.
TEST_P(BundledFamily, SurvivesSigkills) {
  const int64_t kills = environment("GRAFT_KILLS").empty() ? 8 : std::stoi(environment("GRAFT_KILLS"));
  const Words overrides = stateful() + Words{str("train.steps=", 12 * kills), "checkpoint.keep=2",
                                             "sample.every=7", "sample.count=1"};
  ASSERT_TRUE(succeeds(train(config(), "whole", overrides)));
  const std::vector<double> seconds = series("whole", "perf/compute_seconds");
  const double step_time =
      std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(seconds.size());

  Random random(Key(0) / "kills");
  int64_t killed = 0;
  for (int64_t round = 0; round < kills; ++round) {
    Process process(here.path(), train_command(config(), "killed", overrides + Words{"--resume", "auto"}));
    // Most kills fall among the steps and saves, and some into the start-up.
    const bool early = round % 8 == 7;
    if (!early) {
      ASSERT_TRUE(process.prints("steps an epoch")) << process.wait().err;
    }
    // A small model's steps can all pass before a busy disk has taken its first checkpoint.
    if (round == 0) {
      ASSERT_TRUE(eventually([&] { return !folder("killed").checkpoints().steps().empty(); }));
    }
    std::this_thread::sleep_for(
        std::chrono::duration<double>(random.uniform(0, early ? 0.6 : 12 * step_time)));
    process.signal(SIGKILL);
    const Outcome outcome = process.wait();
    ASSERT_TRUE(outcome.status == -SIGKILL || outcome.status == 0) << outcome.err;
    ASSERT_THAT(outcome.err, Not(HasSubstr("damaged")));
    killed += outcome.status == 0 ? 0 : 1;
  }
  std::cout << killed << " kills, up to " << newest("killed").parent_path().filename() << '\n';
  EXPECT_GE(killed, kills * 3 / 4);
  ASSERT_TRUE(succeeds(train(config(), "killed", overrides + Words{"--resume", "auto"})));
  expect_same_results("killed", "whole");
}

TEST_P(Family, SamplesEvaluatesAveragesAndExports) {
  ASSERT_TRUE(succeeds(train(config(), "run", stateful())));
  fs::copy(newest("run").parent_path(), here / "alone");
  ASSERT_TRUE(succeeds(graft({"sample", "alone", "--out", "out"})));
  EXPECT_FALSE(list_folder(here / "out").empty());
  const double logged = series("run", "val/loss").back();
  EXPECT_NEAR(Json::parse(graft({"eval", "alone", "--json"}).out).at("val/loss"), logged,
              1e-5 * std::abs(logged));
  EXPECT_NE(graft({"eval", "alone", "--no-ema"}).out, graft({"eval", "alone"}).out);

  ASSERT_TRUE(succeeds(graft({"average", "run", "--last", "1", "--out", "one.safetensors"})));
  EXPECT_EQ(largest_error(read_safetensors(here / "one.safetensors"), read_safetensors(newest("run"))), 0);
  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "net.pt"})));
  EXPECT_THAT(graft({"sample", "run", "--weights", "net.pt", "--out", "again"}).err, Not(HasSubstr("error")));
}

TEST_P(Family, EveryRecipeIsValid) {
  for (const fs::path& recipe : list_folder(fs::path(config()).parent_path())) {
    if (recipe.extension() != ".yaml") continue;
    // The batch is looked for only once the whole config has been accepted.
    EXPECT_TRUE(fails(graft({"probe", recipe, "--weights", "w", "--batch", "absent", "--out", "o"}), 2,
                      "cannot read absent"))
        << recipe;
  }
}

INSTANTIATE_TEST_SUITE_P(All, Family, ::testing::ValuesIn(families()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(All, BundledFamily, ::testing::ValuesIn(families()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Examples, Family, ::testing::ValuesIn(examples()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace graft::core
