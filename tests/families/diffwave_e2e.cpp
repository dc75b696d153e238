// What the golden cases and the family harness leave open: samplers, inputs, variants and S4's set-up.
#include <cmath>
#include <complex>
#include <csignal>

#include "audio/audio.h"
#include "base/random.h"
#include "image/image.h"
#include "support/process.h"
#include "support/reference_mel.h"

namespace graft::core {
namespace {

constexpr const char* with_sashimi = "model.backbone=sashimi";

class DiffWave : public Workspace {
 protected:
  static std::string config() { return smoke_config("diffwave"); }
  static std::string recipe(const std::string& name) {
    return source_dir() / "configs/diffwave" / (name + ".yaml");
  }

  Outcome command(const std::string& name, const Words& more) const {
    return graft(Words{name, config(), "train.threads=1"} + more);
  }

  Arrays exported(const Words& more) const {
    EXPECT_TRUE(succeeds(command("export", more + Words{"--out", "exported.safetensors"})));
    return read_safetensors(here / "exported.safetensors");
  }

  /// The initial weights, with a head that lets the network show.
  Arrays lively_weights(const Words& more = {}) {
    Arrays weights = exported(more);
    random.fill_uniform(weights.at("final_conv.2.conv.weight").as<float>());
    std::ranges::fill(weights.at("final_conv.0.conv.bias").as<float>(), 1.0F);
    return weights;
  }

  std::vector<float> write_clip(const std::string& name, size_t length) {
    std::vector<float> samples(length);
    random.fill_normal(samples);
    for (size_t i = 0; i < length; ++i)
      samples[i] = (0.02F * samples[i]) + (0.3F * std::sin(0.4F * static_cast<float>(i)));
    here.write(name, encode_wav(samples, 1, 8000));
    return samples;
  }

  Array read_clip(const std::string& name) const {
    const Audio audio = decode_audio(read_file(here / name), name);
    EXPECT_EQ(audio.rate, 8000);
    return floats({std::ssize(audio.samples)}, audio.samples);
  }

  /// What the weights make of the file `input`, whose stem must be "in".
  Array vocode(const Arrays& weights, const std::string& input, const Words& more = {}) const {
    write_safetensors(here / "weights", weights);
    EXPECT_TRUE(
        succeeds(command("sample", Words{"--weights", "weights", "--input", input, "--out", "out"} + more)));
    return read_clip("out/in-audio.wav");
  }

  /// As the smoke config takes it.
  static Array mel(std::span<const float> clip) { return reference_mel(clip, 8000, 64, 16, 8); }

  Random random{Key(0) / "diffwave"};
};

TEST_F(DiffWave, RecipesHaveThePublishedSizesAndFastSchedules) {
  const std::string fifty = "the steps 42.9186 22.9925 10.4518 4.0867 0.8941 0.0000\n";
  const std::string two_hundred = "the steps 170.6051 73.9825 33.8203 13.4303 3.2007 0.0000\n";
  const std::vector<std::array<std::string, 3>> cases{{"ljspeech-wavenet", "2,637,305", fifty},
                                                      {"ljspeech-wavenet-large", "6,914,297", two_hundred},
                                                      {"ljspeech-sashimi", "24,106,611", fifty},
                                                      {"sc09-wavenet", "24,071,681", two_hundred},
                                                      {"sc09-sashimi", "23,470,971", two_hundred}};
  for (const auto& [name, count, steps] : cases) {
    Process process(here.path(), train_command(recipe(name), name,
                                               {"data.train={source: synthetic, content: audio, length: 16}",
                                                "data.val=null", "sample.sampler=fast"}));
    ASSERT_TRUE(process.prints(" parameters")) << process.wait().err;
    process.signal(SIGKILL);
    EXPECT_THAT(process.wait().out, AllOf(HasSubstr(str(' ', count, " parameters")), HasSubstr(steps)))
        << name;
  }
}

TEST_F(DiffWave, TheFastSamplerOnTheTrainingScheduleIsTheFullOne) {
  const Arrays weights = lively_weights();
  write_clip("in.wav", 200);
  const std::string schedule =
      "model.diffusion={steps: 3, beta_start: 0.1, beta_end: 0.4, spacing: geometric}";
  const Array full = vocode(weights, "in.wav", {schedule});
  const auto fast = [&](const char* betas) {
    return vocode(weights, "in.wav", {schedule, "sample.sampler=fast", str("sample.fast_betas=", betas)});
  };
  EXPECT_LT(relative_error(fast("[0.1, 0.2, 0.4]"), full), 1e-6);
  EXPECT_GT(relative_error(fast("[0.1, 0.4]"), full), 0.1);
}

TEST_F(DiffWave, ChunksLeaveNoSeams) {
  const Arrays weights = lively_weights();
  write_clip("in.wav", 301);
  const Array whole = vocode(weights, "in.wav");
  // The network reaches 7 samples: chunks of less, of a few times as much, and of nearly the clip.
  for (const int chunk : {5, 23, 64, 300}) {
    const Array pieces = vocode(weights, "in.wav", {str("sample.chunk=", chunk)});
    EXPECT_THAT(values_of(pieces), testing::Pointwise(testing::FloatNear(2e-5), values_of(whole))) << chunk;
  }
}

TEST_F(DiffWave, VocodesClipsAndMelsOfAnyLength) {
  write_clip("in/one.wav", 1);
  const std::vector<float> samples = write_clip("in/long.wav", 1003);
  write_safetensors(here / "in/saved.safetensors", {{"anything", mel(samples)}});
  for (const char* backbone : {"wavenet", "sashimi"}) {
    ASSERT_TRUE(
        succeeds(command("sample", {str("model.backbone=", backbone), "--input", "in", "--out", backbone})));
    EXPECT_EQ(read_clip(str(backbone, "/one-audio.wav")).size(), 1);
    EXPECT_EQ(read_clip(str(backbone, "/long-audio.wav")).size(), 1003);
    EXPECT_EQ(read_clip(str(backbone, "/saved-audio.wav")).size(), 63 * 16);
  }

  // The upper half of a picture is the input: here by the plugin's own transform, and there by the data's.
  const auto upper_half = [&](const std::string& name) {
    const Image picture = decode_image(read_file(here / name), name);
    return std::vector<int>(picture.row(0), picture.row(picture.height() / 2));
  };
  EXPECT_THAT(upper_half("wavenet/long-spectrogram.png"),
              testing::Pointwise(testing::DoubleNear(1), upper_half("wavenet/saved-spectrogram.png")));
}

TEST_F(DiffWave, VocodesTheUsersFilesDuringTraining) {
  write_clip("mine.wav", 500);
  ASSERT_TRUE(succeeds(train(config(), "run", {"train.steps=1", "sample.input=mine.wav"})));
  EXPECT_EQ(read_clip("run/samples/mine-audio-step-00000001.wav").size(), 500);
}

TEST_F(DiffWave, ValidatesAndSamplesWholeClips) {
  const std::vector<float> samples = write_clip("val/in.wav", 4000);
  write_clip("val/short.wav", 700);
  const Words whole{"data.val={source: audio_folder, path: val, length: null}", "model.mel_distance=true"};
  const auto validate = [&](const Words& more) {
    return Json::parse(command("eval", whole + more + Words{"--json"}).out);
  };
  const Json alone = validate({"eval.batch_size=1"});
  const Json padded = validate({"eval.batch_size=2"});
  for (const char* name : {"val/loss", "val/mel_distance"})
    EXPECT_NEAR(padded.at(name), alone.at(name), 1e-5) << name;

  ASSERT_TRUE(succeeds(command("sample", whole + Words{"--out", "both"})));
  EXPECT_THAT((std::array{read_clip("both/audio-0.wav").size(), read_clip("both/audio-1.wav").size()}),
              testing::UnorderedElementsAre(700, 4000));

  // Sampling has other draws than validation, so the distances agree only roughly.
  const std::vector<float> original = values_of(mel(samples));
  const std::vector<float> made = values_of(mel(vocode(exported({}), "val/in.wav").as<float>()));
  double distance = 0;
  for (size_t i = 0; i < made.size(); ++i)
    distance += std::abs(made[i] - original[i]) / static_cast<double>(made.size());
  EXPECT_NEAR(validate({"data.val.include=[in.wav]"}).at("val/mel_distance"), distance, 0.02 * distance);
}

TEST_F(DiffWave, ThePaddingOfABatchIsNotHeard) {
  // Both clips end in silence, so the shorter one sounds as if that silence went on.
  write_safetensors(here / "weights", lively_weights());
  const auto beside_a_long_clip = [&](const char* folder, size_t length) {
    here.write(str(folder, "/a.wav"), encode_wav(std::vector<float>(length), 1, 8000));
    here.write(str(folder, "/b.wav"), encode_wav(std::vector<float>(640), 1, 8000));
    const std::string data = str("data.val={source: audio_folder, length: null, path: ", folder, '}');
    EXPECT_TRUE(succeeds(command("sample", {data, "--weights", "weights", "--out", str(folder, "-out")})));
    std::vector<float> openings;
    for (const char* name : {"-out/audio-0.wav", "-out/audio-1.wav"}) {
      const std::vector<float> clip = values_of(read_clip(str(folder, name)));
      openings.insert(openings.end(), clip.begin(), clip.begin() + 160);
    }
    return floats({320}, openings);
  };
  EXPECT_LT(relative_error(beside_a_long_clip("padded", 160), beside_a_long_clip("whole", 640)), 1e-6);
}

TEST_F(DiffWave, ScalesItsInputsAndOutputs) {
  const Arrays weights = lively_weights();
  const Array frames(DType::f32, {8, 6});
  random.fill_normal(frames.as<float>());
  write_safetensors(here / "in.safetensors", {{"mel", frames}});
  const Array plain = vocode(weights, "in.safetensors");
  for (float& value : plain.as<float>()) value /= 4;
  for (float& value : frames.as<float>()) value = (2 * value) - 5;
  write_safetensors(here / "in.safetensors", {{"mel", frames}});
  EXPECT_LT(
      relative_error(vocode(weights, "in.safetensors", {"model={audio_gain: 4, mel_mean: -5, mel_std: 2}"}),
                     plain),
      1e-6);
}

TEST_F(DiffWave, GeneratesWithoutAMel) {
  const Words plain{"data.train.mel=null", "data.val.mel=null"};
  for (const char* backbone : {"wavenet", "sashimi"}) {
    ASSERT_TRUE(succeeds(
        train(config(), backbone, plain + Words{str("model.backbone=", backbone), "train.steps=2"})));
    EXPECT_EQ(read_clip(str(backbone, "/samples/audio-step-00000002-1.wav")).size(), 256);
    ASSERT_TRUE(succeeds(graft({"sample", backbone, "sample.length=99", "sample.count=1", "--out", "out"})));
    EXPECT_EQ(read_clip("out/audio.wav").size(), 99);
  }
  write_clip("in.wav", 100);
  EXPECT_THAT(graft({"sample", "wavenet", "--input", "in.wav", "--out", "out"}).err,
              HasSubstr("is unconditional"));
}

TEST_F(DiffWave, LearnsWithOtherLosses) {
  ASSERT_TRUE(
      succeeds(train(config(), "run",
                     {"losses.noise.use=huber", "losses.audio={use: stft, fft: [32, 64], weight: 0.1}",
                      "train.steps=40", "eval.every=40", "sample.every=0"})));
  for (const char* name : {"val/loss/noise", "val/loss/audio"})
    EXPECT_LT(series("run", name).back(), 0.9 * series("run", name).front()) << name;
}

TEST_F(DiffWave, TheStepCanStayInTheResidualPath) {
  // A constant that stays in the residual path is the same as that much more bias on it.
  const Arrays weights = lively_weights();
  const auto tensor = [&](int block, const char* name) {
    return weights.at(str("residual_layer.residual_blocks.", block, '.', name)).as<float>();
  };
  for (int block = 0; block < 3; ++block) std::ranges::fill(tensor(block, "fc_t.weight"), 0.0F);
  write_clip("in.wav", 100);
  const Array kept = vocode(weights, "in.wav", {"model.wavenet.step_embed_in_residual=true"});
  EXPECT_GT(relative_error(vocode(weights, "in.wav"), kept), 1e-4);
  for (int block = 0; block < 3; ++block) {
    const std::span<float> bias = tensor(block, "res_conv.bias");
    std::ranges::transform(bias, tensor(block, "fc_t.bias"), bias.begin(), std::plus());
  }
  EXPECT_LT(relative_error(vocode(weights, "in.wav"), kept), 1e-6);
}

TEST_F(DiffWave, PooledStagesReadTheWholeMelUnlessItIsTruncated) {
  const Arrays weights = lively_weights({with_sashimi});
  for (const char* block : {"d_layers.0", "u_layers.1"})
    std::ranges::fill(weights.at(str(block, ".mel_conv.conv.weight_g")).as<float>(), 0.0F);
  const auto effect_of_last_frame = [&](bool truncate) {
    const auto with_last = [&](float value) {
      std::vector<float> frames(size_t{8} * 16);
      frames.back() = value;
      write_safetensors(here / "in.safetensors", {{"mel", floats({8, 16}, frames)}});
      return vocode(weights, "in.safetensors",
                    {with_sashimi, str("model.sashimi.truncate_mel=", truncate ? "yes" : "no")});
    };
    return relative_error(with_last(-10), with_last(0));
  };
  EXPECT_GT(effect_of_last_frame(false), 1e-4);
  EXPECT_EQ(effect_of_last_frame(true), 0);
}

TEST_F(DiffWave, SashimiSurvivesChannelsThatAllAgree) {
  const Arrays weights = lively_weights({with_sashimi});
  std::ranges::fill(weights.at("init_conv.0.conv.bias").as<float>(), -100.0F);
  write_safetensors(here / "weights", weights);
  EXPECT_TRUE(
      succeeds(train(config(), "run", {with_sashimi, "init=weights", "train.steps=2", "train.max_skips=1"})));
}

TEST_F(DiffWave, SashimiLearnsAndResumesInMixedPrecisionOnTwoRanks) {
  for (const char* precision : {"bf16", "fp16"}) {
    const Words common{
        with_sashimi, str("train.precision=", precision), "train.loss_scale=256", "sample.every=0", "--nproc",
        "2"};
    const std::string cut = str(precision, "-cut");
    ASSERT_TRUE(succeeds(train(config(), precision, common + Words{"train.steps=20"})));
    EXPECT_LT(series(precision, "val/loss").back(), 0.9 * series(precision, "val/loss").front());
    ASSERT_TRUE(succeeds(train(config(), cut, common + Words{"train.steps=7"})));
    ASSERT_TRUE(succeeds(train(config(), cut, common + Words{"train.steps=20", "--resume", "auto"})));
    EXPECT_EQ(newest_hash(cut), newest_hash(precision));
  }
}

using States = std::vector<std::complex<double>>;

/// 32 complex numbers from a tensor's (real, imaginary) pairs, and their conjugates.
States both_halves(const Array& parts) {
  States states(64);
  for (size_t j = 0; j < 32; ++j) {
    states[j] = {parts.as<float>()[2 * j], parts.as<float>()[(2 * j) + 1]};
    states[j + 32] = std::conj(states[j]);
  }
  return states;
}

/// row·Ā, where Ā = 2·(I − Δ·A/2)⁻¹ − I and A = diag(w) − p·pᴴ, by Sherman and Morrison's formula.
States advance_row(States row, const States& w, const States& p, double step) {
  std::complex<double> along;
  std::complex<double> norm = 2 / step;
  for (size_t j = 0; j < row.size(); ++j) {
    along += row[j] * p[j] / (1.0 - (step / 2 * w[j]));
    norm += std::norm(p[j]) / (1.0 - (step / 2 * w[j]));
  }
  for (size_t j = 0; j < row.size(); ++j)
    row[j] = (2.0 * (row[j] - (along / norm * std::conj(p[j]))) / (1.0 - (step / 2 * w[j]))) - row[j];
  return row;
}

TEST_F(DiffWave, S4StartsAsHippoAndFoldsItsReadOutOnce) {
  const Arrays initial = exported({with_sashimi});
  const auto of = [](const Arrays& weights, const char* name) {
    return weights.at(str("c_layers.0.layer.kernel.kernel.", name));
  };
  const std::span<float> frequencies = of(initial, "w_imag")[0].as<float>();
  EXPECT_NEAR(frequencies[0], -1303.3, 0.05);
  EXPECT_NEAR(frequencies[1], -433.03, 0.005);
  EXPECT_NEAR(frequencies[31], -0.26386, 5e-6);
  EXPECT_EQ(of(initial, "L").as<int64_t>()[0], 64);

  of(initial, "L").as<int64_t>()[0] = 0;
  write_safetensors(here / "unused", initial);
  const Arrays folded = exported({with_sashimi, "--weights", "unused"});
  EXPECT_EQ(of(folded, "L").as<int64_t>()[0], 64);
  States w(64);
  for (size_t j = 0; j < w.size(); ++j) w[j] = {-0.5, j < 32 ? frequencies[j] : -frequencies[j - 32]};
  for (int channel = 0; channel < 8; ++channel) {
    const States given = both_halves(of(initial, "C")[1][channel]);
    const States p = both_halves(of(initial, "P")[0][channel]);
    States tail = given;
    for (int l = 0; l < 64; ++l)
      tail = advance_row(tail, w, p, std::exp(of(initial, "log_dt").as<float>()[channel]));
    const States got = both_halves(of(folded, "C")[1][channel]);
    for (size_t j = 0; j < got.size(); ++j) EXPECT_LT(std::abs(got[j] - (given[j] - tail[j])), 1e-4);
  }

  write_safetensors(here / "used", folded);
  EXPECT_EQ(largest_error(exported({with_sashimi, "--weights", "used"}), folded), 0);
  EXPECT_TRUE(
      fails(command("sample", {with_sashimi, "data.train.length=512", "--weights", "used", "--out", "out"}),
            2, "set model.sashimi.kernel_length"));
}

TEST_F(DiffWave, RefusesWhatDoesNotFit) {
  const std::vector<std::pair<Words, std::string>> configs{
      {{"data.train.mel.hop=24"}, "the mel's hop is 24; try [4, 6]"},
      {{"data.val.mel.hop=8"}, "data.val has mels of 8 bands and 33 frames"},
      {{"model.step_embed_dims=[7, 8, 8]"}, "the first is even"},
      {{"sample.sampler=fast", "sample.fast_betas=[0.5, 0.9]"}, "make its last entries smaller"},
      {{"sample.sampler=fast", "sample.fast_betas=[1e-5, 0.1]"}, "first entry at least 0.0001"},
      {{with_sashimi, "data.train.length=250"}, "data.train.length = 250 is no multiple of 4"},
      {{with_sashimi, "data.train.length=null"}, "set data.train.length or model.sashimi.kernel_length"}};
  for (const auto& [overrides, cause] : configs) EXPECT_TRUE(fails(command("eval", overrides), 2, cause));
  const Outcome inherited = command("eval", {"data.val.mel=null"});
  EXPECT_TRUE(succeeds(inherited));
  EXPECT_EQ(inherited.out, command("eval", {}).out);

  const std::vector<std::pair<Array, std::string>> mels{
      {floats({3, 8}, std::vector<float>(24)), "swap its last two axes"},
      {floats({8, 1}, std::vector<float>(8, -INFINITY)), "is not finite"}};
  for (const auto& [array, cause] : mels) {
    write_safetensors(here / "in.safetensors", {{"mel", array}});
    const Outcome outcome = command("sample", {"--input", "in.safetensors", "--out", "out"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace graft::core
