// The masked autoencoder and the classifier, beyond their golden cases and the family harness.
#include <regex>

#include "audio/audio.h"
#include "base/random.h"
#include "config/tree.h"
#include "image/image.h"
#include "support/process.h"

namespace graft::core {
namespace {

class Vit : public Workspace {
 protected:
  static std::string recipe(const std::string& name) { return source_dir() / "configs" / (name + ".yaml"); }

  static Array noise(const Shape& shape) {
    const Array array(DType::f32, shape);
    Random(Key(0) / shape.back()).fill_normal(array.as<float>());
    return array;
  }

  /// The family's smoke recipe for one step, without validation or samples.
  Outcome brief(const std::string& family, const std::string& name, const Words& more = {}) const {
    return train(smoke_config(family), name, Words{"train.steps=1", "eval.every=0", "sample.every=0"} + more);
  }

  /// What `graft probe` finds in one step from the run "run".
  Arrays probe(const Arrays& batch, const Words& more) const {
    write_safetensors(here / "batch.safetensors", batch);
    EXPECT_TRUE(succeeds(graft(Words{"probe", "run", "--weights", "run", "--batch", "batch.safetensors",
                                     "--out", "found.safetensors"} +
                               more)));
    return read_safetensors(here / "found.safetensors");
  }

  /// Writes the run "run" as transformers would, with more members for its config.json.
  void save_as_hugging_face(const std::string& name, const Json& more) const {
    const std::vector<std::pair<const char*, const char*>> renames{
        {R"(^model\.head)", "classifier"},
        {R"(^model\.cls_token)", "vit.embeddings.cls_token"},
        {R"(^model\.pos_embed)", "vit.embeddings.position_embeddings"},
        {R"(^model\.patch_embed\.proj)", "vit.embeddings.patch_embeddings.projection"},
        {R"(^model\.norm)", "vit.layernorm"},
        {R"(^model\.blocks)", "vit.encoder.layer"},
        {R"(^model\.decoder_blocks)", "decoder.decoder_layers"},
        {"^model", "decoder"},
        {"norm1", "layernorm_before"},
        {"norm2", "layernorm_after"},
        {R"(attn\.proj)", "attention.output.dense"},
        {R"(mlp\.fc1)", "intermediate.dense"},
        {R"(mlp\.fc2)", "output.dense"}};
    Arrays theirs;
    for (const auto& [own, array] : read_safetensors(newest("run"))) {
      std::string key = own;
      for (const auto& [from, to] : renames) key = std::regex_replace(key, std::regex(from), to);
      const size_t at = key.find("attn.qkv");
      if (at == std::string::npos) {
        theirs[key] = array;
        continue;
      }
      Shape shape = array.shape();
      shape[0] /= 3;
      std::span<float> rest = array.as<float>();
      for (const char* part : {"query", "key", "value"}) {
        const Array& third = theirs[std::string(key).replace(at, 8, str("attention.attention.", part))] =
            Array(DType::f32, shape);
        std::ranges::copy(rest.first(third.size()), third.as<float>().begin());
        rest = rest.subspan(third.size());
      }
    }
    write_safetensors(here / name / "model.safetensors", theirs);
    Json config = {{"hidden_act", "gelu"},    {"hidden_size", 32},        {"intermediate_size", 128},
                   {"num_hidden_layers", 2},  {"num_attention_heads", 2}, {"patch_size", 8},
                   {"layer_norm_eps", 0.001}, {"mixed", {1, "two"}}};
    config.update(more);
    here.write(name + "/config.json", config.dump());
  }

  /// Samples an image into the folder `out`.
  Outcome sample(const Words& source, const std::string& out) const {
    write_safetensors(here / "x.safetensors", {{"image", noise({1, 3, 32, 32})}});
    return graft(Words{"sample"} + source + Words{"--input", "x.safetensors", "--out", out});
  }
};

/// The target for the 8 x 8 patch `place` of an image [3, 32, 32], in the order y, x, channel.
std::vector<double> mae_target(const Array& image, size_t place, const std::string& kind) {
  std::vector<double> patch(192);
  for (size_t i = 0; i < patch.size(); ++i) {
    patch[i] = image.as<float>()[((i % 3) * 1024) + (((place / 4 * 8) + (i / 24)) * 32) + (place % 4 * 8) +
                                 (i / 3 % 8)];
  }
  if (kind == "plain") return patch;
  const size_t groups = kind == "channel_norm" ? 3 : 1;
  const double count = 192 / static_cast<double>(groups);
  for (size_t group = 0; group < groups; ++group) {
    double mean = 0;
    double variance = 0;
    for (size_t i = group; i < patch.size(); i += groups) mean += patch[i] / count;
    for (size_t i = group; i < patch.size(); i += groups)
      variance += std::pow(patch[i] - mean, 2) / (count - 1);
    const double scale = groups == 3 ? std::sqrt(variance) + 1e-6 : std::sqrt(variance + 1e-6);
    for (size_t i = group; i < patch.size(); i += groups) patch[i] = (patch[i] - mean) / scale;
  }
  return patch;
}

TEST_F(Vit, AnyLossSeesEachTargetOnTheHiddenPatches) {
  ASSERT_TRUE(succeeds(brief("mae", "run")));
  const Array image = noise({1, 3, 32, 32});
  for (float& value : image.as<float>().last(1024)) value *= 1e-3F;  // Here the place of epsilon matters.
  for (const std::string kind : {"plain", "patch_norm", "channel_norm"}) {
    const Arrays found = probe({{"image", image}}, {"model.target=" + kind, "model.mask_ratio=0.6",
                                                    "losses.reconstruction.use=l1", "losses.pasted.use=l1"});
    const std::vector<float> mask = values_of(found.at("output.mask"));
    ASSERT_EQ(std::ranges::count(mask, 1), 10);  // 6.4 visible patches are 6.
    double sum = 0;
    for (size_t place = 0; place < mask.size(); ++place) {
      for (size_t i = place * 192; const double target : mae_target(image[0], place, kind))
        sum += mask[place] * std::abs(found.at("output.pred").as<float>()[i++] - target);
    }
    EXPECT_NEAR(found.at("loss.reconstruction").as<float>()[0], sum / (10 * 192), 1e-5) << kind;
    if (kind == "plain") {
      EXPECT_NEAR(found.at("loss.pasted").as<float>()[0], sum / (16 * 192), 1e-5);
    }
  }
}

TEST_F(Vit, MaeShowsFourViewsOfAUsersPictureAndItsEmbedding) {
  ASSERT_TRUE(succeeds(brief("mae", "run",
                             {"model.target=channel_norm", "data.val=null", "data.train.mean=[0.2, 0.4, 0.6]",
                              "data.train.std=[0.1, 0.2, 0.3]"})));
  const Image picture({32, 32}, 3);
  for (size_t i = 0; uint8_t& level : picture.pixels.as<uint8_t>()) level = static_cast<uint8_t>(i++ % 101);
  here.write("cat.png", encode_png(picture));
  ASSERT_TRUE(
      succeeds(graft({"sample", "run", "--input", "cat.png", "sample.embedding=mean", "--out", "out"})));
  EXPECT_EQ(read_safetensors(here / "out/cat-embedding.safetensors").at("embedding").shape(), (Shape{1, 32}));

  const Image grid = decode_image(read_file(here / "out/cat-reconstruction.png"), "the grid");
  int hidden = 0;
  for (int64_t y = 0; y < 32; ++y) {
    for (int64_t x = 0; x < 96; ++x) {
      const auto view = [&](int64_t number) { return grid.row(y + 2)[(3 * (2 + (34 * number))) + x]; };
      const bool grey = view(1) == 128;
      hidden += grey ? 1 : 0;
      ASSERT_EQ(view(0), picture.row(y)[x]);
      ASSERT_EQ(view(3), view(grey ? 2 : 0));
    }
  }
  EXPECT_EQ(hidden, 12 * 192);
}

TEST_F(Vit, TheClassifierTakesSizesAndNamesFromAHuggingFaceFolder) {
  ASSERT_TRUE(
      succeeds(brief("averaging", "run", {"model.norm_eps=1e-3", "data.train.classes=2", "data.val=null"})));
  save_as_hugging_face("hub", {{"model_type", "vit"}, {"id2label", {{"1", "no"}, {"0", "tabby, cat: #1"}}}});
  const Words config{recipe("averaging/pretrained"), "data.train.size=32", "sample.logits=true", "--weights"};
  ASSERT_TRUE(succeeds(sample({"run", "sample.logits=true"}, "own")));
  for (const char* weights : {"hub", "hub/model.safetensors"}) {
    const Outcome outcome = sample(config + Words{weights}, "theirs");
    ASSERT_TRUE(succeeds(outcome));
    EXPECT_EQ(outcome.err, "");
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("%  tabby, cat: #1\n"), HasSubstr("%  no\n")));
    EXPECT_EQ(read_file(here / "theirs/x-logits.safetensors"), read_file(here / "own/x-logits.safetensors"));
  }
  EXPECT_TRUE(fails(sample(config + Words{"hub", "model.heads=4"}, "x"), 2,
                    "model.heads is 4, but hub was made with 2"));

  // A new run has its data's classes, and keeps the options when the folder has gone.
  const Outcome tuned = brief("averaging", "tuned", {"init=hub"});
  EXPECT_THAT(tuned.out, HasSubstr("the weights' head is for other classes, so the head is new"));
  EXPECT_EQ(std::stod(load_config_file(folder("tuned").config()).at("model.norm_eps")->text), 1e-3);
  save_as_hugging_face("relu", {{"model_type", "vit"}, {"hidden_act", "relu"}});
  EXPECT_TRUE(fails(sample(config + Words{"relu"}, "x"), 2, "the activation 'relu'"));
  fs::remove_all(here / "hub");
  const Outcome resumed = brief("averaging", "tuned", {"init=hub", "train.steps=2", "--resume", "latest"});
  ASSERT_TRUE(succeeds(resumed));
  EXPECT_THAT(resumed.out, Not(HasSubstr("model.norm_eps was")));
}

TEST_F(Vit, MaeLoadsAHuggingFaceFolder) {
  ASSERT_TRUE(succeeds(brief("mae", "run", {"model.norm_eps=1e-3", "model.target=plain"})));
  save_as_hugging_face("hub", {{"model_type", "vit_mae"},
                               {"norm_pix_loss", false},
                               {"decoder_hidden_size", 16},
                               {"decoder_intermediate_size", 64},
                               {"decoder_num_hidden_layers", 1},
                               {"decoder_num_attention_heads", 2}});
  const Words config{recipe("mae/pretrained"), "data.train={size: 32, mean: 0.5, std: 0.5}", "--weights",
                     "hub"};
  ASSERT_TRUE(succeeds(sample({"run"}, "own")));
  EXPECT_EQ(sample(config, "theirs").err, "");
  EXPECT_EQ(read_file(here / "theirs/x-reconstruction.png"), read_file(here / "own/x-reconstruction.png"));
  EXPECT_THAT(graft(Words{"sample"} + config + Words{"data.train.size=48", "--out", "larger"}).out,
              HasSubstr("decoder_pos_embed is computed anew, for 36 patches instead of 16"));
}

TEST_F(Vit, ALinearProbeKeepsAnMaesEncoder) {
  ASSERT_TRUE(succeeds(brief("mae", "run", {"data.train={mean: 0.15, std: 0.15}"})));
  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "mae.pth"})));
  const Arrays mae = read_safetensors(newest("run"));
  for (const auto& [init, pooling] : {std::pair{"run", "class_token"}, std::pair{"mae.pth", "mean"}}) {
    const Outcome outcome =
        brief("averaging", pooling,
              {str("init=", init), str("model.pooling=", pooling), "model.linear_probe=true"});
    ASSERT_TRUE(succeeds(outcome));
    EXPECT_EQ(outcome.err, "");
    for (const auto& [name, array] : read_safetensors(newest(pooling)))
      EXPECT_TRUE(mae.contains(name) ? identical(array, mae.at(name)) : matches("model.[hf]*", name)) << name;
    EXPECT_NE(read_safetensors(newest(pooling)).at("model.head.bias").as<float>()[0], 0);
  }
  EXPECT_TRUE(
      fails(brief("averaging", "x", {"init=mean", "model.pooling=class_token"}), 2, "model.pooling=mean"));
}

TEST_F(Vit, WeightsCarryOverToAnotherGridAndToGrey) {
  ASSERT_TRUE(succeeds(brief("mae", "run")));
  const Words still{"data.val=null", "optim.model.lr=0"};
  ASSERT_TRUE(succeeds(
      brief("averaging", "wide", still + Words{"init=run", "data.train={size: [32, 48], channels: 1}"})));
  const Arrays before = read_safetensors(newest("run"));
  const Arrays after = read_safetensors(newest("wide"));
  const Array colours = before.at("model.patch_embed.proj.weight")[5];
  EXPECT_NEAR(after.at("model.patch_embed.proj.weight")[5].as<float>()[0],
              colours[0].as<float>()[0] + colours[1].as<float>()[0] + colours[2].as<float>()[0], 1e-6);
  // Entry 16 is the sine of the row, and there are still 4 rows.
  const Array positions = after.at("model.pos_embed")[0];
  ASSERT_EQ(positions.shape(), (Shape{25, 32}));
  for (int64_t place = 0; place < 24; ++place) {
    const int64_t row = place / 6;
    EXPECT_NEAR(positions[1 + place].as<float>()[16], std::sin(row), 1e-6);
  }

  EXPECT_TRUE(fails(brief("averaging", "x", still + Words{"init=wide"}), 2, "model.init_grid"));
  EXPECT_TRUE(succeeds(brief("averaging", "square", still + Words{"init=wide", "model.init_grid=[4, 6]"})));
}

TEST_F(Vit, EarlierLayersLearnMoreSlowly) {
  ASSERT_TRUE(succeeds(brief("averaging", "run")));
  const Array label(DType::i64, {1});
  label.as<int64_t>()[0] = 3;
  const Arrays found = probe(
      {{"image", noise({1, 3, 32, 32})}, {"label", label}},
      {"model={classes: 10, layer_decay: 0.5}", "optim.model={use: sgd, lr: 1, schedule: {warmup: 1}}"});
  const Arrays before = read_safetensors(newest("run"));
  for (const auto& [part, rate] : std::map<std::string, double>{{"head.bias", 1},
                                                                {"norm.bias", 1},
                                                                {"blocks.1.mlp.fc2.bias", 0.5},
                                                                {"blocks.0.attn.proj.bias", 0.25},
                                                                {"cls_token", 0.125}}) {
    const std::string name = "model." + part;
    const double step = before.at(name).as<float>()[0] - found.at("final." + name).as<float>()[0];
    EXPECT_NEAR(step / found.at("grad." + name).as<float>()[0], rate, 1e-3) << name;
  }
}

TEST_F(Vit, DropPathDoesNotDependOnMicroBatches) {
  const Words common{"train.steps=3", "optim.model={use: sgd, lr: 0.1}"};
  ASSERT_TRUE(succeeds(brief("averaging", "none", common)));
  ASSERT_TRUE(succeeds(brief("averaging", "whole", common + Words{"model.drop_path=0.5"})));
  ASSERT_TRUE(succeeds(
      brief("averaging", "split", common + Words{"model.drop_path=0.5", "train.micro_batch_size=5"})));
  EXPECT_LT(distance("split", "whole"), 1e-4);
  EXPECT_GT(distance("none", "whole"), 1e-2);
  EXPECT_EQ(graft({"eval", "whole"}).out, graft({"eval", "whole", "model.drop_path=0"}).out);
}

TEST_F(Vit, ClipsOfAnyLengthAreLearntAveragedAndNamed) {
  for (size_t number = 0; number < 24; ++number) {
    const bool high = number % 2 == 1;
    std::vector<float> tone(700 + (400 * number));
    for (size_t i = 0; i < tone.size(); ++i) tone[i] = std::sin(static_cast<float>(i) * (high ? 1.5F : 0.3F));
    here.write(str("clips/", high ? "high" : "low", "/tone", number, ".wav"), encode_wav(tone, 1, 8000));
  }
  const Outcome outcome = train(recipe("averaging/spoken-digits"), "run",
                                {"data.train.path=clips", "data.val={path: clips, include: '*'}",
                                 "data.allow_overlap=true", "train.batch_size=8", "eval.batch_size=16"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("val/top1: last 1, averaged 1\n"));
  const std::string table = read_file(folder("run").validation() / "step-00000048/predictions-16.txt");
  EXPECT_THAT(table, ::testing::MatchesRegex("(low\tlow\t0\\.[0-9]+\thigh\t0\\.[0-9]+\n){8}"));

  // Alone in a batch, a clip gets no padding from the loader.
  EXPECT_NEAR(Json::parse(graft({"eval", "run", "eval.batch_size=1", "--json"}).out).at("val/loss"),
              series("run", "val/loss").back(), 1e-5);
  EXPECT_THAT(graft({"sample", "run", "--input", "clips/high/tone3.wav", "sample.top=1", "--out", "out"}).out,
              AllOf(HasSubstr("tone3.wav\n"), HasSubstr("%  high\n"), Not(HasSubstr("%  low"))));
}

TEST_F(Vit, MistakesNameTheirRemedy) {
  const Image black({32, 32}, 3);
  std::ranges::fill(black.pixels.as<uint8_t>(), 0);
  here.write("loose/a.png", encode_png(black));
  const std::vector<std::tuple<std::string, Words, std::string>> cases{
      {"mae", {"model.patch_size=7"}, "set the data's size to [28, 28]"},
      {"mae", {"model.patch_size=[1, 2, 3]"}, "one number or two"},
      {"mae",
       {"model.decoder_heads=3"},
       "model.decoder_heads = 3 does not divide model.decoder_width = 16; try 2"},
      {"mae", {"model.width=30"}, "a multiple of 4"},
      {"mae", {"model.mask_ratio=0.99"}, "hides all of the 16 patches"},
      {"mae", {"model={patch_size: 1, target: channel_norm}"}, "model.target=plain"},
      {"mae", {"eval.every=1", "data.val.size=16"}, "built for images of shape [3, 32, 32]"},
      {"averaging", {"model.classes=3"}, "data.train has 10 classes"},
      {"averaging", {"data.train={source: image_folder, path: loose}"}, "data.train has no classes"}};
  for (int number = 0; const auto& [family, overrides, remedy] : cases) {
    const Outcome outcome = brief(family, str("run", number++), overrides);
    EXPECT_EQ(outcome.status, 2) << remedy;
    EXPECT_THAT(outcome.err, HasSubstr(remedy));
  }
  const std::string clips = "data={train: {source: synthetic, content: audio}, val: null}";
  const std::string digits = recipe("averaging/spoken-digits");
  EXPECT_TRUE(fails(train(digits, "x", {clips, "data.train.mel=null"}), 2, "add a `mel` section"));
  EXPECT_TRUE(fails(train(digits, "x", {clips, "model.frames=0"}), 2, "set model.frames"));
}

/// Only one of each encoder's blocks is built, to spare the memory.
TEST_F(Vit, FullSizeRecipesHaveThePublishedParameterCounts) {
  for (const auto& [name, published] :
       std::map<std::string, int64_t>{{"mae/vit-base", 111'907'840},
                                      {"mae/vit-large", 329'541'888},
                                      {"mae/vit-huge", 657'074'508},
                                      {"averaging/vit-base-finetune", 86'567'656}}) {
    const std::string data = "{source: synthetic, classes: 1000}";
    ASSERT_TRUE(succeeds(
        graft({"export", recipe(name), "data.train=" + data, "model.depth=1", "--out", "net.safetensors"})));
    const int64_t depth = std::stoi(load_config_file(recipe(name)).at("model.depth")->text);
    const SafetensorsReader file(File::read(here / "net.safetensors"));
    int64_t count = 0;
    for (const auto& [tensor, stored] : file.entries()) {
      count += static_cast<int64_t>(byte_count(DType::u8, stored.shape)) *
               (tensor.starts_with("blocks.") ? depth : 1);
    }
    EXPECT_EQ(count, published) << name;
  }
}

}  // namespace
}  // namespace graft::core
