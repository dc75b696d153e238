// A clip is read to its end, or is refused. FFmpeg and SoX wrote the files in inputs/ramp, to a file or to
// a pipe: 400 frames, of which frame i is (i - 200) / 512.
#include "audio/audio.h"
#include "support/inputs.h"

namespace graft::core {
namespace {

using namespace std::string_literals;
using Samples = std::vector<float>;

const std::vector<std::string> containers = split("wav rf64 w64 aiff caf au sph flac", ' ');

std::string ramp_file(const std::string& name) { return read_file(input("ramp") / name); }
std::string sound_file(const std::string& name) { return read_file(input("audio") / name); }
Samples samples_of(std::string_view bytes) { return decode_audio(bytes, "clip").samples; }

std::string container_refusal(std::string_view bytes) {
  return input_error([&] { decode_audio(bytes, "clip"); });
}

Samples ramp() {
  Samples samples;
  for (int i = 0; i < 400; ++i) samples.push_back(static_cast<float>(i - 200) / 512);
  return samples;
}

void expect_every_cut_refused(const std::string& name, const std::string& bytes) {
  for (size_t length = 0; length < bytes.size(); ++length) {
    ASSERT_THAT(container_refusal(bytes.substr(0, length)), testing::StartsWith("clip: "))
        << name << " cut to " << length;
  }
}

TEST(WholeClips, EveryContainerIsReadWithOrWithoutALength) {
  for (const std::string& ending : containers) {
    EXPECT_TRUE(has_audio_extension("clip." + ending));
    EXPECT_EQ(samples_of(ramp_file("whole." + ending)), ramp()) << ending;
    EXPECT_EQ(samples_of(ramp_file("piped." + ending)), ramp()) << ending;
  }
}

TEST(WholeClips, EveryCutOfAContainerIsRefused) {
  for (const std::string& ending : containers) expect_every_cut_refused(ending, ramp_file("whole." + ending));
  expect_every_cut_refused("piped.flac", ramp_file("piped.flac"));
}

TEST(WholeClips, TagsAreNeitherSoundNorDamage) {
  const std::string before = "ID3\3\0\0\0\0\1\0"s + std::string(128, '\0');
  const std::string after = "TAG" + std::string(125, ' ');
  for (const std::string& bytes : {ramp_file("whole.wav"), ramp_file("whole.flac"), sound_file("pages.opus"),
                                   sound_file("vbr.mp3"), sound_file("vbr_without_xing.mp3")}) {
    EXPECT_EQ(samples_of(str(before, bytes, after)), samples_of(bytes));
  }
  EXPECT_EQ(samples_of(ramp_file("whole.wav") + "LIST" + little(1000, 4) + std::string(1000, 'a')), ramp());
}

TEST(WholeClips, OddPaddingIsNeitherSoundNorDamage) {
  const std::string mp3 = sound_file("vbr.mp3");
  EXPECT_EQ(samples_of(std::string(417, '\0') + mp3), samples_of(mp3));
  std::string wav = ramp_file("whole.wav") + "LIST" + little(1000, 4) + std::string(1000, 'a');
  EXPECT_EQ(
      samples_of(wav.replace(wav.find("data") + 4, 4, little(797, 4)).erase(wav.find("LIST") - 2, 2)).size(),
      398U);
}

TEST(WholeClips, TheStartOfAHugeWavFileIsRefused) {
  std::string wav = ramp_file("whole.wav");
  EXPECT_EQ(container_refusal(wav.replace(wav.find("data") + 4, 4, little(3'000'000'000, 4))),
            "clip: it is truncated");
}

TEST(WholeClips, AWavHeaderThatWasNeverFinishedLosesNoSound) {
  std::string wav = ramp_file("whole.wav");
  const size_t length = wav.find("data") + 4;
  EXPECT_EQ(samples_of(wav.replace(4, 4, little(36, 4)).replace(length, 4, little(0, 4))), ramp());
  EXPECT_THAT(container_refusal(wav.replace(length, 4, little(200, 4))),
              HasSubstr("leaves out the last 600 bytes"));
}

TEST(WholeClips, AnMp3FileNeedsNoXingHeader) {
  // One second at 16 kHz; without the header, the encoder's delay and padding stay, to 30 frames of 576.
  const Samples trimmed = samples_of(sound_file("vbr.mp3"));
  ASSERT_EQ(trimmed.size(), 16000U);
  for (const char* name : {"vbr_without_xing.mp3", "mp3_inside.wav"}) {
    const Samples all = samples_of(sound_file(name));
    ASSERT_EQ(all.size(), 17280U) << name;
    for (size_t i = 0; i < trimmed.size(); ++i) ASSERT_NEAR(all[i + 1105], trimmed[i], 1e-5) << name;
  }
}

TEST(WholeClips, ACutOrDamagedMp3FileIsRefusedInSilence) {
  const std::string counted = sound_file("vbr.mp3");
  const std::string bare = sound_file("vbr_without_xing.mp3");
  testing::internal::CaptureStderr();
  // At the start of a frame.
  EXPECT_THAT(container_refusal(counted.substr(0, counted.find("\xFF\xF3", counted.size() * 3 / 4))),
              HasSubstr("of its 16000 frames"));
  EXPECT_EQ(container_refusal(bare.substr(0, bare.size() - 1)), "clip: it is truncated");
  EXPECT_THAT(container_refusal(std::string(bare).replace(bare.size() / 2, 400, 400, '\0')),
              HasSubstr("damaged"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(WholeClips, AnOggFileNeedsAllItsPages) {
  const std::string ogg = sound_file("pages.opus");
  ASSERT_EQ(samples_of(ogg).size(), 16000U);
  const size_t last = ogg.rfind("OggS");
  EXPECT_EQ(container_refusal(ogg.substr(0, last)), "clip: it is truncated");
  EXPECT_THAT(container_refusal(ogg.substr(0, ogg.rfind("OggS", last - 1)) + ogg.substr(last)),
              HasSubstr("page is missing"));
}

TEST(WholeClips, JoinedStreamsAreAllRead) {
  const std::string ogg = sound_file("pages.opus");
  const Samples once = samples_of(ogg);
  Samples twice = once;
  twice.insert(twice.end(), once.begin(), once.end());
  EXPECT_EQ(samples_of(ogg + ogg), twice);
  const std::string mp3 = sound_file("vbr_without_xing.mp3");
  EXPECT_EQ(samples_of(str(mp3, "TAG", std::string(125, ' '), mp3)).size(), 2 * 17280U);
  EXPECT_THAT(container_refusal(ramp_file("whole.wav") + ramp_file("whole.wav")),
              HasSubstr("several files joined"));
}

TEST(WholeClips, WhatCannotBeReadIsNamed) {
  EXPECT_THAT(container_refusal("\0\0\0\x1C"s + "ftypM4A "), HasSubstr("in the MP4 (M4A) format"));
  EXPECT_THAT(container_refusal("\xFF\xF1\x60\x80\x22\x1F\xFC\xDE"), HasSubstr("in the AAC format"));
  EXPECT_TRUE(has_audio_extension("Voice 1.M4A"));
  EXPECT_FALSE(has_audio_extension("wav"));
}

}  // namespace
}  // namespace graft::core
