// The bundled transforms in a run, and in `graft inspect`.
#include "gpu/simulated.h"
#include "image/image.h"

namespace graft::core {
namespace {

constexpr const char* all_on_pictures =
    "data.train.transforms=[random_resized_crop, {use: color_jitter, hue: 0.1, contrast: 0.3}, rotation, "
    "affine, "
    "gaussian_blur, rand_augment, trivial_augment, {use: random_erasing, value: random}, "
    "{use: mixup, cutmix_alpha: 1}, cutmix]";
constexpr const char* all_on_clips = "data.train.transforms=[gain, noise, mixup, spec_augment]";

class AugmentedRun : public Simulated<Workspace> {
 protected:
  void SetUp() override {}  // Only one test needs the simulated device.

  /// The model is `averaging`, which takes pictures and spectrograms, and labels as probabilities.
  std::string config_for(const std::string& data) const {
    return here.write("c.yaml",
                      str("model: {plugin: averaging, width: 16, depth: 1, heads: 2, patch_size: 4}\n"
                          "data: {train: {source: synthetic, samples: 128, ",
                          data,
                          "}}\n"
                          "optim: {model: {lr: 1e-2, eps: 1e-3, ema: {decay: 0.9}}}\n"
                          "train: {steps: 6, batch_size: 7, threads: 1, kernels: none}\n"
                          "checkpoint: {every: 3}\nsample: {every: 0}\nlog: {every: 1}\n"));
  }

  void expect_one_result(const std::string& config, const std::string& transforms) const {
    ASSERT_TRUE(succeeds(train(config, "run", {transforms, "data.workers=0"})));
    copy_up_to(3, "run", "cut");
    ASSERT_TRUE(succeeds(train(config, "cut", {transforms, "data.workers=3", "--resume", "auto"})));
    expect_same_results("cut", "run");
    ASSERT_TRUE(succeeds(train(config, "split", {transforms, "--nproc", "3", "train.micro_batch_size=2"})));
    EXPECT_LT(distance("split", "run"), 1e-4);
    ASSERT_TRUE(succeeds(train(config, "plain")));
    EXPECT_GT(distance("plain", "run"), 1e-2);
  }

  Image inspected(const Words& overrides) const {
    EXPECT_TRUE(succeeds(graft(Words{"inspect", "c.yaml", "--out", "batch.png"} + overrides)));
    return decode_image(read_file(here / "batch.png"), "batch.png");
  }
};

TEST_F(AugmentedRun, OfPicturesIsTheSameForAnyWorkersRanksAndResume) {
  const std::string config = config_for("size: 16");
  expect_one_result(config, all_on_pictures);
  const Outcome replayed = train(config, "replayed", {all_on_pictures, "train.graph=on"});
  EXPECT_THAT(replayed.out, HasSubstr("replayed 3 steps"));
  expect_same_results("replayed", "run");
}

TEST_F(AugmentedRun, OfClipsIsTheSameForAnyWorkersRanksAndResume) {
  expect_one_result(config_for("content: audio, length: 2048, mel: {bands: 16, fft: 256, hop: 128}"),
                    all_on_clips);
}

TEST_F(AugmentedRun, NeverWaitsForTheDevice) {
  if (!fs::exists(simulator())) GTEST_SKIP() << "the simulated device needs a LibTorch without CUDA";
  for (const auto& data :
       {std::pair("size: 16", all_on_pictures),
        std::pair("content: audio, length: 2048, mel: {bands: 16, fft: 256, hop: 128}", all_on_clips)}) {
    const auto waits = [&](int64_t steps) {
      fs::remove_all(here / "run");
      EXPECT_TRUE(
          succeeds(train_on_gpu(config_for(data.first), "run", Words{data.second} + silent_steps(steps))));
      return counts().at("total").waits;
    };
    EXPECT_EQ(waits(14), waits(9));
  }
}

TEST_F(AugmentedRun, InspectShowsTransformsOnBatchesAndMasks) {
  const Array pictures(DType::u8, {4, 10, 10, 1});
  const Array masks(DType::u8, {4, 10, 10});
  std::ranges::fill(pictures.as<uint8_t>(), 200);
  std::ranges::fill(masks.as<uint8_t>(), 0);
  std::ranges::fill(masks[0][0].as<uint8_t>(), 1);
  write_safetensors(here / "data.safetensors", {{"image", pictures}, {"mask", masks}});
  here.write("c.yaml",
             "model: {plugin: stand_in, trains_alone: true}\ntrain: {steps: 1}\n"
             "data: {train: {source: tensors, path: data.safetensors}, shuffle: false}");
  const Image grid =
      inspected({"data.train.transforms=[{use: rotation, degrees: [180, 180]}, "
                 "{use: random_erasing, p: 1, scale: 0.25, ratio: 1, value: -1}]"});
  // Two by two tiles, each a picture beside its mask, with margins of 2.
  ASSERT_EQ(grid.size(), (Size{46, 26}));
  const auto red = [&](int64_t x, int64_t y) { return grid.row(2 + y)[3 * (2 + x)]; };
  int64_t erased = 0;
  for (int64_t y = 0; y < 10; ++y) {
    for (int64_t x = 0; x < 10; ++x) {
      erased += red(x, y) == 0 ? 1 : 0;
      EXPECT_EQ(red(10 + x, y) > 128, y == 9);
    }
  }
  EXPECT_EQ(erased, 25);
}

TEST_F(AugmentedRun, InspectShowsTheMaskedMel) {
  config_for("content: audio, length: 2048, mel: {bands: 16, fft: 256, hop: 128}");
  const Image plain = inspected({});
  const Image masked = inspected({"data.train.transforms=[spec_augment]"});
  EXPECT_EQ(masked.size(), (Size{(2 * 19) + 2, (4 * 18) + 2}));
  EXPECT_FALSE(identical(masked.pixels, plain.pixels));
}

}  // namespace
}  // namespace graft::core
