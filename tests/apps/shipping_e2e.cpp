// A plugin's way from `graft new` to a colleague's machine. .ci/shipping does the same from the archives.
#include "base/hash.h"
#include "support/process.h"

namespace graft::core {
namespace {

using KindAndLanguage = std::pair<std::string, std::string>;

class NewProject : public Workspace, public ::testing::WithParamInterface<KindAndLanguage> {};

TEST_P(NewProject, BuildsPassesItsChecksAndLearns) {
  const auto& [kind, language] = GetParam();
  ASSERT_TRUE(succeeds(graft({"new", kind, "fresh", "--lang", language})));
  const std::string flags = "-O0 -Wall -Wextra -Wpedantic -Werror";
  ASSERT_TRUE(
      succeeds(run({CMAKE, "-S", "fresh", "-B", "fresh/build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None",
                    "-DCMAKE_C_FLAGS=" + flags, "-DCMAKE_CXX_FLAGS=" + flags},
                   {"CC=" C_COMPILER, "CXX=" CXX_COMPILER,
                    "CMAKE_PREFIX_PATH=" + fs::path(CMAKE).parent_path().parent_path().string()})));
  const Outcome built = run({CMAKE, "--build", "fresh/build"});
  ASSERT_EQ(built.status, 0) << built.out;
  const Outcome checked = graft({"check", "fresh/build/fresh.so", "train.threads=1"});
  EXPECT_EQ(checked.status, 0) << checked.out;
  EXPECT_THAT(checked.out, HasSubstr(language == "torch" ? "native for LibTorch" : "no other library"));

  ASSERT_TRUE(succeeds(train("fresh/config.yaml", "run")));
  EXPECT_LT(series("run", "val/loss").back(), 0.8 * series("run", "val/loss").front());
  EXPECT_THAT(read_file(folder("run").record()),
              HasSubstr(hash_of(read_file(here / "fresh/build/fresh.so"))));
}

/// LibTorch's headers are slow to compile, so the other native projects are left to .ci/shipping.
std::vector<KindAndLanguage> new_projects() {
  std::vector<KindAndLanguage> projects{{"model", "torch"}};
  for (const std::string& kind :
       split("model loss source optimizer schedule transform metric reporter", ' ')) {
    for (const char* language : {"c++", "c"}) projects.emplace_back(kind, language);
  }
  return projects;
}

INSTANTIATE_TEST_SUITE_P(All, NewProject, ::testing::ValuesIn(new_projects()), [](const auto& test) {
  return str(test.param.first, '_', test.param.second == "c++" ? "cpp" : test.param.second);
});

class Shipping : public Workspace {
 protected:
  void install_late_loss(double factor, const std::string& version) const {
    compile_late_loss("late.so", factor, version);
    ASSERT_TRUE(succeeds(graft({"plugins", "install", "late.so"})));
  }

  /// The version of the loss that a run has used.
  std::string version_in(const std::string& run_name) const {
    const Json record = read_json_object(folder(run_name).record());
    for (const Json& plugin : record.at("plugins")) {
      if (plugin["name"] == "late") return plugin["version"];
    }
    return "none";
  }
};

TEST_F(Shipping, NewOverwritesNothingAndRefusesBadNames) {
  here.write("taken/notes.txt", "mine");
  EXPECT_TRUE(fails(graft({"new", "model", "taken"}), 2, "exists already"));
  EXPECT_TRUE(fails(graft({"new", "model", "my-gan"}), 2, "as in my_gan"));
  EXPECT_TRUE(fails(graft({"new", "loss", "all"}), 2, "try my_all"));
  EXPECT_TRUE(fails(graft({"new", "source", "tar"}), 2, "graft's own sources"));
  EXPECT_TRUE(fails(graft({"new", "layer", "x"}), 2, "layer"));
  EXPECT_TRUE(fails(graft({"new", "model", "x", "--lang", "rust"}), 2, "rust"));
  EXPECT_THAT(list_folder(here.path()), ElementsAre(here / "taken"));
}

TEST_F(Shipping, TheGuideShowsWhatNewWrites) {
  ASSERT_TRUE(succeeds(graft({"new", "model", "autoencoder"})));
  const std::string guide = read_file(source_dir() / "docs/plugins.md");
  for (const char* file : {"autoencoder.cpp", "config.yaml"})
    EXPECT_THAT(guide, HasSubstr(read_file(here / "autoencoder" / file)));
}

TEST_F(Shipping, VersionsCoexistAndCanBePinned) {
  install_late_loss(1, "1.2.0");
  install_late_loss(2, "1.10.0");
  install_late_loss(3, "1.2.5");
  for (const auto& [use, version] : std::map<std::string, std::string>{
           {"late", "1.10.0"}, {"late@1.2", "1.2.5"}, {"late@1.2.0", "1.2.0"}}) {
    ASSERT_TRUE(succeeds(train("classifier", version, {"train.steps=1", "losses.class.use=" + use})));
    EXPECT_EQ(version_in(version), version);
  }
  EXPECT_TRUE(fails(train("classifier", "none", {"losses.class.use=late@1.1"}), 2,
                    "no version 1.1 of the loss 'late'"));
  EXPECT_THAT(graft({"plugins", "late@1.2"}).out, HasSubstr("loss late 1.2.5"));

  ASSERT_TRUE(succeeds(graft({"plugins", "remove", "late@1.2"})));
  EXPECT_THAT(list_folder(here / ".data/graft/plugins"),
              ElementsAre(here / ".data/graft/plugins/late-1.10.0.so"));
  EXPECT_TRUE(fails(graft({"plugins", "remove", "late@1.2"}), 2, "which has: late@1.10.0"));
  EXPECT_TRUE(fails(graft({"plugins", "remove", "losses"}), 2, "is not installed"));
  EXPECT_TRUE(fails(graft({"plugins", "install", build_dir() / "tests/plugins/bad/future.so"}), 2,
                    "needs plugin ABI 1.99"));
  EXPECT_TRUE(succeeds(graft({"plugins", "remove", "late"})));
}

TEST_F(Shipping, AResumePrefersTheRecordedBuildAndOtherwiseSaysSo) {
  const auto go_on = [&](int steps) {
    return train("classifier", "run",
                 {"losses.class.use=late", str("train.steps=", steps), "--resume", "auto"});
  };
  install_late_loss(1, "1.0.0");
  ASSERT_TRUE(succeeds(go_on(2)));
  install_late_loss(2, "2.0.0");
  EXPECT_THAT(go_on(4).err, Not(HasSubstr("another build")));
  EXPECT_EQ(version_in("run"), "1.0.0");

  ASSERT_TRUE(succeeds(graft({"plugins", "remove", "late@1"})));
  EXPECT_THAT(go_on(6).err, HasSubstr("another build"));
  EXPECT_EQ(version_in("run"), "2.0.0");
  EXPECT_THAT(read_json_object(folder("run").record())["resumes"].back()["plugins_before"].dump(),
              HasSubstr("1.0.0"));
}

}  // namespace
}  // namespace graft::core
