// The perceptual losses, on weights made from a pattern. tests/crosscheck/perceptual.py makes the same
// weights, and the expected numbers are what the lpips package and torchvision compute there.
#include <cmath>
#include <numeric>

#include "support/process.h"

namespace graft::core {
namespace {

Array patterned(Shape shape, double gain = 1, double centre = 0, int64_t salt = 0) {
  const Array array(DType::f32, std::move(shape));
  int64_t index = 1000 + salt;
  for (float& value : array.as<float>()) {
    const float unit = (static_cast<float>(index * index % 65521 * 40503 % 65521) / 65521) - 0.5F;
    value = (unit * static_cast<float>(gain)) + static_cast<float>(centre);
    ++index;
  }
  return array;
}

struct PatternedWeights {
  Arrays arrays;

  void gain(const std::string& name, const Shape& shape) { arrays[name] = patterned(shape, 0.2, 0.5); }
  void layer(const std::string& name, const Shape& shape, bool with_bias = true) {
    const int64_t fan_in = std::accumulate(shape.begin() + 1, shape.end(), int64_t{1}, std::multiplies());
    arrays[name + ".weight"] = patterned(shape, std::sqrt(24 / static_cast<double>(fan_in)));
    if (with_bias) arrays[name + ".bias"] = patterned({shape[0]}, 0.1);
  }
  void norm(const std::string& name, int64_t width) {
    gain(name + ".weight", {width});
    arrays[name + ".bias"] = patterned({width}, 0.1);
  }
  void normed_conv(const std::string& conv, const std::string& name, const Shape& shape) {
    layer(conv, shape, /*with_bias=*/false);
    norm(name, shape[0]);
    gain(name + ".running_var", {shape[0]});
    arrays[name + ".running_mean"] = patterned({shape[0]}, 0.1);
  }
};

Arrays patterned_vgg16() {
  PatternedWeights net;
  int64_t in = 3;
  for (const int index : {0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28}) {
    const int64_t out = std::min(64 << (index / 5), index < 17 ? 256 : 512);
    net.layer(str("features.", index), {out, std::exchange(in, out), 3, 3});
  }
  return net.arrays;
}

Arrays patterned_linear_weights() {
  PatternedWeights net;
  for (int i = 0; i < 5; ++i) net.gain(str("lin", i, ".model.1.weight"), {1, std::min(64 << i, 512), 1, 1});
  return net.arrays;
}

Arrays patterned_resnet50() {
  PatternedWeights net;
  net.normed_conv("conv1", "bn1", {64, 3, 7, 7});
  int64_t in = 64;
  for (size_t stage = 0; stage < 4; ++stage) {
    const int64_t width = 64 << stage;
    for (int i = 0; i < std::array{3, 4, 6, 3}[stage]; ++i, in = 4 * width) {
      const std::string block = str("layer", stage + 1, '.', i, '.');
      net.normed_conv(block + "conv1", block + "bn1", {width, in, 1, 1});
      net.normed_conv(block + "conv2", block + "bn2", {width, width, 3, 3});
      net.normed_conv(block + "conv3", block + "bn3", {4 * width, width, 1, 1});
      if (i == 0) net.normed_conv(block + "downsample.0", block + "downsample.1", {4 * width, in, 1, 1});
    }
  }
  net.layer("fc", {1000, in});
  return net.arrays;
}

Arrays patterned_convnext_small() {
  PatternedWeights net;
  net.layer("features.0.0", {96, 3, 4, 4});
  net.norm("features.0.1", 96);
  for (size_t stage = 0; stage < 4; ++stage) {
    const int64_t width = 96 << stage;
    for (int i = 0; i < (stage == 2 ? 27 : 3); ++i) {
      const std::string block = str("features.", (2 * stage) + 1, '.', i, '.');
      net.layer(block + "block.0", {width, 1, 7, 7});
      net.norm(block + "block.2", width);
      net.layer(block + "block.3", {4 * width, width});
      net.layer(block + "block.5", {width, 4 * width});
      net.gain(block + "layer_scale", {width, 1, 1});
    }
    net.norm(stage < 3 ? str("features.", (2 * stage) + 2, ".0") : "classifier.0", width);
    if (stage < 3) net.layer(str("features.", (2 * stage) + 2, ".1"), {2 * width, width, 2, 2});
  }
  net.layer("classifier.2", {1000, 768});
  return net.arrays;
}

class Perceptual : public Workspace {
 protected:
  Outcome probe(const std::string& term, const Shape& shape = {1, 3, 32, 32}) const {
    here.write("config.yaml",
               str("model: {plugin: canvas}\ntrain: {steps: 1, threads: 1}\nlosses: {picture: ", term, '}'));
    write_safetensors(here / "canvas", {{"canvas", patterned(shape, 1, 0, 1)}});
    write_safetensors(here / "batch", {{"image", patterned(shape, 1, 0, 5000)}});
    return graft({"probe", "config.yaml", "--weights", "canvas", "--batch", "batch", "--out", "got"});
  }

  void expect_loss(const std::string& term, double value, double gradient_norm) const {
    ASSERT_TRUE(succeeds(probe(term)));
    const Arrays got = read_safetensors(here / "got");
    const std::vector<float> gradient = values_of(got.at("grad.model.canvas"));
    EXPECT_NEAR(values_of(got.at("loss.picture"))[0], value, 1e-4 * value);
    // Another processor's rounding may tip some ReLUs.
    EXPECT_NEAR(std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0)),
                gradient_norm, 1e-3 * gradient_norm);
  }

  Outcome train_smoke(const std::string& run_name, const Words& more) const {
    return train(smoke_config("vqgan"), run_name,
                 Words{"train.steps=1", "train.batch_size=1", "data.val.limit=1", "sample.every=0"} + more);
  }
};

TEST_F(Perceptual, LpipsAgreesWithItsAuthors) {
  Arrays weights = patterned_vgg16();
  write_safetensors(here / "vgg16", weights);
  write_safetensors(here / "linear", patterned_linear_weights());
  expect_loss("{use: lpips, weights: vgg16, linear_weights: linear}", 0.6383262, 0.04482783);
  weights.merge(patterned_linear_weights());
  write_safetensors(here / "both", weights);
  expect_loss("{use: lpips, weights: both}", 0.6383262, 0.04482783);

  EXPECT_TRUE(succeeds(probe("{use: lpips, weights: both}", {2, 1, 16, 19})));
  EXPECT_TRUE(fails(probe("{use: lpips, weights: both}", {1, 3, 8, 32}), 2, "of at least 16x16"));
  EXPECT_TRUE(fails(probe("{use: lpips, weights: both}", {1, 4, 32, 32}), 2, "grey or RGB"));
  EXPECT_TRUE(fails(probe("{use: lpips, weights: vgg16}"), 2, "the term's `linear_weights`"));
}

TEST_F(Perceptual, ResNet50AgreesWithTorchvision) {
  write_safetensors(here / "net", patterned_resnet50());
  expect_loss("{use: perceptual, weights: net}", 0.02162489, 0.08941811);
}

TEST_F(Perceptual, ConvNextAgreesWithTorchvision) {
  write_safetensors(here / "net", patterned_convnext_small());
  expect_loss("{use: perceptual, network: convnext_small, weights: net}", 0.02056227, 0.01366213);
}

TEST_F(Perceptual, LpipsPassesTheConformanceChecks) {
  Arrays weights = patterned_vgg16();
  weights.merge(patterned_linear_weights());
  write_safetensors(here / "net", weights);
  const Outcome outcome =
      graft({"check", "lpips", "loss.weights=net", "data.train.size=16", "--timeout", "300"});
  EXPECT_TRUE(succeeds(outcome)) << outcome.out;
}

/// At 224 px, all the checks would take minutes.
TEST_F(Perceptual, TheClassifierPassesTheQuickChecks) {
  write_safetensors(here / "net", patterned_resnet50());
  const Outcome outcome = graft({"check", "loss:perceptual", "loss.weights=net", "train.batch_size=1",
                                 "--only", "forward,gradients,leaks,device"});
  EXPECT_TRUE(succeeds(outcome)) << outcome.out;
  EXPECT_THAT(outcome.out, HasSubstr("4 passed"));
}

TEST_F(Perceptual, MissingWeightsSayHowToGetThem) {
  EXPECT_TRUE(fails(probe("{use: lpips}"), 2,
                    "run `graft fetch lpips`, or name a file of your own with the term's `weights`"));
  EXPECT_TRUE(fails(probe("{use: perceptual}"), 2, "run `graft fetch resnet50`"));
  EXPECT_TRUE(fails(probe("{use: perceptual, network: convnext_small}"), 2, "`graft fetch convnext-small`"));
  EXPECT_TRUE(fails(probe("{use: lpips, weights: absent.pth}"), 2, "absent.pth"));
  EXPECT_TRUE(fails(probe("{use: lpips, weights: canvas}"), 2, "has no tensor 'features.0.weight'"));
  write_safetensors(here / "narrow", {{"conv1.weight", patterned({8, 3, 7, 7})}});
  EXPECT_TRUE(fails(probe("{use: perceptual, weights: narrow}"), 2, "as [8, 3, 7, 7], not [64, 3, 7, 7]"));
  write_safetensors(here / "spoilt", {{"conv1.weight", patterned({64, 3, 7, 7}, NAN)}});
  EXPECT_TRUE(fails(probe("{use: perceptual, weights: spoilt}"), 2, "NaN"));
}

TEST_F(Perceptual, ATermOfWeightZeroNeedsNoWeights) {
  ASSERT_TRUE(succeeds(train_smoke("run", {"losses.lpips={use: lpips, slot: reconstruction, weight: 0}"})));
  EXPECT_THAT(series("run", "val/loss/lpips"), ::testing::IsEmpty());
}

TEST_F(Perceptual, FetchedWeightsServeOnceTheyAreChecked) {
  const fs::path cache = here / ".cache/graft/data/lpips";
  write_safetensors(cache / "vgg16-397923af.pth", patterned_vgg16());
  write_safetensors(cache / "vgg.pth", patterned_linear_weights());
  const Words term{"losses.lpips={use: lpips, slot: reconstruction}", "losses.adversarial.start=0"};
  EXPECT_TRUE(fails(train_smoke("unchecked", term), 2, "run `graft fetch lpips`"));

  std::string sums;
  for (const char* file : {"vgg16-397923af.pth", "vgg.pth"})
    sums += str(file, ": '", run({"sha256sum", cache / file}).out.substr(0, 64), "', ");
  here.write("own.yaml", str("lpips: {urls: [], files: {", sums, "}}"));
  ASSERT_TRUE(succeeds(run(graft_command({"fetch", "lpips"}), {"GRAFT_CATALOG=own.yaml"})));
  ASSERT_TRUE(succeeds(train_smoke("run", term)));
  EXPECT_GT(series("run", "val/loss/lpips").at(1), 0);
  EXPECT_LT(fs::file_size(newest("run")), 1 << 20) << "the checkpoint repeats VGG-16";
}

}  // namespace
}  // namespace graft::core
