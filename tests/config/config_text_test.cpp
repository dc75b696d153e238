// Configs as people type and paste them, and as other programs read them back.
#include "base/escape.h"
#include "config/config.h"
#include "support/support.h"

namespace graft::core {
namespace {

/// Reads a `losses` section over a model's default, and returns the resolved config.
Json resolve_losses(Node tree, const std::vector<std::string>& overrides = {}) {
  apply_overrides(tree, overrides);
  Config config(std::move(tree));
  config.add_defaults(parse_yaml("losses: {adversarial: {weight: 2}}", "the defaults", "/"));
  const Section losses = config.root()["losses"];
  for (const std::string& name : losses.names()) losses[name].real("weight", 1, {}, "");
  config.reject_unknown();
  return config.resolved();
}

Node yaml_tree(const std::string& text) { return parse_yaml(text, "a.yaml", "/"); }

TEST(ConfigText, AnOverrideWithoutAValueIsRefused) {
  for (const std::string word : {"a.b=", "a.b= ", "a={b: }", "a={b: 1, c}"})
    EXPECT_THAT(input_error([&] { parse_overrides({&word, 1}, "/"); }), HasSubstr("lacks a value")) << word;
  const std::vector<std::string> meant{"a=null", "b={c: ~}", "d=''"};
  const Node tree = parse_overrides(meant, "/");
  EXPECT_EQ(tree.at("b.c")->kind, Node::Kind::null);
  EXPECT_EQ(tree.at("d")->kind, Node::Kind::scalar);
}

TEST(ConfigText, ANullMustRemoveSomething) {
  const Node own = yaml_tree("losses: {edges: {weight: 3}}");
  EXPECT_EQ(input_error([&] { resolve_losses(own, {"losses.adverserial=null"}); }),
            "the command line: there is no 'losses.adverserial' for null to remove. Did you mean "
            "'losses.adversarial'?");
  EXPECT_EQ(resolve_losses(own, {"losses.edges=null"}).dump(),
            R"({"losses":{"adversarial":{"weight":2.0}}})");
  EXPECT_EQ(resolve_losses(own, {"losses.adversarial=null"}).dump(),
            R"({"losses":{"adversarial":null,"edges":{"weight":3.0}}})");
}

TEST(ConfigText, ARemovedSectionOfDefaultsStaysRemoved) {
  const Json resolved = resolve_losses(yaml_tree("losses: null"));
  EXPECT_EQ(resolve_losses(yaml_tree(to_yaml(resolved))).dump(), R"({"losses":null})");
}

TEST(ConfigText, CarriageReturnsEndLinesAndAFenceIsNamed) {
  const Node tree = yaml_tree("# note\ra:\r  b: 1\r\n  c: 2\r");
  EXPECT_EQ(tree.at("a.c")->text, "2");
  EXPECT_EQ(tree.at("a.c")->origin, "a.yaml:4");
  EXPECT_THAT(input_error([] { yaml_tree("\n```yaml\na: 1\n```\n"); }),
              HasSubstr("a.yaml:2: this line is a Markdown code fence"));
}

TEST(ConfigText, ParentsOfALinkedFolderAreThoseOfItsTarget) {
  const Scratch scratch;
  scratch.write("real/configs/a.yaml", "path: ../data");
  fs::create_directory_symlink("real/configs", scratch / "configs");
  Config config(load_config_file(scratch / "configs/a.yaml"));
  EXPECT_EQ(config.root().path("path", true, ""), fs::canonical(scratch / "real") / "data");
  EXPECT_EQ(normal_path(scratch / "configs/./x/../y/"), scratch / "configs/y");
}

TEST(ConfigText, AFileThatManyExtendIsReadOnce) {
  const Scratch scratch;
  scratch.write("14.yaml", "a: 7");
  for (int i = 0; i < 14; ++i)
    scratch.write(str(i, ".yaml"), str("extends: [", join(std::vector(4, str(i + 1, ".yaml"))), "]"));
  EXPECT_EQ(load_config_file(scratch / "0.yaml").at("a")->text, "7");
  scratch.write("wide.yaml", str("extends: [", join(std::vector(300, str("14.yaml"))), "]"));
  EXPECT_THAT(input_error([&] { load_config_file(scratch / "wide.yaml"); }), HasSubstr("more than 256"));
}

TEST(ConfigText, WrittenValuesKeepTheirTypeInEveryYamlVersion) {
  EXPECT_EQ(to_yaml({{"lr", 2e-5}, {"big", 1e30}, {"eps", 1.5e-8}, {"every", "2 epochs"}, {"on", "adam"}}),
            "lr: 2.0e-05\nbig: 1.0e+30\neps: 1.5e-08\nevery: 2 epochs\n\"on\": adam\n");
  for (const char* text : {"no", "Off", "y", "1e5", "1_000", "007", "11:30:00", "2026-01-31", ".inf", "="})
    EXPECT_EQ(to_yaml({{"a", text}}), str("a: \"", text, "\"\n"));
}

TEST(ConfigText, AnyBytesSurviveYamlAndJson) {
  EXPECT_EQ(to_text("d\xe4ta é"), "\"d\uefe4ta é\"");
  for (const char* name : {"d\xe4ta", "\uefe4", "\xed\xa0\x80", "\xc0\x80", "cut\xe2\x82", "a\x7f\u0085\n"}) {
    const Json json = {{name, {name}}};
    EXPECT_EQ(parse_json(to_text(json)), json);
    EXPECT_EQ(yaml_tree(to_yaml(json)).find(name)->children.at(0).text, name);
  }
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("é\x1b[2J\n\r\u009b\xe4\u2028"), R"(é\u001b[2J\n\u000d\u009b\xe4\u2028)");
  EXPECT_EQ(printable_lines("a\tb\n\a"), "a\tb\n\\u0007");
}

}  // namespace
}  // namespace graft::core
