// `graft probe` against tensors from the original implementations.
// To add a case, write tests/golden/<case>.yaml; the reference data has a folder of the same name.
#include "support/process.h"

namespace graft::core {
namespace {

Words golden_cases() {
  Words cases;
  for (const fs::path& config : list_folder(source_dir() / "tests/golden")) cases.push_back(config.stem());
  return cases;
}

class Golden : public Workspace, public ::testing::WithParamInterface<std::string> {};

TEST_P(Golden, MatchesTheOriginal) {
  const fs::path reference = shared_dir() / "golden" / GetParam();
  if (!fs::exists(reference)) GTEST_SKIP() << "there is no " << reference;
  ASSERT_TRUE(succeeds(graft({"probe", source_dir() / "tests/golden" / (GetParam() + ".yaml"), "--weights",
                              reference / "weights.safetensors", "--batch", reference / "batch.safetensors",
                              "--out", "got.safetensors"})));
  const Arrays got = read_safetensors(here / "got.safetensors");
  const Json tolerances = read_json_object(reference / "case.json").at("tolerance");
  std::map<std::string, double> worst;
  for (const auto& [name, expected] : read_safetensors(reference / "expected.safetensors")) {
    ASSERT_TRUE(got.contains(name)) << name;
    const std::string group = split(name, '.')[0];
    const double error = largest_error(got, {{name, expected}});
    EXPECT_LE(error, tolerances.at(group).get<double>()) << name;
    worst[group] = std::max(worst[group], error);
  }
  EXPECT_EQ(worst.size(), tolerances.size());
  for (const auto& [group, error] : worst)
    std::cout << group << ": " << error << " of " << tolerances[group] << '\n';
}

INSTANTIATE_TEST_SUITE_P(Cases, Golden, ::testing::ValuesIn(golden_cases()),
                         [](const auto& test) { return join(split(test.param, '-'), "_"); });

}  // namespace
}  // namespace graft::core
