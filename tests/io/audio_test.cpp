#include "io/audio.h"

#include <cmath>
#include <numbers>

#include "inputs.h"
#include "io/fourier.h"
#include "io/mel.h"
#include "io/safetensors.h"

namespace graft::core {
namespace {

using Samples = std::vector<float>;

std::string refusal(std::string_view bytes) {
  return input_error([&] { decode_audio(bytes, "clip"); });
}

double rms(std::span<const float> samples) {
  double sum = 0;
  for (const double sample : samples) sum += sample * sample;
  return std::sqrt(sum / static_cast<double>(samples.size()));
}

Samples tone(double hertz, double rate, size_t length) {
  Samples samples(length);
  for (size_t i = 0; i < length; ++i) {
    samples[i] = static_cast<float>(std::sin(2 * std::numbers::pi * hertz * static_cast<double>(i) / rate));
  }
  return samples;
}

TEST(Audio, AgreesWithTheExpectedReadings) {
  const nlohmann::json files = expected_in("audio");
  for (const auto& [name, expected] : files.items()) {
    SCOPED_TRACE(name);
    const std::string bytes = read_file(input("audio") / name);
    if (expected == "error") {
      EXPECT_EQ(refusal(bytes), bytes.empty() ? "clip: it is empty" : "clip: it has no frames");
      continue;
    }
    const Audio audio = decode_audio(bytes, name);
    EXPECT_NEAR(audio.samples.size(), expected["frames"], expected.value("frames_tolerance", 0));
    EXPECT_EQ(audio.rate, expected["rate"]);
    EXPECT_EQ(audio.stored_channels, expected["channels"]);
    EXPECT_NEAR(rms(audio.samples), expected["rms"], expected["tolerance"]);
  }
}

TEST(Audio, ACutFileIsRefused) {
  Random random(Key(1));
  for (const char* name : {"pcm16.wav", "extensible.wav", "lossless.flac", "vorbis.ogg"}) {
    const std::string bytes = read_file(input("audio") / name);
    for (int trial = 0; trial < 50; ++trial) {
      const int64_t length = random.below(std::ssize(bytes));
      EXPECT_THAT(refusal(bytes.substr(0, length)), testing::StartsWith("clip: "))
          << name << " cut to " << length;
    }
  }
}

TEST(Audio, AWavFileFromAPipeNeedsNoLength) {
  std::string wav = encode_wav(Samples{0.5, -0.25}, 1, 8000);
  wav.replace(4, 4, 4, '\xFF').replace(wav.find("data") + 4, 4, 4, '\xFF');
  EXPECT_THAT(decode_audio(wav, "clip").samples, ElementsAre(0.5, -0.25));
}

TEST(Audio, WrittenChannelsComeBackMixed) {
  const Audio audio = decode_audio(encode_wav(Samples{1, 2, 3, 0, -1, 5}, 2, 44100), "clip");
  EXPECT_THAT(audio.samples, ElementsAre(0.5, 0.5, 4));
  EXPECT_EQ(audio.rate, 44100);
  EXPECT_EQ(audio.stored_channels, 2);
}

TEST(Audio, RefusesNonsenseAndExcess) {
  EXPECT_THAT(refusal("neither a sound nor a picture"), HasSubstr("cannot be read as sound"));
  EXPECT_THAT(refusal(encode_wav(Samples{NAN}, 1, 8000)), HasSubstr("NaN"));
  EXPECT_THAT(refusal(encode_wav(Samples{0}, 1, 20'000'000)), HasSubstr("sample rate"));
  EXPECT_THAT(refusal(read_file(input("audio/lossless.flac")).replace(22, 4, big(0xF0000000, 4))),
              HasSubstr("past the limit"));
  EXPECT_THAT(input_error([] { resample(Samples(100'000), 1, 48000); }), HasSubstr("past the limit"));
}

TEST(Audio, ResamplingKeepsAToneAndRemovesWhatWouldAlias) {
  const Samples got = resample(tone(440, 44100, 4411), 44100, 16000);
  ASSERT_EQ(got.size(), 1601U);
  const Samples expected = tone(440, 16000, got.size());
  for (size_t i = 200; i < 1400; ++i) ASSERT_NEAR(got[i], expected[i], 1e-4);
  const Samples high = resample(tone(10000, 44100, 4410), 44100, 16000);
  EXPECT_LT(rms(std::span(high).subspan(200, 1200)), 1e-4);
  EXPECT_EQ(resample(Samples{1}, 48000, 8000).size(), 1U);
}

TEST(Fourier, AgreesWithTheDefinitionAtAnySize) {
  Random random(Key(2));
  for (const size_t size : {2, 3, 64, 101, 400}) {
    Fourier::Values signal(size);
    for (auto& value : signal) value = {random.uniform(), random.uniform()};
    Fourier::Values spectrum = signal;
    const Fourier transform(size);
    transform(spectrum);
    for (size_t k = 0; k < size; ++k) {
      std::complex<double> sum;
      for (size_t j = 0; j < size; ++j) {
        sum += signal[j] * std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(j * k % size) /
                                               static_cast<double>(size));
      }
      ASSERT_LT(std::abs(spectrum[k] - sum), 1e-11) << "bin " << k << " of " << size;
    }
  }
}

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
  Samples repeated;
  for (int i = 0; i < 200; ++i) repeated.insert(repeated.end(), {0.1F, 0.7F, -0.4F, 0.7F});
  const Array got = mel(Samples{0.1F, 0.7F, -0.4F});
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

}  // namespace
}  // namespace graft::core
