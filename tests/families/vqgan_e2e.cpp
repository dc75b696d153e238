// The VQGAN family, beyond the golden cases and what every family must pass.
#include <cmath>
#include <numeric>

#include "image/image.h"
#include "support/process.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

Array filled_tokens(Shape shape, int64_t token) {
  const Array tokens(DType::i64, std::move(shape));
  std::ranges::fill(tokens.as<int64_t>(), token);
  return tokens;
}

class Vqgan : public Workspace {
 protected:
  static std::string recipe(const std::string& name) {
    return source_dir() / "configs/vqgan" / (name + ".yaml");
  }
  static Words tiny_titok() {
    return {
        "model.autoencoder={use: titok_net, patch_size: 8, embed_dim: 16, num_heads: 2, num_layers: 1, "
        "num_tokens: 6}"};
  }
  static Words tiny_vqgan_net() {
    return {
        "model.autoencoder={use: vqgan_net, dim: 32, dim_mults: [1, 1, 1], num_res_blocks: 1, z_channels: "
        "8}"};
  }
  static Words no_discriminator() { return {"model.discriminator.use=none", "losses.adversarial=null"}; }

  Outcome brief(const std::string& run_name, const Words& more = {}) const {
    return train(
        recipe("smoke"), run_name,
        Words{"train.steps=4", "train.batch_size=4", "log.every=1", "eval.every=0", "sample.every=0"} + more);
  }
  Outcome sample(const std::string& input, const std::string& out, const Words& more = {}) const {
    return graft(Words{"sample", "run", "train.threads=1", "--input", input, "--out", out} + more);
  }
  Image picture(const std::string& file) const { return decode_image(read_file(here / file), file); }
  Array tokens_in(const std::string& file) const { return read_safetensors(here / file).at("tokens"); }

  void write_photo(Size size) const {
    const Image photo(size, 3);
    size_t index = 0;
    for (uint8_t& value : photo.pixels.as<uint8_t>()) value = static_cast<uint8_t>(index++ * 7 / 11);
    here.write("photo.png", encode_png(photo));
  }

  /// The smoke model's first weights, as a checkpoint would name them.
  Arrays initial_weights(const Words& overrides) const {
    EXPECT_TRUE(
        succeeds(graft(Words{"export", recipe("smoke"), "--out", "initial.safetensors"} + overrides)));
    return read_safetensors(here / "initial.safetensors");
  }

  /// One step without a discriminator, from weights that make every latent equal `latent`.
  Arrays probe_latent(const Words& overrides, const std::vector<float>& latent) const {
    const Words all = no_discriminator() + overrides;
    const Arrays weights = initial_weights(all);
    std::ranges::fill(weights.at("enc2code.weight").as<float>(), 0.0F);
    std::ranges::copy(latent, weights.at("enc2code.bias").as<float>().begin());
    write_safetensors(here / "weights", weights);
    write_safetensors(here / "batch", {{"image", floats({1, 3, 8, 8}, std::vector(192, 0.5F))}});
    EXPECT_TRUE(succeeds(graft(Words{"probe", recipe("smoke"), "train.steps=1", "--weights", "weights",
                                     "--batch", "batch", "--out", "got"} +
                               all)));
    return read_safetensors(here / "got");
  }
};

struct VqganVariant {
  std::string name;
  Words overrides;
  Shape tokens{1, 8, 8};
};

class VqganVariants : public Vqgan, public ::testing::WithParamInterface<VqganVariant> {
 public:
  static std::vector<VqganVariant> all() {
    return {{"vq", {"model.quantizer.l2_normalize=false", "losses.entropy={use: value, weight: 0.1}"}},
            {"l2", {}},
            {"ema", {"model.quantizer.ema_update=true"}},
            {"simvq", {"model.quantizer={use: simvq, codebook_dim: 4}"}},
            {"ibq", {"model.quantizer={use: ibq, codebook_dim: 4}"}},
            {"lfq", {"model.quantizer={use: lfq, bits: 5}"}},
            {"fsq", {"model.quantizer={use: fsq, levels: [27, 26, 2]}"}},
            {"vqgan_net", tiny_vqgan_net() + Words{"train.batch_size=1"}},
            {"titok",
             tiny_titok() + Words{"model.discriminator={use: titok, dim: 32, num_layers: 1}"},
             {1, 1, 6}}};
  }
};

TEST_P(VqganVariants, TokensDecodeToWhatTheDecoderMakesInTraining) {
  ASSERT_TRUE(succeeds(brief("run", GetParam().overrides)));
  EXPECT_GT(series("run", "train/adaptive_weight").at(0), 0);
  write_photo({50, 40});
  ASSERT_TRUE(succeeds(sample("photo.png", "encoded")));
  EXPECT_EQ(tokens_in("encoded/photo-tokens.safetensors").shape(), GetParam().tokens);
  ASSERT_TRUE(succeeds(sample("encoded/photo-tokens.safetensors", "decoded")));
  const Image decoded = picture("decoded/photo-tokens-decoded.png");
  EXPECT_TRUE(identical(decoded.pixels, picture("encoded/photo-reconstruction.png").pixels));

  // Another plugin gets the same from the tokens, and from the latents on either side of the quantizer.
  here.write("denoiser.yaml",
             "model: {plugin: denoiser, tokenizer: run}\ntrain: {steps: 2, batch_size: 2}\n"
             "data: {train: {source: synthetic, size: 32}}\nsample: {every: 0}");
  ASSERT_TRUE(succeeds(train("./denoiser.yaml", "denoiser")));
  ASSERT_TRUE(
      succeeds(graft({"sample", "denoiser", "train.threads=1", "--input", "photo.png", "--out", "methods"})));
  EXPECT_TRUE(identical(picture("methods/photo-decoded.png").pixels, decoded.pixels));
  const auto from = [&](const char* route) {
    return read_safetensors(here / str("methods/photo-", route, ".safetensors")).at(route);
  };
  EXPECT_TRUE(identical(from("tokens"), from("output")));
  EXPECT_TRUE(identical(from("quantized"), from("output")));
}

INSTANTIATE_TEST_SUITE_P(All, VqganVariants, ::testing::ValuesIn(VqganVariants::all()),
                         [](const auto& test) { return test.param.name; });

TEST_F(Vqgan, TheSmallFullSizeRecipesHaveThePublishedParameterCounts) {
  for (const auto& [name, count] : std::map<std::string, size_t>{{"vqvae", 4'928'835},
                                                                 {"vqvae-ibq", 4'928'835},
                                                                 {"vqvae-simvq", 4'932'995},
                                                                 {"vqvae-fsq", 4'864'774},
                                                                 {"vqvae-lfq", 4'867'852}}) {
    ASSERT_TRUE(
        succeeds(graft({"export", recipe(name), "data.train.source=synthetic", "--out", "net.safetensors"})));
    size_t total = 0;
    for (const auto& [tensor, array] : read_safetensors(here / "net.safetensors")) total += array.size();
    EXPECT_EQ(total, count) << name;
  }
}

TEST_F(Vqgan, PicturesCanKeepTheirOwnSize) {
  ASSERT_TRUE(succeeds(brief("run")));
  write_photo({50, 37});
  ASSERT_TRUE(succeeds(sample("photo.png", "out", {"sample.fit=false"})));
  EXPECT_THAT(tokens_in("out/photo-tokens.safetensors").shape(), ElementsAre(1, 10, 13));
  EXPECT_EQ(picture("out/photo-reconstruction.png").size(), (Size{50, 37}));
  ASSERT_TRUE(succeeds(sample("photo.png", "few", {"sample.tokens_only=true"})));
  EXPECT_THAT(list_folder(here / "few"), ElementsAre(here / "few/photo-tokens.safetensors"));
}

TEST_F(Vqgan, AnotherKindStartsFromItsOwnDefaults) {
  EXPECT_THAT(initial_weights({"model.quantizer.use=ibq"}).at("quantizer.codebook.weight").shape(),
              ElementsAre(1024, 256));
}

TEST_F(Vqgan, BadTokensAreNamed) {
  ASSERT_TRUE(succeeds(brief("run", tiny_titok())));
  const auto decoding = [&](const Arrays& arrays) {
    write_safetensors(here / "t.safetensors", arrays);
    return sample("t.safetensors", "out");
  };
  EXPECT_TRUE(succeeds(decoding({{"any", filled_tokens({6}, 255)}})));
  EXPECT_TRUE(succeeds(decoding({{"tokens", filled_tokens({5, 6}, 0)}})));
  EXPECT_TRUE(fails(decoding({{"tokens", filled_tokens({6}, 256)}}), 2,
                    "has the token 256, but this model's run from 0 to 255"));
  EXPECT_TRUE(fails(decoding({{"tokens", filled_tokens({6}, -1)}}), 2, "has the token -1"));
  EXPECT_TRUE(fails(decoding({{"tokens", filled_tokens({1, 2, 3}, 0)}}), 2, "one row of 6 tokens"));
  EXPECT_TRUE(fails(decoding({{"tokens", filled_tokens({0, 6}, 0)}}), 2, "the shape [0, 6]"));
  EXPECT_TRUE(fails(decoding({{"tokens", floats({2}, {1, 2})}}), 2, "which are integers"));
  EXPECT_TRUE(fails(decoding({{"a", filled_tokens({6}, 0)}, {"b", filled_tokens({6}, 0)}}), 2,
                    "no tensor called 'tokens'"));
  write_photo({48, 40});
  EXPECT_TRUE(
      fails(sample("photo.png", "out", {"sample.fit=false"}), 2, "only the size that it is trained on"));
}

TEST_F(Vqgan, BadConfigsNameTheKey) {
  for (const auto& [overrides, cause] : std::vector<std::pair<Words, std::string>>{
           {{"data.train.size=30"}, "a multiple of 4"},
           {{"data.train.std=0.25"}, "set data.train.mean and std to 0.5"},
           {{"model.autoencoder={use: vqgan_net, dim: 48}"},
            "model.autoencoder.dim must be a multiple of 32"},
           {tiny_titok() + Words{"model.autoencoder.patch_size=5"}, "patch_size = 5 does not divide"},
           {tiny_titok() + Words{"model.autoencoder.num_heads=3"}, "num_heads = 3 must divide"},
           {{"model.quantizer={use: fsq, levels: [1000, 1000, 1000]}"}, "model.quantizer.levels"},
           {{"model.quantizer.levels=[8]"}, "unknown key 'model.quantizer.levels'"},
           {{"model.quantizer.use=fsq", "losses.entropy.use=value"},
            "the slot 'entropy', which the model lacks"},
           {{"model.discriminator.num_layers=4"}, "at least 48 pixels"},
           {{"model.discriminator.use=stylegan", "data.train.size=24"}, "a power of two"},
           {{"losses.commitment.adaptive=true"}, "only for terms on the slot 'adversarial'"},
           {{"losses.reconstruction.weight=0"}, "needs an active term on the slot 'reconstruction'"}}) {
    EXPECT_TRUE(fails(brief("run", overrides), 2, cause));
    fs::remove_all(here / "run");
  }
}

TEST_F(Vqgan, TheDiscriminatorTrainsBeforeTheAdversarialTermStarts) {
  ASSERT_TRUE(succeeds(brief("late")));
  ASSERT_TRUE(succeeds(brief("never", no_discriminator())));
  EXPECT_EQ(series("late", "loss/discriminator").size(), 4);
  EXPECT_EQ(series("late", "loss/adversarial").size(), 1);
  const std::vector<double> late = series("late", "grad_norm/model");
  const std::vector<double> never = series("never", "grad_norm/model");
  EXPECT_EQ(late.at(2), never.at(2));
  EXPECT_NE(late.at(3), never.at(3));
}

TEST_F(Vqgan, StatisticsCoverAllRanksAndMicroBatches) {
  // This discriminator has no batch statistics, and the ranks' shares are unequal.
  const Words common{"model.quantizer.ema_update=true",
                     "model.discriminator={use: titok, dim: 32, num_layers: 1}",
                     "losses.adversarial.weight=0",
                     "losses.lecam={use: lecam, slot: discriminator}",
                     "train.batch_size=5",
                     "train.steps=1"};
  ASSERT_TRUE(succeeds(brief("whole", common)));
  ASSERT_TRUE(succeeds(brief("ranks", common + Words{"--nproc", "2"})));
  ASSERT_TRUE(succeeds(brief("pieces", common + Words{"train.micro_batch_size=2"})));
  const Arrays whole = read_safetensors(newest("whole"));
  const auto error = [&](const char* run_name, const std::string& name) {
    return relative_error(read_safetensors(newest(run_name)).at(name), whole.at(name));
  };
  for (const char* name : {"ema_sumz", "ema_sumn", "codebook.weight"}) {
    EXPECT_LT(error("ranks", str("model.quantizer.", name)), 1e-5) << name;
    EXPECT_LT(error("pieces", str("model.quantizer.", name)), 1e-5) << name;
  }
  for (const char* side : {"real", "fake"}) {
    const std::string name = str("losses.lecam.ema_", side, "_logits_mean");
    EXPECT_NEAR(values_of(whole.at(name))[0], 0.001 * series("whole", str("train/logits_", side))[0], 1e-8);
    EXPECT_LT(error("ranks", name), 1e-4) << name;
  }
}

TEST_F(Vqgan, ASkippedStepLeavesNothingInTheCodebookAverages) {
  // The first updates overflow, until the scale has come down. Each of the others counts 4 × 8 × 8 vectors.
  ASSERT_TRUE(succeeds(brief("run", {"model.quantizer={ema_update: true, ema_decay: 0.9}",
                                     "train.precision=fp16", "train.loss_scale=1e7", "train.steps=12"})));
  const double updates = 12 - series("run", "skipped/step").at(11);
  ASSERT_GT(updates, 0);
  const std::vector<float> counts = values_of(read_safetensors(newest("run")).at("model.quantizer.ema_sumn"));
  EXPECT_NEAR(std::accumulate(counts.begin(), counts.end(), 0.0), 256 * (1 - std::pow(0.9, updates)), 1e-3);
}

TEST_F(Vqgan, TheRehearsalOfAChangeLeavesNothingInTheCodebookAverages) {
  const Words common{"model.quantizer.ema_update=true", "train.steps=3"};
  const std::string same = "set: {losses.reconstruction.weight: 1}";
  ASSERT_TRUE(succeeds(brief("plain", common)));
  ASSERT_TRUE(succeeds(
      brief("changed", common + Words{str("changes=[{step: 1, ", same, "}, {step: 3, ", same, "}]")})));
  EXPECT_EQ(newest_hash("changed"), newest_hash("plain"));
  const Arrays saved = read_safetensors(newest("plain"));
  EXPECT_TRUE(saved.contains("model.quantizer.ema_sumn"));
  EXPECT_FALSE(saved.contains("model.quantizer.tally")) << "a transient buffer is not saved";
}

TEST_F(Vqgan, ACodeFirstChosenBecomesTheMeanOfItsVectors) {
  const std::vector<float> latent{0.5, -1, 2, 0.25};
  const Arrays got = probe_latent({"model.quantizer.ema_update=true"}, latent);
  const Array code =
      got.at("final.model.quantizer.codebook.weight")[got.at("output.indices").as<int64_t>()[0]];
  EXPECT_LT(relative_error(code, floats({4}, latent)), 1e-6);
}

TEST_F(Vqgan, ScalarQuantizersGiveTrueCodes) {
  const Arrays signs = probe_latent({"model.quantizer={use: lfq, bits: 3}"}, {0, 1, -1});
  EXPECT_EQ(signs.at("output.indices").as<int64_t>()[0], 2);
  EXPECT_THAT(values_of(signs.at("output.quantized")[0][0]), ::testing::Each(-1));
  // Both channels at their highest level.
  const Arrays levels = probe_latent({"model.quantizer={use: fsq, levels: [27, 26]}"}, {9, 9});
  EXPECT_EQ(levels.at("output.indices").as<int64_t>()[0], 701);
}

TEST_F(Vqgan, TheSearchIsInFloat32UnderAnyPrecision) {
  // The latents are exact in bf16. Distances in bf16 could not tell the nearest of so many codes apart.
  const Words many{"model.quantizer={codebook_size: 16384, codebook_dim: 2}"};
  const std::vector<float> latent{0.75, -0.5};
  EXPECT_TRUE(identical(probe_latent(many + Words{"train.precision=bf16"}, latent).at("output.indices"),
                        probe_latent(many, latent).at("output.indices")));
}

TEST_F(Vqgan, MemoryDoesNotGrowWithPositionsTimesCodes) {
  // One matrix of 4,096 positions by 16,384 codes would take 256 MiB, and autograd would keep several.
  const auto peak = [&](const std::string& size) {
    EXPECT_TRUE(succeeds(brief(
        size,
        no_discriminator() + Words{"model.quantizer={use: ibq, codebook_dim: 4, codebook_size: " + size + "}",
                                   "train.batch_size=64", "train.steps=1"})));
    return series(size, "perf/peak_memory_mb").at(0);
  };
  EXPECT_LT(peak("16384") - peak("16"), 200);
}

TEST_F(Vqgan, ValidationDependsOnNeitherBatchSizeNorRanks) {
  ASSERT_TRUE(succeeds(brief("run", {"eval.every=4", "data.val.limit=7", "--nproc", "2"})));
  const Json again = Json::parse(graft({"eval", "run", "eval.batch_size=3", "--json"}).out);
  for (const char* name : {"val/psnr", "val/ssim", "val/codebook_usage", "val/perplexity", "val/loss"}) {
    const double logged = series("run", name).back();
    EXPECT_GT(logged, 0) << name;
    EXPECT_NEAR(again.at(name), logged, 1e-4 * logged) << name;
  }
}

TEST_F(Vqgan, TheOriginalTrainersFilesLoad) {
  const Words lecam{"losses.lecam={use: lecam, slot: discriminator}"};
  ASSERT_TRUE(succeeds(brief("run", lecam)));
  Arrays model;
  Arrays states;
  const Arrays saved = read_safetensors(newest("run"));
  for (const auto& [name, array] : saved) {
    if (name.starts_with("model.")) {
      model[name] = array;
    } else {
      states["loss_adv_fn." + (name.starts_with("losses.") ? name.substr(name.rfind('.') + 1) : name)] =
          array;
    }
  }
  write_torch_file(here / "model.pt", model);
  write_torch_file(here / "training_states.pt", states);
  ASSERT_TRUE(succeeds(graft({"sample", "run", "--out", "own"})));
  ASSERT_TRUE(succeeds(graft({"sample", recipe("smoke"), "--weights", "model.pt", "--out", "foreign"})));
  EXPECT_EQ(read_file(here / "foreign/comparison.png"), read_file(here / "own/comparison.png"));

  ASSERT_TRUE(succeeds(brief("again", {"init={model: model.pt, discriminator: training_states.pt}",
                                       "train.steps=1", "optim.discriminator.lr=1e-30"})));
  EXPECT_TRUE(identical(read_safetensors(newest("again")).at("discriminator.seq.0.weight"),
                        saved.at("discriminator.seq.0.weight")));
}

}  // namespace
}  // namespace graft::core
