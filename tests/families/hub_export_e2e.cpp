// `graft export` to a folder in the model hub's layout. tests/crosscheck/hub.py
// loads such folders in transformers.
#include "image/image.h"
#include "support/process.h"

namespace graft::core {
namespace {

class HubFolderExport : public Workspace {
 protected:
  /// The family's smoke recipe for two steps, after which no bias is zero.
  Outcome brief(const std::string& family, const Words& more = {}) const {
    return train(smoke_config(family), "run",
                 Words{"train.steps=2", "eval.every=0", "sample.every=0"} + more);
  }
  /// Of an untrained model.
  Outcome export_recipe(const std::string& family, const Words& more, const std::string& out = "hub/") const {
    return graft(Words{"export", smoke_config(family), "--out", out} + more);
  }
  Json written(const char* name) const { return read_json_object(here / "hub" / name); }

  /// The tensors that a config without sizes gets from the folder, under the
  /// names of a checkpoint.
  Arrays read_back(const std::string& family) const {
    EXPECT_TRUE(succeeds(graft({"export", source_dir() / "configs" / family / "pretrained.yaml", "--weights",
                                "hub", "--out", "back.safetensors"})));
    Arrays tensors;
    for (const auto& [name, array] : read_safetensors(here / "back.safetensors"))
      tensors["model." + name] = array;
    return tensors;
  }
  /// What is left once transformers has loaded and saved the folder.
  void drop_metadata() const {
    write_safetensors(here / "hub/model.safetensors", read_safetensors(here / "hub/model.safetensors"));
  }
};

TEST_F(HubFolderExport, AClassifierKeepsItsWeightsClassesAndPreprocessing) {
  ASSERT_TRUE(succeeds(brief(
      "averaging", {"data.train.classes=2", "data.val.classes=2", "model.class_names=[Äpfel, 'a \"b\"']",
                    "model.mlp_ratio=2.7", "data.val.resize=40", "data.val.filter=bicubic"})));
  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "hub/"})));
  EXPECT_EQ(written("config.json"), Json::parse(R"({
    "architectures": ["ViTForImageClassification"], "model_type": "vit", "image_size": 32, "patch_size": 8,
    "num_channels": 3, "hidden_act": "gelu", "layer_norm_eps": 1e-6, "hidden_size": 32, "num_hidden_layers": 2,
    "num_attention_heads": 2, "intermediate_size": 86, "id2label": {"0": "Äpfel", "1": "a \"b\""},
    "label2id": {"a \"b\"": 1, "Äpfel": 0}, "problem_type": "single_label_classification"})"));
  EXPECT_EQ(written("preprocessor_config.json"), Json::parse(R"({
    "image_processor_type": "BitImageProcessor", "do_resize": true, "size": {"shortest_edge": 40},
    "do_center_crop": true, "crop_size": {"height": 32, "width": 32}, "resample": 3, "do_convert_rgb": true,
    "do_rescale": true, "rescale_factor": 0.00392156862745098, "do_normalize": true,
    "image_mean": [0.15, 0.15, 0.15], "image_std": [0.15, 0.15, 0.15]})"));

  const Arrays own = read_safetensors(newest("run"));
  const std::vector<float> biases = values_of(own.at("model.blocks.1.attn.qkv.bias"));
  EXPECT_EQ(values_of(read_safetensors(here / "hub/model.safetensors")
                          .at("vit.encoder.layer.1.attention.attention.value.bias")),
            std::vector(biases.begin() + 64, biases.end()));
  drop_metadata();
  EXPECT_EQ(largest_error(read_back("averaging"), own), 0);
}

TEST_F(HubFolderExport, MeanPoolingLosesOnlyTheKeysBiases) {
  ASSERT_TRUE(succeeds(brief("averaging", {"model.pooling=mean"})));
  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "hub"})));
  EXPECT_EQ(written("config.json")["model_type"], "beit");
  const Arrays own = read_safetensors(newest("run"));
  for (const auto& [name, array] : own) {
    if (name.ends_with("qkv.bias")) std::ranges::fill(array.as<float>().subspan(32, 32), 0.0F);
  }
  drop_metadata();
  EXPECT_EQ(largest_error(read_back("averaging"), own), 0);
}

TEST_F(HubFolderExport, AnMaeKeepsItsDecoderAndPredictsFeatures) {
  ASSERT_TRUE(succeeds(brief("mae", {"model.mask_ratio=0.5", "data.train.crop=none"})));
  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "hub/"})));
  const Json config = written("config.json");
  EXPECT_EQ(config["mask_ratio"], 0.5);
  EXPECT_EQ(config["norm_pix_loss"], true);
  EXPECT_EQ(config["decoder_intermediate_size"], 64);
  EXPECT_EQ(written("preprocessor_config.json")["size"], Json({{"height", 32}, {"width", 32}}));
  drop_metadata();
  EXPECT_EQ(largest_error(read_back("mae"), read_safetensors(newest("run"))), 0);

  const Image picture({40, 32}, 3);
  for (int i = 0; uint8_t& level : picture.pixels.as<uint8_t>()) level = static_cast<uint8_t>(i++ % 251);
  here.write("photos/in.png", encode_png(picture));
  ASSERT_TRUE(succeeds(graft({"predict", "run", "--input", "photos", "--out", "found.safetensors"})));
  ASSERT_TRUE(
      succeeds(graft({"sample", "run", "sample.embedding=mean", "--input", "photos", "--out", "out"})));
  EXPECT_LT(relative_error(read_safetensors(here / "found.safetensors").at("features"),
                           read_safetensors(here / "out/in-embedding.safetensors").at("embedding")),
            1e-5);
}

TEST_F(HubFolderExport, WhatTransformersCannotExpressIsRefused) {
  const std::vector<std::tuple<const char*, Words, const char*>> cases{
      {"mae", {"model.target=channel_norm"}, "model.target=channel_norm"},
      {"averaging", {"model.pooling=mean", "model.patch_size=[4,8]"}, "only square images and patches"},
      {"averaging", {"data.train.size=[24,32]", "data.val=null"}, "data.val.resize=24"},
      {"averaging", {"data.val.filter=box"}, "the filter 'box'"},
      {"averaging", {"data.val.transforms=[{use: gaussian_blur}]"}, "data.val.transforms=[]"},
      {"dcgan", {}, "has no form in the hub's layout"}};
  for (const auto& [family, overrides, cause] : cases)
    EXPECT_TRUE(fails(export_recipe(family, overrides), 2, cause));
  EXPECT_FALSE(fs::exists(here / "hub"));
}

TEST_F(HubFolderExport, OnlyAnUntouchedExportIsReplaced) {
  make_folder(here / "out/hub");
  const auto export_again = [&](const Words& more = {}) {
    return export_recipe("averaging", more, "out/hub");
  };
  ASSERT_TRUE(succeeds(export_again()));
  ASSERT_TRUE(succeeds(export_again({"model.multi_label=true"})));
  const std::string config = read_file(here / "out/hub/config.json");
  EXPECT_THAT(config, HasSubstr("multi_label_classification"));
  EXPECT_THAT(list_folder(here / "out"), ElementsAre(here / "out/hub"));

  EXPECT_TRUE(fails(export_again({"--weights", "out/hub"}), 2, "an input of this command"));
  here.write("out/hub/config.json", config + ' ');
  EXPECT_TRUE(fails(export_again(), 2, "config.json has been edited"));
  here.write("out/hub/README.md", "mine");
  EXPECT_TRUE(fails(export_again(), 2, "README.md is not from an export"));
  EXPECT_EQ(list_folder(here / "out/hub").size(), 4U);
}

}  // namespace
}  // namespace graft::core
