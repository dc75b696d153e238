// Each family's mathematics, through `graft probe`, against what the PyTorch programs in bench/peers compute
// in float64. bench/references.py writes tests/peers, and has the same `drawn` and `sketch`.
#include <cmath>
#include <random>

#include "support/process.h"

namespace graft::core {
namespace {

Words peer_cases() {
  Words cases;
  for (const fs::path& file : list_folder(source_dir() / "tests/peers")) cases.push_back(file.stem());
  return cases;
}

class Peers : public Workspace, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const SafetensorsReader file(File::read(source_dir() / "tests/peers" / (GetParam() + ".safetensors")));
    const Json description = Json::parse(file.metadata().at("case"));
    Arrays tensors = file.read_all();
    for (const auto& [name, recipe] : description.at("drawn").items())
      tensors[name] = drawn(recipe[0], recipe[1], recipe[2], recipe[3]);
    for (const auto& [name, array] : tensors) {
      const size_t dot = name.find('.');
      groups_[name.substr(0, dot)][name.substr(dot + 1)] = array;
    }
    weights_ = groups_.extract("weights").mapped();
    write_safetensors(here / "weights.safetensors", weights_);
    write_safetensors(here / "batch.safetensors", groups_.extract("batch").mapped());
    here.write("config.yaml", description.at("config").dump());
    slip = description.at("slip");
  }

  /// The results whose error is beyond the tolerance.
  Words disagreements(const Words& overrides) const {
    EXPECT_TRUE(succeeds(graft(Words{"probe", "config.yaml", "--weights", "weights.safetensors", "--batch",
                                     "batch.safetensors", "--out", "got.safetensors", "train.threads=1"} +
                               overrides)));
    const Arrays got = read_safetensors(here / "got.safetensors");
    Words found;
    for (const auto& [group, results] : groups_) {
      // What is 0 in exact arithmetic, such as the gradient of a bias before a norm, is held to its group's
      // size.
      double least = 0;
      for (const auto& [name, expected] : results) least = std::max(least, 0.01 * distance_of({}, expected));
      double worst = 0;
      for (const auto& [name, expected] : results) {
        const Array* start = group == "final" || group == "ema" ? &weights_.at(name) : nullptr;
        const double error = distance_of(sketch(got.at(str(group, '.', name)), start), expected) /
                             std::max(distance_of({}, expected), least);
        if (std::isnan(error) || error > tolerance(group))
          found.push_back(str(group, '.', name, ": ", error));
        worst = std::max(worst, error);
      }
      std::cout << group << ": " << worst << (overrides.empty() ? "" : " with " + join(overrides)) << '\n';
    }
    return found;
  }

  std::string slip;

 private:
  static double tolerance(const std::string& group) {
    return group == "final" || group == "ema" ? 1e-3 : 1e-4;
  }

  static Array drawn(uint32_t seed, double middle, double spread, const Shape& shape) {
    std::mt19937 random(seed);
    const Array array(DType::f32, shape);
    for (float& value : array.as<float>())
      value = static_cast<float>(middle + (spread * (std::ldexp(random(), -31) - 1)));
    return array;
  }

  static std::vector<double> widened(const Array& array) {
    if (array.dtype() == DType::i64) return {array.as<int64_t>().begin(), array.as<int64_t>().end()};
    return {array.as<float>().begin(), array.as<float>().end()};
  }

  /// Of `array`, less `start` if there is one.
  static std::vector<double> sketch(const Array& array, const Array* start) {
    const std::vector<double> values = widened(array);
    const std::vector<double> before =
        start != nullptr ? widened(*start) : std::vector<double>(values.size());
    std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the stored sketches have these signs.
    std::vector<double> sums(std::min<size_t>(values.size(), 16));
    for (size_t i = 0; i < values.size(); ++i)
      sums[i % sums.size()] += (values[i] - before.at(i)) * (random() % 2 == 0 ? 1 : -1);
    return sums;
  }

  /// From an empty sketch, this is the other's norm.
  static double distance_of(const std::vector<double>& got, const Array& expected) {
    double sum = 0;
    for (size_t i = 0; const double value : widened(expected))
      sum += std::pow(value - (got.empty() ? 0 : got.at(i++)), 2);
    return std::sqrt(sum);
  }

  Arrays weights_;
  std::map<std::string, Arrays> groups_;
};

TEST_P(Peers, AgreeOnLossesGradientsAndUpdates) {
  EXPECT_THAT(disagreements({}), ElementsAre());
  EXPECT_THAT(disagreements({"train.kernels=none"}), ElementsAre());
  EXPECT_THAT(disagreements({slip}), Not(ElementsAre())) << "the comparison must notice " << slip;
}

INSTANTIATE_TEST_SUITE_P(Cases, Peers, ::testing::ValuesIn(peer_cases()),
                         [](const auto& test) { return join(split(test.param, '-'), "_"); });

}  // namespace
}  // namespace graft::core
