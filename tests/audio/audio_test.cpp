#include "audio/audio.h"

#include <cmath>
#include <numbers>

#include "support/inputs.h"

namespace graft::core {
namespace {

using Samples = std::vector<float>;

std::string clip_refusal(std::string_view bytes) {
  return input_error([&] { decode_audio(bytes, "clip"); });
}

double rms(std::span<const float> samples) {
  double sum = 0;
  for (const double sample : samples) sum += sample * sample;
  return std::sqrt(sum / static_cast<double>(samples.size()));
}

TEST(Audio, AgreesWithTheExpectedReadings) {
  const nlohmann::json files = expected_in("audio");
  for (const auto& [name, expected] : files.items()) {
    SCOPED_TRACE(name);
    const std::string bytes = read_file(input("audio") / name);
    if (expected == "error") {
      EXPECT_EQ(clip_refusal(bytes), bytes.empty() ? "clip: it is empty" : "clip: it has no frames");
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
      EXPECT_THAT(clip_refusal(bytes.substr(0, length)), testing::StartsWith("clip: "))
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
  EXPECT_THAT(clip_refusal("neither a sound nor a picture"), HasSubstr("cannot be read as sound"));
  EXPECT_THAT(clip_refusal(encode_wav(Samples{NAN}, 1, 8000)), HasSubstr("NaN"));
  EXPECT_THAT(clip_refusal(encode_wav(Samples{0}, 1, 20'000'000)), HasSubstr("sample rate"));
  EXPECT_THAT(clip_refusal(read_file(input("audio/lossless.flac")).replace(22, 4, big(0xF0000000, 4))),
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

}  // namespace
}  // namespace graft::core
