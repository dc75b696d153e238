// Weights carry their meaning: sizes, class names and preprocessing, under whatever names they were saved.
#include <numeric>
#include <regex>

#include "support/colours.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

class Meaning : public Colours {
 protected:
  /// Trains "run", and returns its tensors as a bare state dict.
  Arrays trained(const Words& more = {}) const {
    EXPECT_TRUE(succeeds(learn("run", more)));
    return renamed(read_safetensors(newest("run")), {{"^model\\.", ""}});
  }

  static Arrays renamed(const Arrays& arrays, const std::vector<std::pair<const char*, const char*>>& rules) {
    Arrays result;
    for (const auto& [name, array] : arrays) {
      std::string key = name;
      for (const auto& [from, to] : rules) key = std::regex_replace(key, std::regex(from), to);
      result[key] = array;
    }
    return result;
  }

  void save_hub_folder(const Arrays& tensors, const Json& more = Json::object()) const {
    Json config = {{"model_type", "vit"},
                   {"hidden_size", 16},
                   {"num_hidden_layers", 2},
                   {"patch_size", 4},
                   {"num_attention_heads", 2},
                   {"image_size", 8},
                   {"id2label", {{"0", "blue"}, {"1", "green"}, {"2", "red"}}}};
    config.update(more);
    write_safetensors(here / "hub/model.safetensors", tensors);
    here.write("hub/config.json", config.dump());
  }

  Outcome evaluate(const Arrays& tensors, const Words& more = {}) const {
    write_safetensors(here / "w.safetensors", tensors);
    return graft(Words{"eval", "c.yaml", "--weights", "w.safetensors"} + more);
  }
};

TEST_F(Meaning, ARunAndAllThatIsMadeFromItBringTheirSizesAndPreprocessing) {
  trained({"data.train={mean: 0.9, std: 0.1, crop: none, filter: bicubic}", "model.heads=4"});
  const double right = loss({"run"});
  for (const char* file : {"out/net.safetensors", "out/net.pt"}) {
    ASSERT_TRUE(succeeds(graft({"export", "run", "--out", file})));
    EXPECT_THAT(read_file(here / file), Not(HasSubstr(here.path().string())));
  }
  ASSERT_TRUE(succeeds(graft({"average", "run", "--last", "1", "--out", "out/mean.safetensors"})));
  for (const char* weights : {"run", "out/net.safetensors", "out/net.pt", "out/mean.safetensors"})
    EXPECT_NEAR(loss({"bare.yaml", "--weights", weights}), right, 1e-6) << weights;

  const Words net{"eval", "bare.yaml", "--weights", "out/net.pt"};
  EXPECT_TRUE(
      fails(graft(net + Words{"model.heads=2"}), 2, "model.heads is 2, but out/net.pt was made with 4"));
  EXPECT_TRUE(fails(graft(net + Words{"data.val.mean=0.5"}), 2, "data.val.mean is [0.5]"));
  EXPECT_TRUE(succeeds(graft(net + Words{"model.heads=2", "allow_mismatch=model.heads"})));
  EXPECT_TRUE(fails(graft({"eval", "run", "model.heads=2"}), 2, "was made with 4"));
  EXPECT_TRUE(fails(learn("x", {"init=run"}), 2, "was made with 4"));

  ASSERT_TRUE(
      succeeds(learn("tuned", {"init=out/net.pt", "model.heads=null", "optim.model.lr=0", "train.steps=1"})));
  EXPECT_NEAR(loss({"tuned"}), right, 1e-6);
}

TEST_F(Meaning, EveryFamilysExportSamplesAsItsRunDoes) {
  for (const auto& [family, option, file] : {std::tuple{"dcgan", "model.latent_dim=5", "grid.png"},
                                             {"vqgan", "model.quantizer.l2_normalize=true", "comparison.png"},
                                             {"diffwave", "model.audio_gain=3", "audio-0.wav"}}) {
    ASSERT_TRUE(succeeds(train(smoke_config(family), family, {option, "train.steps=1", "eval.every=0"})));
    ASSERT_TRUE(succeeds(graft({"export", family, "--out", "net.safetensors"})));
    ASSERT_TRUE(succeeds(graft({"sample", family, "--out", "own"})));
    const std::string silent = split(option, '=')[0] + "=null";
    ASSERT_TRUE(succeeds(
        graft({"sample", smoke_config(family), silent, "--weights", "net.safetensors", "--out", "got"})));
    EXPECT_EQ(read_file(here / "got" / file), read_file(here / "own" / file)) << family;
  }
  EXPECT_TRUE(fails(graft({"eval", smoke_config("diffwave"), "model.audio_gain=2", "--weights", "diffwave"}),
                    2, "was made with 3"));
  EXPECT_TRUE(
      fails(graft({"eval", smoke_config("diffwave"), "data.val.mel.fft=128", "--weights", "diffwave"}), 2,
            "data.val.mel.fft is 128"));
}

TEST_F(Meaning, ANetworkWithoutWeightsIsNeverUsed) {
  ASSERT_TRUE(succeeds(train(smoke_config(), "gan", {"train.steps=1"})));
  ASSERT_TRUE(succeeds(graft({"export", "gan", "--out", "g.pt"})));
  const Words source{smoke_config(), "--weights", "g.pt"};
  EXPECT_TRUE(fails(graft(Words{"eval"} + source), 2, "lack the network 'discriminator'"));
  EXPECT_TRUE(fails(graft(Words{"export"} + source + Words{"--network", "discriminator", "--out", "d.pt"}), 2,
                    "lack the network 'discriminator'"));
}

TEST_F(Meaning, ClassesAreMatchedByName) {
  save_hub_folder(trained(), {{"id2label", {{"0", "sky, azure"}, {"1", "Lawn grass"}, {"2", "apple"}}}});
  paint("other", {"azure", "lawn_grass", "apple"});
  paint("some", {"", "", "apple"});
  for (const char* path : {"data.val.path=other", "data.val.path=some"})
    EXPECT_EQ(top1({"bare.yaml", path, "--weights", "hub"}), 1) << path;
  EXPECT_TRUE(fails(graft({"eval", "bare.yaml", "--weights", "hub"}), 2, "not trained on the class 'blue'"));
  EXPECT_EQ(top1({"bare.yaml", "--weights", "hub", "allow_mismatch=classes"}), 1);
  EXPECT_EQ(top1({"bare.yaml", "--weights", "run", "model.class_names=[red, blue, green]"}), 1);

  ASSERT_TRUE(succeeds(learn("ordered", {"model.class_names=[red, blue, green]"})));
  EXPECT_THAT(graft({"sample", "ordered", "--input", "val/red/0.png", "sample.top=1", "--out", "out"}).out,
              HasSubstr("%  red\n"));
  EXPECT_TRUE(fails(learn("x", {"model.class_names=[red, blue, yellow]"}), 2, "the class 'green'"));
}

TEST_F(Meaning, InitKeepsTheRowsOfTheClassesThatStay) {
  paint("next", {"red", "apple", "blue"});
  const Words next{"data.train.path=next", "data.val=null", "optim.model.lr=0", "train.steps=1"};
  // The second is a plugin that says nothing of its head.
  for (const std::string plugin : {"averaging", "classifier"}) {
    const Words model{str("model.plugin=", plugin)};
    ASSERT_TRUE(succeeds(learn(plugin, model)));
    ASSERT_TRUE(succeeds(learn(plugin + "-next", model + next + Words{"init=" + plugin})));
    const Array before = read_safetensors(newest(plugin)).at("model.head.weight");
    const Array after = read_safetensors(newest(plugin + "-next")).at("model.head.weight");
    EXPECT_TRUE(identical(after[1], before[0]) && identical(after[2], before[2])) << plugin;
    for (int64_t row = 0; row < 3; ++row) EXPECT_FALSE(identical(after[0], before[row])) << plugin;
    EXPECT_TRUE(fails(
        graft(Words{"eval", "c.yaml", "data.train.path=next", "data.val.path=next", "--weights", plugin} +
              model),
        2, "apple"));
  }
}

TEST_F(Meaning, AHubFolderBringsItsPreprocessing) {
  const Arrays tensors = trained();
  const auto stated = [&](const std::string& options) { return loss({"run", "data.val=" + options}); };
  save_hub_folder(tensors);
  here.write("hub/preprocessor_config.json",
             R"({"size": 8, "image_mean": [0.1, 0.2, 0.3], "image_std": 0.4})");
  EXPECT_NEAR(loss({"bare.yaml", "--weights", "hub"}),
              stated("{crop: none, mean: [0.1, 0.2, 0.3], std: 0.4}"), 1e-6);
  here.write("hub/preprocessor_config.json", R"({"size": {"shortest_edge": 10}, "do_center_crop": true,
      "crop_size": {"height": 8, "width": 8}, "resample": 3, "do_normalize": false})");
  EXPECT_NEAR(loss({"bare.yaml", "--weights", "hub"}),
              stated("{resize: 10, filter: bicubic, mean: 0, std: 1}"), 1e-6);

  fs::remove(here / "hub/preprocessor_config.json");
  here.write("hub/config.json",
             R"({"architecture": "vit_tiny_patch16_224", "label_names": ["blue", "green", "red"],
      "model_args": {"patch_size": 4, "embed_dim": 16, "depth": 2, "num_heads": 2}, "pretrained_cfg":
      {"input_size": [3, 8, 8], "interpolation": "bicubic", "crop_pct": 0.8, "mean": [0.3], "std": [0.2]}})");
  EXPECT_NEAR(loss({"bare.yaml", "--weights", "hub"}),
              stated("{resize: 10, filter: bicubic, mean: 0.3, std: 0.2}"), 1e-6);
  here.write("hub/config.json", R"({"architecture": "vit_wee_patch16_reg1_gap_256"})");
  EXPECT_TRUE(fails(graft({"eval", "bare.yaml", "--weights", "hub"}), 2, "state model.heads"));
  here.write("hub/config.json", R"({"model_type": "vit",})");
  EXPECT_TRUE(fails(graft({"eval", "c.yaml", "--weights", "hub"}), 2, "config.json is no JSON object"));
}

TEST_F(Meaning, ShardsLoadAsOneFile) {
  const Arrays tensors = trained();
  save_hub_folder({});
  fs::remove(here / "hub/model.safetensors");
  std::map<std::string, Arrays> shards;
  Json index;
  for (const auto& [name, array] : tensors) {
    const std::string shard = name.starts_with("blocks") ? "one.safetensors" : "two.safetensors";
    shards[shard][name] = array;
    index["weight_map"][name] = shard;
  }
  for (const auto& [name, arrays] : shards) write_safetensors(here / "hub" / name, arrays);
  here.write("hub/model.safetensors.index.json", index.dump());
  EXPECT_NEAR(loss({"bare.yaml", "--weights", "hub"}), loss({"run"}), 1e-6);
  index["weight_map"]["cls_token"] = "../two.safetensors";
  here.write("hub/model.safetensors.index.json", index.dump());
  EXPECT_TRUE(fails(graft({"eval", "bare.yaml", "--weights", "hub"}), 2, "not a file beside it"));
}

TEST_F(Meaning, ATensorTooFewOrTooManyIsRefused) {
  const Arrays tensors = trained();
  Arrays fewer = tensors;
  std::erase_if(fewer, [](const auto& entry) { return entry.first.starts_with("blocks.1.norm1."); });
  EXPECT_TRUE(fails(evaluate(fewer), 2, "2 missing (model.blocks.1.norm1.weight"));
  EXPECT_TRUE(
      fails(graft({"export", "c.yaml", "--weights", "w.safetensors", "--out", "x.pt"}), 2, "2 missing"));
  EXPECT_TRUE(fails(learn("x", {"init=w.safetensors"}), 2, "init_skip"));
  EXPECT_TRUE(succeeds(learn("x", {"init=w.safetensors", "init_skip=blocks.1.norm1.*", "train.steps=1"})));

  Arrays more = tensors;
  more["blocks.0.ls1.gamma"] = tensors.at("norm.bias");
  EXPECT_TRUE(fails(evaluate(more), 2, "1 extra (blocks.0.ls1.gamma)"));
  EXPECT_TRUE(fails(learn("y", {"init=w.safetensors"}), 2, "1 extra"));

  Arrays encoder = tensors;
  std::erase_if(encoder, [](const auto& entry) { return entry.first.starts_with("head."); });
  EXPECT_TRUE(fails(evaluate(encoder), 2, "have no head"));
  EXPECT_TRUE(succeeds(learn("z", {"init=w.safetensors", "train.steps=1"})));
}

TEST_F(Meaning, NamesAreUnderstoodThroughWrappersAndAsTransformersHasThem) {
  const Arrays tensors = trained();
  const std::string right = graft({"eval", "c.yaml", "--weights", "run"}).out;
  const auto scores_in = [](const std::string& text) { return text.substr(text.find("val/")); };
  const Arrays wrapped =
      renamed(tensors, {{R"(^(blocks\.\d)\.)", "$1._orig_mod."}, {"^", "module.net.module."}});
  EXPECT_EQ(scores_in(evaluate(wrapped).out), scores_in(right));

  Arrays theirs;
  for (const auto& [name, array] : renamed(
           tensors,
           {{"^blocks", "vit.layers"}, {"attn.proj", "attention.o_proj"}, {"norm1", "layernorm_before"}})) {
    const size_t at = name.find("attn.qkv");
    if (at == std::string::npos) theirs[name] = array;
    for (size_t part = 0; at != std::string::npos && part < 3; ++part) {
      Shape shape = array.shape();
      shape[0] /= 3;
      const auto third = array.as<float>().subspan(part * array.size() / 3, array.size() / 3);
      theirs[std::string(name).replace(at, 8, str("attention.", "qkv"[part], "_proj"))] =
          floats(shape, {third.begin(), third.end()});
    }
  }
  EXPECT_EQ(scores_in(evaluate(theirs).out), scores_in(right));
}

TEST_F(Meaning, WeightNormLoadsInEitherSpellingAndFolded) {
  const std::string config = smoke_config("diffwave");
  ASSERT_TRUE(succeeds(train(config, "run", {"train.steps=5", "sample.every=0", "eval.every=0"})));
  const double right = loss({"run", "--no-ema"});
  const Arrays own = read_safetensors(newest("run"));
  write_safetensors(here / "new.safetensors",
                    renamed(own, {{"weight_g", "parametrizations.weight.original0"},
                                  {"weight_v", "parametrizations.weight.original1"}}));
  EXPECT_EQ(loss({config, "--weights", "new.safetensors"}), right);

  Arrays folded = own;
  for (const auto& [name, lengths] : own) {
    if (!name.ends_with("weight_g")) continue;
    const std::string stem = name.substr(0, name.size() - 2);
    const Array weight = folded[stem] = floats(own.at(stem + "_v").shape(), values_of(own.at(stem + "_v")));
    for (int64_t row = 0; row < weight.shape()[0]; ++row) {
      const std::span<float> values = weight[row].as<float>();
      const float norm = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0F));
      for (float& value : values) value *= lengths[row].as<float>()[0] / norm;
    }
    folded.erase(name);
    folded.erase(stem + "_v");
  }
  ASSERT_LT(folded.size(), own.size());
  write_safetensors(here / "folded.safetensors", folded);
  EXPECT_NEAR(loss({config, "--weights", "folded.safetensors"}), right, 1e-5);
}

TEST_F(Meaning, TheAverageIsTakenUnlessItIsDeclined) {
  Arrays both = renamed(trained({"optim.model.ema.decay=0.98"}), {{"^", "model."}});
  both.merge(renamed(read_safetensors(newest("run", ema_file)), {{"^model", "model_ema.module"}}));
  write_torch_file(here / "both.ckpt", both);
  const double averaged = loss({"run"});
  const double plain = loss({"run", "--no-ema"});
  ASSERT_NE(averaged, plain);
  for (const char* weights : {"run", "both.ckpt"}) {
    EXPECT_EQ(loss({"c.yaml", "--weights", weights}), averaged) << weights;
    EXPECT_EQ(loss({"c.yaml", "--weights", weights, "--no-ema"}), plain) << weights;
  }
  const Arrays nameless = renamed(both, {{R"(^model_ema\.module\.)", "ema.shadow_"}});
  EXPECT_TRUE(fails(evaluate(renamed(nameless, {{R"((shadow_\w+)\.(\w+)\.)", "$1$2"}})), 2, "--no-ema"));
}

}  // namespace
}  // namespace graft::core
