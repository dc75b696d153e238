// DiffWave's fast sampler on schedules other than the paper's, and samples of data that has no rate.

#include "audio/audio.h"
#include "support/process.h"

namespace graft::core {
namespace {

using DiffWaveSampling = Workspace;

TEST_F(DiffWaveSampling, TheSmallRecipesHaveAFastSchedule) {
  const std::map<std::string, std::string> cases{
      {"fsdd-vocoder", "15.0000 12.0000 9.0000 6.0000 3.0000 0.0000\n"},
      {"fsdd-digits", "48.8389 44.2341 34.5337 22.9805 10.0980 0.0000\n"}};
  for (const auto& [name, steps] : cases) {
    const Process process(here.path(),
                          train_command(source_dir() / "configs/diffwave" / (name + ".yaml"), name,
                                        {"data.train={source: synthetic, content: audio, rate: 8000}",
                                         "data.val=null", "sample.sampler=fast"}));
    EXPECT_TRUE(process.prints("the fast sampler visits the steps " + steps)) << name;
  }
}

TEST_F(DiffWaveSampling, DataWithoutARateGivesTensorsUntilOneIsStated) {
  write_safetensors(here / "clips.safetensors", {{"audio", floats({2, 1, 1024}, std::vector(2048, 0.5F))}});
  here.write(
      "clips.yaml",
      "model: {plugin: diffwave, wavenet: {residual_channels: 4, skip_channels: 4, blocks: 1}}\n"
      "data: {train: {source: tensors, path: clips.safetensors}}\ntrain: {steps: 1}\nsample: {count: 1}\n");
  const auto sample = [&](const Words& more) {
    return graft(Words{"sample", "clips.yaml", "--out", "out"} + more);
  };
  ASSERT_TRUE(succeeds(sample({})));
  EXPECT_FALSE(fs::exists(here / "out/audio.wav"));
  const Array clips = read_safetensors(here / "out/audio.safetensors").at("audio");
  EXPECT_EQ(clips.shape(), (Shape{1, 1, 1024}));

  ASSERT_TRUE(succeeds(sample({"sample.rate=22050"})));
  const Audio audio = decode_audio(read_file(here / "out/audio.wav"), "audio.wav");
  EXPECT_EQ(audio.rate, 22050);
  EXPECT_EQ(audio.samples, values_of(clips));
  EXPECT_TRUE(fails(sample({"sample.rate=22050", "data.train.sample_rate=8000"}), 2, "the data has 8000 Hz"));
}

}  // namespace
}  // namespace graft::core
