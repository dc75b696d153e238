#include "config/config.h"

#include "support/support.h"

namespace graft::core {
namespace {

Node with_overrides(const std::string& yaml, const std::vector<std::string>& overrides = {}) {
  Node tree = parse_yaml(yaml, "a.yaml", "/configs");
  apply_overrides(tree, overrides);
  return tree;
}

/// Reads a few typical options, and returns the resolved config.
Json resolve(Node tree) {
  Config config(std::move(tree));
  const Section train = config.root()["train"];
  train.integer("steps", 1, Range::at_least(1), "");
  train.real("rate", 0.5, {}, "");
  train.flag("flip", true, "");
  train.text("name", "", "");
  train.path("path", false, "");
  train.length("warmup", "0", "");
  const Section loss = config.root()["loss"];
  loss.real("weight", 1, {}, "");
  if (loss.text("use", "a", "") == "a") loss.own().real("delta", 1, {}, "");
  loss.own().real("gamma", 1, {}, "");
  config.reject_unknown();
  return config.resolved();
}

std::string refusal(const std::string& yaml, const std::vector<std::string>& overrides = {}) {
  return input_error([&] { resolve(with_overrides(yaml, overrides)); });
}

TEST(Config, ReadsValuesByTheirDeclaredType) {
  const Json train =
      resolve(with_overrides("\xef\xbb\xbftrain:\r\n  steps: 1_000\r\n  rate: 1e-4\r\n  flip: off\r\n  name: "
                             "no\r\n  path: données/é\r\n  warmup: ~\r\n"))["train"];
  EXPECT_EQ(train, Json({{"steps", 1000},
                         {"rate", 1e-4},
                         {"flip", false},
                         {"name", "no"},
                         {"path", "/configs/données/é"},
                         {"warmup", 0}}));
  EXPECT_EQ(resolve(with_overrides("train: {steps: 1e6, flip: Yes}"))["train"]["steps"], 1000000);
}

TEST(Config, AnIndexReachesIntoADefaultList) {
  const auto betas = [](const std::string& word) {
    Config config(with_overrides("", {word}));
    std::vector<double> values = config.root().reals("betas", {0.9, 0.999}, {0, 1}, "");
    config.reject_unknown();
    return values;
  };
  EXPECT_THAT(betas("betas.1=0.99"), ElementsAre(0.9, 0.99));
  EXPECT_THAT(input_error([&] { betas("betas.1=2"); }), HasSubstr("but it is '2'"));
  EXPECT_THAT(input_error([&] { betas("betas.3=0.5"); }), HasSubstr("neither one of them nor the next"));
}

Json resolved_list(const std::string& yaml, const std::vector<std::string>& overrides = {}) {
  Config config(with_overrides(yaml, overrides));
  for (const Section& entry : config.root().items("list", "")) {
    entry.text("use", Section::required, "");
    entry.integer("size", 1, {}, "");
  }
  config.reject_unknown();
  return value_at(config.resolved(), "list");
}

TEST(Config, ListsOfComponentsTakeNamesSectionsAndIndices) {
  const Json both = Json::parse(R"([{"use": "a", "size": 1}, {"use": "b", "size": 2}])");
  EXPECT_EQ(resolved_list("list: [a, {use: b, size: 2}]"), both);
  EXPECT_EQ(resolved_list("list: [a, b]", {"list.1.size=2"}), both);
  EXPECT_EQ(resolved_list("list: [a]", {"list.1={use: b, size: 2}"}), both);
  EXPECT_EQ(resolved_list("list: [c, d, e]", {"list=[a, b]", "list.1.size=2"}), both);
  EXPECT_EQ(resolved_list("", {"list.0=a", "list.1.use=b", "list.1.size=2"}), both);
  for (const char* alone : {"list: a", "list: {use: a}"}) {
    EXPECT_EQ(resolved_list(alone), Json::array({both[0]}));
    EXPECT_EQ(resolved_list(alone, {"list.1={use: b, size: 2}"}), both);
  }

  const auto refused = [](const std::string& yaml, const std::vector<std::string>& overrides = {}) {
    return input_error([&] { resolved_list(yaml, overrides); });
  };
  EXPECT_THAT(refused("list:\n- a\n- {use: b, sise: 2}"), HasSubstr("a.yaml:3: unknown key 'list.1.sise'"));
  EXPECT_THAT(refused("list: [{size: 2}]"), HasSubstr("list.0.use"));
  EXPECT_THAT(refused("list: [a]", {"list.2=b"}), HasSubstr("neither one of them nor the next"));
  EXPECT_THAT(refused("list: [a, b]", {"list.0=null"}), HasSubstr("give the whole list without it"));
  EXPECT_THAT(refused(str("list: [", join(std::vector<std::string>(101, "a")), ']')), HasSubstr("100"));
}

TEST(Config, NamesTheKeyAndTheLineOfAMistake) {
  EXPECT_EQ(refusal("train:\n  stepz: 3"),
            "a.yaml:2: unknown key 'train.stepz'. Did you mean 'train.steps'?");
  EXPECT_THAT(refusal("steps: 3"), HasSubstr("Did you mean 'train.steps'?"));
  EXPECT_THAT(refusal("train: {steps: many}"),
              HasSubstr("a.yaml:1: train.steps must be an integer, at least 1, but it is 'many'"));
  EXPECT_THAT(refusal("train: {steps: 0}"), HasSubstr("at least 1"));
  EXPECT_THAT(refusal("train: {steps: 2.5}"), HasSubstr("must be an integer"));
  EXPECT_THAT(refusal("train: {rate: nan}"), HasSubstr("must be a number"));
  EXPECT_THAT(refusal("train: {warmup: 5 minutes}"), HasSubstr("must be a length"));
  EXPECT_THAT(refusal("train: 3"), HasSubstr("train must be a section"));
  EXPECT_THAT(refusal("train:\n  steps: 1\n  steps: 2"),
              HasSubstr("a.yaml:3: the key 'steps' is given twice"));
  EXPECT_THAT(refusal("train:\n\tsteps: 1"), HasSubstr("a.yaml:2: this line is indented with a tab"));
  EXPECT_THAT(refusal("train:\n\u00a0 steps: 1"), HasSubstr("a.yaml:2: this line has a no-break space"));
  EXPECT_THAT(refusal("train:\n  name:\u00a0x"), HasSubstr("a.yaml:2: this line has a no-break space"));
  EXPECT_EQ(resolve(with_overrides("train: {name: 'a:\u00a0x'}  # b:\u00a0y"))["train"]["name"], "a:\u00a0x");
  EXPECT_THAT(refusal("train: {}\n---\nloss: {}"), HasSubstr("a.yaml:2: a config is one YAML document"));
  EXPECT_THAT(refusal(","), HasSubstr("a config is one YAML document"));
  EXPECT_THAT(refusal("train: {steps: [1"), HasSubstr("not valid YAML"));
  EXPECT_THAT(refusal("{}", {"train.rat=1"}),
              HasSubstr("the command line: unknown key 'train.rat'. Did you mean 'train.rate'?"));
  EXPECT_THAT(refusal("{}", {"train.rate"}), HasSubstr("is not an override"));
}

TEST(Config, AnotherComponentDropsOnlyItsPredecessorsOptions) {
  const std::string yaml = "loss: {use: a, weight: 3, delta: 2, gamma: 2}";
  EXPECT_EQ(resolve(with_overrides(yaml, {"loss.use=b"}))["loss"],
            Json({{"weight", 3.0}, {"use", "b"}, {"gamma", 1.0}}));
  EXPECT_EQ(resolve(with_overrides(yaml, {"loss.gamma=5", "loss.use=b"}))["loss"]["gamma"], 5);
  EXPECT_EQ(resolve(with_overrides(yaml, {"loss.use=a"}))["loss"]["gamma"], 2);
  EXPECT_THAT(refusal(yaml, {"loss.use=b", "loss.delta=1"}), HasSubstr("unknown key 'loss.delta'"));
}

TEST(Config, ExtendsMergesAndKeepsEachFilesOwnFolder) {
  const Scratch scratch;
  scratch.write("base/one.yaml", "train: {steps: 5, rate: 1, path: data}");
  scratch.write("base/two.yaml", "train: {rate: 2}");
  const Json train = resolve(load_config_file(
      scratch.write("top.yaml", "extends: [base/one.yaml, base/two.yaml]\ntrain: {steps: 7}")))["train"];
  EXPECT_EQ(train["steps"], 7);
  EXPECT_EQ(train["rate"], 2);
  EXPECT_EQ(train["path"], (scratch / "base/data").string());
  EXPECT_EQ(resolve(with_overrides("{}", {"train.path=a: #b"}))["train"]["path"],
            (fs::current_path() / "a: #b").string());
  EXPECT_THAT(input_error([&] { load_config_file(scratch.write("loop.yaml", "extends: loop.yaml")); }),
              HasSubstr("extends itself"));
}

TEST(Config, TheResolvedFormMeansTheSameAgain) {
  for (const char* name : {"'null'", "'a: b'", "'*'", "'1e3'", R"("tab\there")"}) {
    const Json first = resolve(with_overrides(
        str("train: {rate: 0.1234567890123456, warmup: 2.5 epochs, path: 'x #y', name: ", name, "}")));
    EXPECT_EQ(resolve(parse_yaml(to_yaml(first), "again", "/elsewhere")), first);
    EXPECT_EQ(resolve(tree_of(first, "again")), first);
  }
}

TEST(Config, AliasesAndNestingAreBounded) {
  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 20; ++i)
    laughs += str('a', i, ": &a", i, " [", join(std::vector(8, str("*a", i - 1))), "]\n");
  EXPECT_THAT(refusal(laughs), HasSubstr("past the limit"));
  EXPECT_THAT(refusal("a: &a [*a]"), HasSubstr("levels deep"));
  EXPECT_THAT(refusal(std::string(100000, '[')), HasSubstr("a.yaml"));
}

TEST(Length, TakesStepsEpochsAndTimes) {
  const auto length = [](const char* text) { return parse_length(text).value_or(Length{-1}); };
  EXPECT_EQ(length("1_000").steps(7), 1000);
  EXPECT_EQ(length("2.5 epochs").steps(10), 25);
  EXPECT_EQ(length("2\u00a0epochs").steps(10), 20);
  EXPECT_EQ(length("0.01ep").steps(10), 1);
  EXPECT_EQ(length("1.5h").amount, 5400);
  EXPECT_EQ(length("01:30:05").amount, 5405);
  for (const char* bad : {"", "epochs", "-1", "1.5", "3 weeks", "1:2"})
    EXPECT_FALSE(parse_length(bad)) << bad;
}

}  // namespace
}  // namespace graft::core
