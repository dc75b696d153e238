// Programs that link libgraft.so, and the library as a file.
#include <httplib.h>

#include "gpu/simulated.h"

namespace graft::core {
namespace {

using Programs = Workspace;

TEST_F(Programs, TheExamplesBuildAndRunAgainstAnInstallation) {
  ASSERT_TRUE(succeeds(run({CMAKE, "--install", build_dir(), "--prefix", "installed"})));
  fs::rename(here / "installed", here / "moved");
  const fs::path examples = here / "moved/share/graft/examples";
  for (const char* name : {"heat", "serve"}) {
    const fs::path project = examples / name;
    ASSERT_TRUE(
        succeeds(run({CMAKE, "-S", project, "-B", project / "build", str("-Dgraft_ROOT=", here / "moved"),
                      "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_STANDARD_LIBRARIES=-Wl,--enable-new-dtags",
                      str("-DCMAKE_C_COMPILER=", C_COMPILER), str("-DCMAKE_CXX_COMPILER=", CXX_COMPILER),
                      str("-DCMAKE_MAKE_PROGRAM=", MAKE_PROGRAM), "-G", CMAKE_GENERATOR})));
    ASSERT_TRUE(succeeds(run({CMAKE, "--build", project / "build"})));
  }
  ASSERT_TRUE(succeeds(Process(examples / "heat", {"build/heat", here / "run"}).wait()));

  // This plugin needs libraries of the installation, and the program's search path does not reach to plugins.
  ASSERT_TRUE(succeeds(train(smoke_config("exported"), "exported", {"train.steps=1"})));
  EXPECT_TRUE(Process(here.path(), {examples / "serve/build/serve", "exported", "0"}).prints("listening"));

  const Process server(here.path(), {examples / "serve/build/serve", "run", "0", examples / "heat/build"});
  ASSERT_TRUE(server.prints("\n"));
  const std::string line = server.output();
  httplib::Client client("127.0.0.1", std::stoi(line.substr(line.rfind(' '))));
  // A wave of 16 cells loses the factor (1 + cos(2 pi / 16)) / 2 in each of the solver's 20 steps.
  std::vector<double> wave(64);
  for (size_t i = 0; i < wave.size(); ++i)
    wave[i] = 0.5 * std::cos(std::numbers::pi * static_cast<double>(i) / 8);
  const auto ask = [&](const Shape& shape) {
    return client.Post("/predict", Json{{"before", {{"shape", shape}, {"values", wave}}}}.dump(),
                       "application/json");
  };
  EXPECT_EQ(ask({2, 64})->status, 400);
  EXPECT_THAT(ask({64})->body, HasSubstr("the first axis counts the samples"));
  const std::vector<double> after = Json::parse(ask({1, 64})->body)["after"]["values"];
  ASSERT_EQ(after.size(), wave.size());
  const double kept = std::pow((1 + std::cos(std::numbers::pi / 8)) / 2, 20);
  for (size_t i = 0; i < wave.size(); ++i) EXPECT_NEAR(after[i], kept * wave[i], 0.02);
}

TEST_F(Programs, TheLibraryExportsOnlyNamesOfItsOwn) {
  const Outcome symbols =
      run({NM, "--dynamic", "--defined-only", "--format=just-symbols", build_dir() / "lib/libgraft.so"});
  ASSERT_TRUE(succeeds(symbols));
  const std::string header = read_file(source_dir() / "sdk/include/graft/embed.h");
  EXPECT_THAT(symbols.out, HasSubstr("graft_session_step@@GRAFT_1.1"));
  for (const std::string& symbol : split(symbols.out, '\n')) {
    if (symbol.empty() || symbol.starts_with("GRAFT_")) continue;
    const std::string name = symbol.substr(0, symbol.find('@'));
    EXPECT_THAT(name, HasSubstr("graft"));
    if (symbol.ends_with("GRAFT_PRIVATE")) continue;
    EXPECT_THAT(header, HasSubstr(name + '('));
  }
}

Words cycles_command() {
  return {build_dir() / "tests/embed_cycles", "25", source_dir() / "tests/plugins/mirror.yaml",
          build_dir() / "tests/plugins/good"};
}

TEST_F(Programs, SessionsLeaveNothingOpenAndTheExitSavesTheLast) {
  ASSERT_TRUE(succeeds(run(cycles_command())));
  EXPECT_THAT(folder("left-open").checkpoints().steps(), ElementsAre(1));
}

using SimulatedPrograms = Simulated<Workspace>;

TEST_F(SimulatedPrograms, SessionsWorkOnTheDevice) {
  ASSERT_TRUE(succeeds(run(cycles_command() + Words{"train.device=cuda"}, variables())));
  EXPECT_GT(counts()["total"].launches, 0);
}

}  // namespace
}  // namespace graft::core
