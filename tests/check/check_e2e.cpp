// `graft check`: it finds each kind of mistake, and none in the bundled plugins.
#include "support/process.h"

namespace graft::core {
namespace {

struct Mistake {
  std::string name;
  Words arguments;
  std::string check;
  std::string note;
};

Mistake in_model(const std::string& fault, const std::string& check, const std::string& note) {
  return {fault, {"broken_model", "model.fault=" + fault}, check, note};
}

Mistake in_source(const std::string& fault, const std::string& check, const std::string& note) {
  return {"source_" + fault, {"broken_source", "data.train.fault=" + fault}, check, note};
}

Mistake in_optimizer(const std::string& fault, const std::string& check, const std::string& note) {
  return {"optimizer_" + fault, {"broken_optimizer", "optimizer.fault=" + fault}, check, note};
}

std::vector<Mistake> mistakes() {
  const fs::path bad = build_dir() / "tests/plugins/bad";
  return {
      {"hollow", {bad / "hollow.so"}, "manifest", "has no hooks for it"},
      {"chatty", {bad / "chatty.so"}, "exports", "find_nothing"},
      {"bad_default", {"bad_default"}, "options", "share"},
      {"loss_detach", {"broken_loss", "loss.fault=detach"}, "finite_differences", "gives the slope"},
      {"hang", {"broken_model", "model.fault=hang", "--timeout", "3"}, "forward", "did not end within 3 s"},
      in_model("crash", "forward", "crashed with signal 11"),
      in_model("exit", "forward", "ended the process"),
      in_model("nan", "forward", "'copy' is not finite"),
      in_model("sample", "sample", "'input' is not finite"),
      in_model("sample_writes", "sample", "model.second.bias"),
      in_model("unused", "gradients", "model.spare"),
      in_model("backward", "finite_differences", "model.first.weight"),
      in_model("random", "repeatable", "does not come from the host"),
      in_model("sample_state", "repeatable", "sampling changes what is learnt"),
      in_model("state", "resume", "not in a parameter or buffer"),
      in_model("bf16", "bf16", "but in fp32 it is"),
      in_model("leak", "leaks", "each time"),
      in_model("leak_once", "leaks", "after `destroy`"),
      in_model("item", "device", "main memory"),
      in_model("mask", "device", "waits for the device in aten::index"),
      in_model("fixed", "device", "aten::zeros"),
      in_model("fixed_in_build", "device", "aten::add"),
      in_model("drift", "ranks", "different weights"),
      in_model("lone_rank", "ranks", "cannot be the second"),
      {"region_state", {"blocks", "model.fault=state"}, "recompute", "changes what is learnt"},
      in_optimizer("state", "resume", "state"),
      in_optimizer("item", "device", "main memory"),
      in_optimizer("global", "shards", "depends on the others"),
      {"schedule_state", {"broken_schedule"}, "rates", "keeps state"},
      {"transform_state", {"jitter", "transform.fault=state"}, "batches", "keeps state"},
      {"transform_ranks", {"blend", "transform.gathers=false"}, "batches", "on two ranks"},
      {"metric_means", {"broken_metric"}, "scores", "size of the batches"},
      in_source("shape", "items", "its 'value' is"),
      in_source("order", "repeatable", "other items"),
      in_source("leak", "leaks", "after `destroy`")};
}

class Checking : public Workspace {
 protected:
  Outcome check(const Words& arguments) const {
    return graft(Words{"check"} + arguments + Words{"train.threads=1"});
  }

  void expect_to_pass(const Words& arguments) const {
    const Outcome outcome = check(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out, Not(HasSubstr("a later host need not have")));
  }
};

class Mistakes : public Checking, public ::testing::WithParamInterface<Mistake> {};

TEST_P(Mistakes, AreFound) {
  const Mistake& mistake = GetParam();
  const Outcome outcome = check(mistake.arguments + Words{"--only", mistake.check, "--json"});
  ASSERT_EQ(outcome.status, 1) << outcome.out << outcome.err;
  const Json finding = Json::parse(outcome.out).at(0);
  EXPECT_EQ(finding["check"], mistake.check);
  EXPECT_EQ(finding["result"], "failed");
  EXPECT_THAT(finding["note"].get<std::string>(), HasSubstr(mistake.note));
}

INSTANTIATE_TEST_SUITE_P(All, Mistakes, ::testing::ValuesIn(mistakes()),
                         [](const auto& test) { return test.param.name; });

TEST_F(Checking, TheSameComponentsPassWithoutTheirMistakes) {
  for (const char* name : {"broken_model", "broken_loss", "broken_source", "plain_c", "counting",
                           "broken_optimizer", "jitter", "blend", "halve", "crowd"})
    expect_to_pass({name});
  expect_to_pass({"penalty", source_dir() / "tests/plugins/duel.yaml"});
  expect_to_pass({"broken_model", "model.fault=declared_surrogate", "--only", "finite_differences"});
}

TEST_F(Checking, ItNotesWhatMayNotTravel) {
  const Outcome outcome = check({"broken_model", "model.fault=unlisted", "--only", "exports,forward"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("needs glibc 2."), HasSubstr("no other library"), HasSubstr("aten::sgn")));
}

TEST_F(Checking, WhatCannotBeCheckedDoesNotPass) {
  const Outcome without_weights = check({"lpips"});
  EXPECT_EQ(without_weights.status, 2);
  EXPECT_THAT(without_weights.out, HasSubstr("it needs a CONFIG or overrides"));
  EXPECT_TRUE(fails(check({"l3"}), 2, "no plugin provides 'l3'"));
  EXPECT_TRUE(fails(check({"absent.so"}), 2, "is not a file"));
  EXPECT_TRUE(fails(check({"l2", "--only", "leak"}), 2, "Did you mean 'leaks'?"));
  EXPECT_TRUE(fails(check({"broken_model", smoke_config()}), 2, "names nothing of broken_model"));
}

/// Without those that need weights, losses or a server, which have tests of their own.
Words bundled_libraries() {
  const Words apart{"perceptual", "stand_in", "metrics", "mlflow", "tables", "text"};
  Words names;
  for (const fs::path& folder : list_folder(source_dir() / "plugins")) {
    if (fs::exists(folder / "CMakeLists.txt") && std::ranges::count(apart, folder.filename().string()) == 0)
      names.push_back(folder.filename());
  }
  return names;
}

class Bundled : public Checking, public ::testing::WithParamInterface<std::string> {};

TEST_P(Bundled, PassesEveryCheck) { expect_to_pass({GetParam(), "--timeout", "300"}); }

INSTANTIATE_TEST_SUITE_P(All, Bundled, ::testing::ValuesIn(bundled_libraries()),
                         [](const auto& test) { return test.param; });

class Example : public Checking, public ::testing::WithParamInterface<std::string> {};

TEST_P(Example, PassesEveryCheck) { expect_to_pass({GetParam(), set_up_example(GetParam())}); }

INSTANTIATE_TEST_SUITE_P(All, Example, ::testing::ValuesIn(examples()),
                         [](const auto& test) { return test.param; });

TEST_F(Checking, TheMetricsPassToo) {
  expect_to_pass({"metrics", source_dir() / "tests/references/parrot.yaml"});
  expect_to_pass({"metric:ssim"});
  expect_to_pass({"confusion"});
}

TEST_F(Checking, TheSourcesPassOnDataOfTheirKinds) {
  const fs::path inputs = source_dir() / "tests/inputs";
  here.write("table.csv", "image,label\nrgb.png,a\ngrey.png,b\n");
  here.write("notes/rgb.txt", "one");
  here.write("notes/grey.txt", "another");
  make_folder(here / "pictures");
  for (const char* name : {"rgb.png", "grey.png"})
    fs::copy(inputs / "images" / name, here / "pictures" / name);
  const Words labelled{"data.train.size=8", "data.train.fields={image: {type: image}, label: {type: class}}"};
  expect_to_pass(Words{"manifest", "data.train.path=table.csv", "data.train.root=pictures"} + labelled);
  expect_to_pass(Words{"parquet", str("data.train.path=", inputs / "tables/hub/data/train-*")} + labelled);
  expect_to_pass({"paired_folders", "data.train.size=8",
                  "data.train.fields={image: {folder: pictures}, text: {folder: notes}}"});
  expect_to_pass({"source:text", "data.train.path=notes", "data.train.length=4"});
}

TEST_F(Checking, TheStandInPassesToo) {
  expect_to_pass({"stand_in", "losses.pair.use=l2", "losses.critic.use=bce"});
}

}  // namespace
}  // namespace graft::core
