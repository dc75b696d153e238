#include "discriminators.h"

#include <bit>
#include <numbers>

namespace vqgan {
namespace {

/// The 4×4 binomial filter, as the buffer `kernel` of the given shape.
Tensor blur_kernel(const Scope& scope, graft::Ints shape) {
  const Tensor taps = Tensor::from<float>({1, 3, 3, 1}) / 8;
  return scope.buffer("kernel", outer(taps, taps).view(shape));
}

Tensor blur(const Tensor& x, const Tensor& kernel, int64_t stride, int64_t padding) {
  const int64_t channels = x.size(1);
  return conv2d(x, kernel.view({1, 1, 4, 4}).repeat({channels, 1, 1, 1}), {}, stride, padding, 1, channels);
}

/// Isola et al., arXiv:1611.07004: a logit for each of many overlapping patches.
struct PatchGan {
  int64_t dim;
  int64_t layers;

  nn::Sequential operator()(const Scope& root, const Shape& image) const {
    // After the halvings, two more convolutions each take a pixel off.
    if (const int64_t least = int64_t{3} << layers; std::min(image[1], image[2]) < least) {
      throw InputError("model.discriminator.num_layers = ", layers, " needs images of at least ", least,
                       " pixels each way, but they are ", image[1], "x", image[2], "; lower it.");
    }
    const Scope seq = root / "seq";
    const nn::LeakyReLU leaky{0.2};
    nn::Sequential net{nn::Conv2d(seq / 0, image[0], dim, 4, {.stride = {2}, .padding = {1}}), leaky};
    int64_t width = dim;
    for (int64_t i = 1; i <= layers; ++i) {
      const int64_t in = std::exchange(width, std::min(2 * width, 8 * dim));
      net.add(nn::Conv2d(seq / net.size(), in, width, 4,
                         {.stride = {i < layers ? 2 : 1}, .padding = {1}, .bias = false}));
      net.add(nn::BatchNorm(seq / net.size(), width));
      net.add(leaky);
    }
    net.add(nn::Conv2d(seq / net.size(), width, 1, 4, {.padding = {1}}));
    return net;
  }
};

/// Karras et al., arXiv:1912.04958, without equalised rates or the minibatch deviation: one logit.
struct StyleGan {
  static constexpr nn::LeakyReLU leaky{0.2};
  static constexpr int64_t last_side = 4;

  int64_t multiplier;

  int64_t width_at(int64_t side) const {
    return side <= 32 ? 512 : std::max<int64_t>(16384 * multiplier / side, 1);
  }

  static nn::Sequential blurred_halving(const Scope& scope, int64_t in, int64_t out, int64_t size,
                                        bool bias) {
    const Tensor kernel = blur_kernel(scope / 0, {4, 4});
    return {[=](const Tensor& x) { return blur(x, kernel, 1, (size + 1) / 2); },
            nn::Conv2d(scope / 1, in, out, size, {.stride = {2}, .bias = bias})};
  }

  static nn::Sequential::Layer block(const Scope& scope, int64_t in, int64_t out) {
    const nn::Sequential main{same_conv(scope / "conv1" / 0, in, in, 3), leaky,
                              blurred_halving(scope / "conv2", in, out, 3, /*bias=*/true), leaky};
    const nn::Sequential skip = blurred_halving(scope / "skip", in, out, 1, /*bias=*/false);
    return [=](const Tensor& x) { return (main(x) + skip(x)) / std::numbers::sqrt2; };
  }

  nn::Sequential operator()(const Scope& root, const Shape& image) const {
    if (image[1] != image[2] || image[1] < last_side ||
        !std::has_single_bit(static_cast<uint64_t>(image[1]))) {
      throw InputError(
          "the stylegan discriminator needs square images whose side is a power of two, but they are ",
          image[1], "x", image[2], "; change data.train.size or model.discriminator.use.");
    }
    nn::Sequential net{same_conv(root / "convs" / 0, image[0], width_at(image[1]), 3), leaky};
    for (int64_t side = image[1]; side > last_side; side /= 2)
      net.add(block(root / "convs" / net.size(), width_at(side), width_at(side / 2)));
    const int64_t width = width_at(last_side);
    return {net,
            same_conv(root / "final_conv" / 0, width, width, 3),
            leaky,
            [](const Tensor& x) { return x.flatten(1); },
            nn::Linear(root / "final_linear" / 0, width * last_side * last_side, width),
            leaky,
            nn::Linear(root / "final_linear" / 2, width, 1)};
  }
};

/// That of Yu et al., arXiv:2406.07550: 16×16 logits for any size of image.
struct TitokCritic {
  int64_t dim;
  int64_t stages;

  nn::Sequential operator()(const Scope& root, const Shape& image) const {
    const nn::LeakyReLU leaky{0.1};
    nn::Sequential net{same_conv(root / "block_in" / 0, image[0], dim, 5), leaky};
    int64_t width = dim;
    for (int64_t i = 0; i < stages; ++i) {
      const Scope scope = root / "blocks" / i;
      const int64_t in = std::exchange(width, dim << i);
      net.add(same_conv(scope / 0, in, width, 3));
      // An odd side gets one more zero at its end, so that halving rounds up.
      net.add([kernel = blur_kernel(scope / 1, {1, 1, 4, 4})](const Tensor& x) {
        const Shape extra{0, x.size(3) % 2, 0, x.size(2) % 2};
        return blur(extra[1] + extra[3] > 0 ? pad(x, extra) : x, kernel, 2, 1);
      });
      net.add(nn::GroupNorm(scope / 2, norm_groups, width));
      net.add(leaky);
    }
    return {net, [](const Tensor& x) { return adaptive_max_pool2d(x, {16, 16})[0]; },
            same_conv(root / "to_logits" / 0, width, width, 1), leaky,
            same_conv(root / "to_logits" / 2, width, 1, 5)};
  }
};

}  // namespace

DiscriminatorMaker read_discriminator(const Options& options) {
  const std::string kind = options.choice("discriminator.use", {"patchgan", "stylegan", "titok", "none"},
                                          "The discriminator; with none, the model is a VQ-VAE.");
  if (kind == "none") return {};
  if (kind == "stylegan") {
    return StyleGan{options.integer("discriminator.channel_multiplier", 2, {1, 16},
                                    "Scales the widths above 32 pixels.")};
  }
  const bool patches = kind == "patchgan";
  const int64_t dim =
      options.integer("discriminator.dim", patches ? 64 : 128, channel_counts, "Channels next to the image.");
  const int64_t layers =
      options.integer("discriminator.num_layers", 3, {1, 12}, "How often it halves the image.");
  if (patches) return PatchGan{dim, layers};
  return TitokCritic{groupable(dim, "discriminator.dim"), layers};
}

}  // namespace vqgan
