#include "data/transforms/mel.h"

#include "support/inputs.h"
#include "support/reference_mel.h"
#include "weights/safetensors.h"

namespace graft::core {
namespace {

TEST(Mel, MatchesTheReference) {
  const fs::path folder = shared_dir() / "golden/mel";
  if (!fs::exists(folder)) GTEST_SKIP() << folder << " is missing";
  const Array got =
      MelSpectrogram({})(read_safetensors(folder / "batch.safetensors").at("audio").as<float>());
  const double error =
      relative_error(got, read_safetensors(folder / "expected.safetensors").at("output.mel")[0]);
  RecordProperty("error", str(error));
  EXPECT_LE(error,
            nlohmann::json::parse(read_file(folder / "case.json"))["tolerance"]["output"].get<double>());
}

TEST(Mel, AToneLandsInItsBand) {
  // With 14 bands up to 1000 Hz, the edges are 1 mel apart and band 5 peaks at 400 Hz, which is bin 10.
  const Array mel = MelSpectrogram(
      {.rate = 16000, .fft = 400, .window = 400, .hop = 160, .bands = 14, .max_frequency = 1000})(
      tone(400, 16000, 1600));
  ASSERT_THAT(mel.shape(), ElementsAre(14, 11));
  // The window spreads it over three bins as 50, 100, 50, where the triangle is 0.4, 1, 0.4 of 3/200.
  EXPECT_NEAR(mel[5].as<float>()[5], std::log(140.0 * 3 / 200), 1e-6);
  EXPECT_FLOAT_EQ(mel[12].as<float>()[5], std::log(1e-5F));
}

TEST(Mel, AShortClipIsMirroredAgainAndAgain) {
  const MelSpectrogram mel({.window = 600});
  std::vector<float> repeated;
  for (int i = 0; i < 200; ++i) repeated.insert(repeated.end(), {0.1F, 0.7F, -0.4F, 0.7F});
  const Array got = mel(std::vector<float>{0.1F, 0.7F, -0.4F});
  const Array expected = mel(repeated);
  ASSERT_THAT(got.shape(), ElementsAre(80, 1));
  for (int band = 0; band < 80; ++band) EXPECT_EQ(got[band].as<float>()[0], expected[band].as<float>()[0]);
  EXPECT_THAT(values_of(mel({})), testing::Each(testing::FloatEq(std::log(1e-5F))));
}

TEST(Mel, RefusesSettingsThatMakeNoSense) {
  const std::map<std::string, MelSettings> cases{{"sample rate, not 0", {.rate = 0}},
                                                 {"FFT size from", {.fft = 1 << 20}},
                                                 {"window", {.window = 2048}},
                                                 {"hop", {.hop = 0}},
                                                 {"bands", {.bands = 600}},
                                                 {"lowest", {.min_frequency = 9000}},
                                                 {"half the sample rate", {.rate = 8000}},
                                                 {"floor", {.floor = 0}}};
  for (const auto& entry : cases) {
    EXPECT_THAT(input_error([&] { const MelSpectrogram mel(entry.second); }), HasSubstr(entry.first));
  }
}

TEST(Mel, AgreesWithTheDefinitionAtAnySize) {
  std::vector<float> clip(3000);
  Random(Key(2)).fill_normal(clip);
  // The first is long enough to be computed in several pieces.
  for (const auto& [fft, hop] : {std::pair{64, 8}, {101, 150}, {400, 500}}) {
    const MelSpectrogram mel(
        {.rate = 8000, .fft = fft, .window = fft, .hop = hop, .bands = 6, .max_frequency = 4000});
    EXPECT_LT(relative_error(mel(clip), reference_mel(clip, 8000, fft, hop, 6)), 1e-6) << fft;
  }
}

}  // namespace
}  // namespace graft::core
