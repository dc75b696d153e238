// What is generated from the declared options: shell completion, and the schema. tests/crosscheck/schema.py
// tries the schema with a validator.
#include "support/process.h"

namespace graft::core {
namespace {

class ShellCompletion : public Workspace {
 protected:
  /// Which paths are offered, and then the words.
  Words completions_of(const std::string& typed) const {
    const Outcome outcome = graft({"completion", "bash", "--line", typed});
    EXPECT_TRUE(succeeds(outcome));
    Words words;
    for (const std::string& line : split(outcome.out, '\n')) {
      if (!line.empty()) words.push_back(split(line, '\t').front());
    }
    return words;
  }
};

TEST_F(ShellCompletion, OffersCommandsFlagsChoicesAndPaths) {
  EXPECT_THAT(completions_of("graft sta"), ElementsAre("none", "status"));
  EXPECT_THAT(completions_of("graft train c.yaml --ru"), ElementsAre("none", "--run-dir"));
  EXPECT_THAT(completions_of("graft train c.yaml --run-dir "), ElementsAre("folders"));
  EXPECT_THAT(completions_of("graft train --archive "), ElementsAre("files"));
  EXPECT_THAT(completions_of("graft new model x --lang=t"), ElementsAre("none", "--lang=torch"));
}

TEST_F(ShellCompletion, OffersTheKeysOfTheConfigsOwnComponents) {
  here.write("my config.yaml", "model: {plugin: vqgan}\nlog: {reporters: [csv]}\ndata: {val: {source: idx}}");
  const auto after = [&](const std::string& typed) {
    return completions_of("graft train 'my config.yaml' " + typed);
  };
  EXPECT_THAT(after("optim."), ElementsAre("none", "optim.discriminator.", "optim.model."));
  EXPECT_THAT(after("optim.model.use=sgd optim.model.mom"), ElementsAre("none", "optim.model.momentum="));
  EXPECT_THAT(after("losses.adversarial.ad"), ElementsAre("none", "losses.adversarial.adaptive="));
  EXPECT_THAT(after("model.quantizer.use=f"), ElementsAre("none", "model.quantizer.use=fsq"));
  EXPECT_THAT(after("log.reporters.0.f"), ElementsAre("none", "log.reporters.0.file="));
  EXPECT_THAT(after("data.val.path="), ElementsAre("files"));
}

TEST_F(ShellCompletion, LoadsNoPluginThatOnlyTheConfigPointsTo) {
  make_folder(here / "private");
  compile_late_loss("private/late.so", 1);
  here.write("c.yaml", "plugin_path: private");
  EXPECT_THAT(completions_of("graft train c.yaml losses.a.use=lat"), ElementsAre("none"));
  EXPECT_THAT(completions_of("graft train c.yaml --plugin-path private losses.a.use=lat"),
              ElementsAre("none", "losses.a.use=late"));
}

TEST_F(ShellCompletion, BashGetsQuotedWords) {
  here.write("c.yaml", "losses: {'a $(b)': {use: l2}}");
  const std::string script = R"(source <("$0" completion bash)
    compopt() { :; }
    try() { COMP_LINE="graft train c.yaml $1" COMP_POINT=99 _graft "$0" "$2"; echo "${COMPREPLY[@]}"; }
    try losses.a losses.a
    try train.precision=f f)";
  EXPECT_EQ(run({"/bin/bash", "-c", script, graft_command({}).front()}).out,
            "losses.a\\ \\$\\(b\\).\nfp16 fp32\n");
}

class ConfigSchema : public Workspace {};

TEST_F(ConfigSchema, HasTheKeysOfTheHostAndOfEachComponent) {
  const Outcome outcome = graft({"schema"});
  ASSERT_TRUE(succeeds(outcome));
  const Json schema = parse_json(outcome.out);
  const Json& train = schema.at("properties").at("train");
  EXPECT_EQ(train.at("additionalProperties"), false);
  EXPECT_EQ(train.at("properties").at("precision").at("enum"),
            Json::array({"fp32", "bf16", "fp16", nullptr}));
  EXPECT_EQ(train.at("properties").at("batch_size").at("default"), 64);
  EXPECT_EQ(train.at("properties").at("batch_size").at("minimum"), 1);

  const auto keys_for = [&](const char* kind, const char* selector, const char* name) {
    const Json::json_pointer pattern(str("/if/properties/", selector, "/pattern"));
    for (const Json& branch : schema.at("definitions").at(kind).at("allOf")) {
      if (branch.value(pattern, "") == str("^(", name, ")(@.+)?$")) return branch.at("then").at("properties");
    }
    return Json::object();
  };
  EXPECT_EQ(keys_for("optimizer", "use", "sgd").at("momentum").at("exclusiveMaximum"), 1);
  EXPECT_FALSE(keys_for("optimizer", "use", "sgd").contains("betas"));
  // Each of these is read only after a choice that is not the default.
  EXPECT_TRUE(keys_for("model", "plugin", "vqgan").at("quantizer").at("properties").contains("levels"));
  EXPECT_TRUE(keys_for("source", "source", "tar").at("mel").at("properties").contains("hop"));
  const Json manifest = keys_for("source", "source", "manifest");
  EXPECT_TRUE(manifest.at("fields").at("additionalProperties").at("properties").contains("column"));
  EXPECT_TRUE(manifest.contains("size"));
}

}  // namespace
}  // namespace graft::core
