// The bundled transforms, against what torchvision gives in references/augmentation.safetensors.
#include "abi/call.h"
#include "data_support.h"

namespace graft::core {
namespace {

/// Training data with one transform. `entry` is what follows "use:".
class Augmented {
 public:
  Augmented(const Scratch& scratch, const std::string& keys, const std::string& entry)
      : config_(
            parse_yaml(str("train: {", keys, ", transforms: [{use: ", entry, "}]}"), "test", scratch.path())),
        registry_(plugin_search_path({})),
        data_(config_.root()["train"], registry_) {
    const auto find = [&](const std::string& kind, const std::string& /*key*/, const std::string& use) {
      return registry_.load(kind, use);
    };
    data_.use_transforms(DataTransforms(config_.root(), find).train);
    config_.reject_unknown();
    data_.open();
  }

  /// All samples in their own order, as a step of that number gets them.
  Arrays batch(int64_t step = 1) const {
    Map fields = to_map(plain_batch(data_, Key(0) / step, {0, data_.size()}).fields);
    Call call;
    call.training = 1;
    call.batch_size = data_.size();
    call.draws = Key(1) / step;
    data_.transforms().apply(call, fields);
    return to_arrays(fields);
  }

 private:
  Config config_;
  Registry registry_;
  Dataset data_;
};

class Augmentation : public ::testing::Test {
 protected:
  /// The cases whose names begin with "<group>/", by their entries.
  Arrays cases(const std::string& group) const {
    Arrays found;
    for (const auto& [name, array] : references) {
      if (name.starts_with(group + '/')) found[name.substr(group.size() + 1)] = array;
    }
    EXPECT_FALSE(found.empty());
    return found;
  }

  Tensor reference(const char* name) const { return to_tensor(references.at(name)); }
  /// The picture and its negative.
  Tensor pair(const char* name = "rgb") const {
    Tensor both = reference(name).repeat({2, 1, 1, 1});
    both[1].bitwise_not_();
    return both;
  }

  /// Returns the keys of data with these fields, whose pictures are in [0, 1] in a batch.
  std::string stored(const NamedTensors& fields) const {
    Arrays arrays;
    for (const auto& [name, tensor] : fields) arrays[name] = to_array(tensor);
    write_safetensors(scratch / "data.safetensors", arrays);
    return "source: tensors, path: data.safetensors, mean: 0, std: 1";
  }

  static Tensor counting(Shape shape) {
    const Array numbers(DType::i64, std::move(shape));
    std::ranges::generate(numbers.as<int64_t>(), [next = 0]() mutable { return next++; });
    return to_tensor(numbers);
  }

  static double gap(const Tensor& a, const Tensor& b) {
    return a.to(at::kDouble).sub(b.to(at::kDouble)).abs().max().item<double>();
  }

  std::string refusal(const std::string& keys, const std::string& entry) const {
    return input_error([&] { Augmented(scratch, keys, entry).batch(); });
  }

  Scratch scratch;
  Arrays references = read_safetensors(source_dir() / "tests/references/augmentation.safetensors");
};

TEST_F(Augmentation, PinnedTransformsAreWithinALevelOfTorchvision) {
  for (const char* group : {"rgb", "grey"}) {
    const std::string keys = stored({{"image", pair(group)}});
    for (const auto& [entry, allowed] : cases(group)) {
      const Augmented data(scratch, keys, entry);
      std::set<int64_t> seen;
      for (int64_t step = 1; step <= 16; ++step) {
        const Tensor levels = to_tensor(data.batch(step).at("image"))[0].mul(255).round();
        const Tensor gaps = to_tensor(allowed).sub(levels).abs().amax({1, 2, 3});
        ASSERT_LE(gaps.min().item<double>(), 1) << group << ": " << entry;
        seen.insert(gaps.argmin().item<int64_t>());
      }
      EXPECT_EQ(seen.size(), allowed.shape()[0]) << group << ": " << entry;
    }
  }
}

/// As in make_augmentation.py, of a batch's first sample.
std::array<double, 6> statistics_of(const Arrays& batch) {
  const Array picture = batch.at("image")[0];
  const int64_t height = picture.shape()[1];
  const int64_t width = picture.shape()[2];
  const auto ramp = [](int64_t i, int64_t length) {
    return (2 * static_cast<double>(i) / static_cast<double>(length - 1)) - 1;
  };
  std::array<double, 6> sums{};
  const float* value = picture.as<float>().data();
  for (int64_t row = 0; row < 3 * height; ++row) {
    const int64_t channel = row / height;
    for (int64_t x = 0; x < width; ++x, ++value) {
      sums[0] += *value;
      sums[1] += *value * ramp(x, width);
      sums[2] += *value * ramp(row % height, height);
      sums[3] += *value * static_cast<double>(3 * (1 - channel));
      if (x > 0) sums[4] += std::abs(*value - value[-1]);
    }
  }
  sums[4] *= static_cast<double>(width) / static_cast<double>(width - 1);
  for (double& sum : sums) sum *= 255 / static_cast<double>(picture.size());
  sums[5] = batch.at("label").dtype() == DType::f32 ? 255 * batch.at("label").as<float>()[0] : 255;
  return sums;
}

TEST_F(Augmentation, RandomTransformsHaveTheDistributionsOfTorchvision) {
  constexpr int64_t draws = 2000;
  constexpr double tolerance = 0.045;  // Of the distribution function: 3.5 standard errors at the median.
  constexpr double rounding = 0.01;
  const std::string keys = stored({{"image", pair()}, {"label", counting({2})}});
  for (const auto& [entry, quantiles] : cases("random")) {
    const Augmented data(scratch, keys, entry);
    std::vector<std::array<double, 6>> drawn;
    for (int64_t step = 1; step <= draws; ++step) drawn.push_back(statistics_of(data.batch(step)));
    for (size_t i = 0; i < 6; ++i) {
      const auto share_below = [&](double value) {
        return static_cast<double>(
                   std::ranges::count_if(drawn, [&](const auto& one) { return one[i] < value; })) /
               draws;
      };
      double largest = 0;
      for (size_t k = 0; const float share : references.at("shares").as<float>()) {
        const double value = quantiles[static_cast<int64_t>(i)].as<float>()[k++];
        largest =
            std::max({largest, share_below(value - rounding) - share, share - share_below(value + rounding)});
      }
      EXPECT_LT(largest, tolerance) << entry << ", statistic " << i;
    }
  }
}

TEST_F(Augmentation, MasksMoveAsInTorchvision) {
  const std::string keys = stored({{"image", pair()}, {"mask", reference("mask").repeat({2, 1, 1})}});
  for (const auto& [entry, expected] : cases("mask"))
    EXPECT_TRUE(identical(Augmented(scratch, keys, entry).batch().at("mask")[0], expected[0])) << entry;
}

TEST_F(Augmentation, MasksOfAnyTypeLayoutAndScaleStayOnTheirPicture) {
  const Tensor pictures = pair();
  const Tensor red = pictures.select(1, 0);
  const std::string keys = stored({{"image", pictures},
                                   {"plain", red.to(at::kShort)},
                                   {"planes", pictures.to(at::kFloat)},
                                   {"interleaved", pictures.permute({0, 2, 3, 1}).to(at::kLong)},
                                   {"fine", red.repeat_interleave(3, 1).repeat_interleave(3, 2)},
                                   {"still", red}});
  for (const std::string entry :
       {"random_resized_crop, interpolation: nearest", "affine", "cutmix, keep: still",
        "rand_augment, num_ops: 1, operations: [shear_x, translate_y, rotate]"}) {
    SCOPED_TRACE(entry);
    const Augmented data(scratch, keys + ", fixed: still", entry);
    double moved = 0;
    for (int64_t step = 1; step <= 8; ++step) {
      NamedTensors batch = to_tensors(data.batch(step));
      const Tensor levels = batch["image"].mul(255).round();
      moved += gap(levels, pictures);
      EXPECT_EQ(batch["plain"].scalar_type(), at::kShort);
      EXPECT_EQ(gap(batch["plain"], levels.select(1, 0)), 0);
      EXPECT_EQ(gap(batch["planes"], levels), 0);
      EXPECT_EQ(gap(batch["interleaved"].permute({0, 3, 1, 2}), levels), 0);
      EXPECT_EQ(gap(batch["still"], red), 0);
      // Apart from ties, the middle of each 3 x 3 block comes from the same place as the picture's pixel.
      const Tensor middles = batch["fine"].slice(1, 1, INT64_MAX, 3).slice(2, 1, INT64_MAX, 3);
      EXPECT_GT(middles.eq(levels.select(1, 0)).to(at::kFloat).mean().item<double>(), 0.99);
    }
    EXPECT_GT(moved, 0);
  }
}

TEST_F(Augmentation, TheCropIsCutFromTheWholePicture) {
  const std::string keys = stored({{"image", pair()}});
  const std::string entry = "random_resized_crop, scale: 1, ratio: 1.3333";
  EXPECT_LE(gap(to_tensor(Augmented(scratch, keys + ", size: 6", entry).batch().at("image")),
                to_tensor(Opened(scratch, str('{', keys, ", size: 6, crop: none}")).all().at("image"))),
            1.01 / 255);
}

TEST_F(Augmentation, MixedTargetsHaveTheSharesOfTheirPictures) {
  const Tensor pictures = counting({4, 1, 1, 1}).eq(1).to(at::kByte).mul(255).expand({4, 1, 20, 30});
  const Tensor is_second = counting({4}).eq(1).to(at::kFloat);
  const Tensor several = is_second.unsqueeze(1).repeat({1, 3});
  for (const Tensor& labels : {counting({4}), several}) {
    const std::string keys = stored({{"image", pictures}, {"label", labels}, {"age", is_second}});
    for (const std::string method : {"mixup", "cutmix", "mixup, cutmix_alpha: 1"}) {
      const Augmented data(scratch, keys, method + ", targets: age");
      double mixed = 0;
      for (int64_t step = 1; step <= 8; ++step) {
        NamedTensors batch = to_tensors(data.batch(step));
        const Tensor white = batch["image"].mean({1, 2, 3});
        EXPECT_LT(gap(batch["label"].select(1, 1), white), 1e-6) << method;
        EXPECT_LT(gap(batch["age"], white), 1e-6) << method;
        EXPECT_NEAR(white[1].add(white[2]).item<double>(), 1, 1e-6);
        EXPECT_EQ(batch["label"].size(1), labels.dim() == 1 ? 4 : 3);
        mixed += white[2].item<double>();
      }
      EXPECT_GT(mixed, 1) << method;
      const Arrays unmixed = Augmented(scratch, keys, method + ", keep: age, p: 0").batch();
      EXPECT_EQ(gap(to_tensor(unmixed.at("label")).select(1, 1), is_second), 0);
    }
  }
}

TEST_F(Augmentation, GainAndNoiseHaveTheirDecibelsAndReachTheMel) {
  const std::string keys = "source: synthetic, content: audio, samples: 2, length: 2048, mel: {}";
  NamedTensors plain = to_tensors(Augmented(scratch, keys, "gain, p: 0").batch());
  NamedTensors louder = to_tensors(Augmented(scratch, keys, "gain, gain_db: [20, 20]").batch());
  EXPECT_LT(gap(louder["audio"], plain["audio"].mul(10)), 1e-6);
  EXPECT_NEAR(louder["mel"].max().sub(plain["mel"].max()).item<double>(), std::log(10), 1e-4);

  const Tensor noise =
      to_tensor(Augmented(scratch, keys, "noise, snr: 20").batch().at("audio")).sub(plain["audio"]);
  const Tensor ratios = plain["audio"].square().sum({1, 2}).div(noise.square().sum({1, 2}));
  EXPECT_LT(ratios.sub(100).abs().max().item<double>(), 0.01);
}

TEST_F(Augmentation, SpecAugmentMasksStripesWithTheMean) {
  const Tensor mels = counting({200, 20, 50}).remainder(1000).to(at::kFloat);
  stored({{"mel", mels}});
  const auto masked = [&](const std::string& options) {
    const Augmented data(scratch, "source: tensors, path: data.safetensors", "spec_augment, " + options);
    const Tensor result = to_tensor(data.batch().at("mel"));
    EXPECT_TRUE(result.eq(mels).logical_or(result.eq(499.5)).all().item<bool>());
    return result.ne(mels);
  };
  // A stripe's length is uniform below the limit.
  const auto expect_lengths_below = [](int64_t limit, const Tensor& stripes, int64_t along) {
    EXPECT_TRUE(stripes.all(3 - along).equal(stripes.any(3 - along)));
    const Tensor lengths = stripes.all(3 - along).sum(1).to(at::kDouble);
    EXPECT_EQ(lengths.max().item<int64_t>(), limit - 1);
    EXPECT_NEAR(lengths.mean().item<double>(), static_cast<double>(limit - 1) / 2, 0.7);
  };
  expect_lengths_below(12, masked("n_time_masks: 1, time_mask_param: 12, n_freq_masks: 0"), 2);
  expect_lengths_below(5, masked("n_time_masks: 1, time_mask_param: 40, p: 0.1, n_freq_masks: 0"), 2);
  expect_lengths_below(7, masked("n_time_masks: 0, n_freq_masks: 1"), 1);
}

TEST_F(Augmentation, SpecAugmentLeavesThePaddingOfShortClips) {
  for (const int64_t length : {2560, 25600}) {
    std::vector<float> samples(static_cast<size_t>(length));
    std::ranges::generate(samples, [phase = 0.0F]() mutable { return std::sin(phase += 0.3F) / 2; });
    scratch.write(str("clips/", length, ".wav"), encode_wav(samples, 1, 16000));
  }
  const std::string keys = "source: audio_folder, path: clips, mel: {}";
  const Tensor plain = to_tensor(Augmented(scratch, keys, "gain, p: 0").batch().at("mel"))[0];
  const Tensor masked =
      to_tensor(Augmented(scratch, keys, "spec_augment, n_freq_masks: 9").batch().at("mel"))[0];
  EXPECT_FALSE(masked.slice(1, 11).any().item<bool>());
  EXPECT_LT(gap(masked.masked_select(masked.ne(plain)), plain.slice(1, 0, 11).mean()), 1e-4);
  EXPECT_THAT(refusal(keys, "mixup"), HasSubstr("cannot mix 'audio', whose length varies"));
}

TEST_F(Augmentation, WhatCannotWorkIsRefused) {
  std::string keys = stored({{"image", pair()}, {"mask", pair().select(1, 0)}, {"label", counting({2})}});
  EXPECT_THAT(refusal(keys, "mixup"), HasSubstr("cannot blend the integers of 'mask'. Use cutmix"));
  EXPECT_THAT(refusal(keys, "cutmix, num_classes: 1"), HasSubstr("the data has 2 classes"));
  EXPECT_THAT(refusal(keys, "cutmix, keep: mask2"), HasSubstr("'mask2', which is no field"));
  EXPECT_THAT(refusal(keys, "rotation, fill: 300"), HasSubstr("fill is 300"));
  EXPECT_THAT(refusal(keys, "rotation, fill: [1, 2]"), HasSubstr("fill has 2 numbers"));
  EXPECT_THAT(refusal(keys, "affine, scale: [2, 1]"), HasSubstr("scale must be"));
  EXPECT_THAT(refusal(keys, "gaussian_blur, kernel_size: 4"), HasSubstr("odd"));
  EXPECT_THAT(refusal(keys, "rand_augment, magnitude: 31"), HasSubstr("below num_magnitude_bins"));
  EXPECT_THAT(refusal(keys, "trivial_augment, operations: blur"),
              HasSubstr("'blur', which is none of identity"));
  EXPECT_THAT(refusal(keys, "random_erasing, value: noise"), HasSubstr("numbers or 'random'"));
  EXPECT_THAT(refusal(keys, "noise"), HasSubstr("no field 'audio'"));
  EXPECT_THAT(refusal(keys, "spec_augment"), HasSubstr("add mel: {}"));
  keys = stored({{"image", pair().div(255)}, {"tokens", counting({2, 5})}});
  EXPECT_THAT(refusal(keys, "color_jitter"), HasSubstr("store 'image' as uint8"));
  EXPECT_THAT(refusal(keys, "cutmix"), HasSubstr("does not know how to mix 'tokens'"));
  EXPECT_THAT(refusal(keys, "cutmix, targets: tokens"), HasSubstr("cannot mix the integers of 'tokens'"));
}

}  // namespace
}  // namespace graft::core
