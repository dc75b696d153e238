#include "networks.h"

namespace perceptual {
namespace {

using graft::str;
using graft::Tensor;
using graft::nn::Sequential;
using Layer = Sequential::Layer;

constexpr int64_t imagenet_classes = 1000;

struct ConvShape {
  int64_t in;
  int64_t out;
  int64_t kernel;
  int64_t stride = 1;
  int64_t groups = 1;

  graft::Shape weight() const { return {out, in / groups, kernel, kernel}; }
  /// An odd kernel is centred on its pixel; an even one tiles the image.
  Layer with(const Tensor& weight, const Tensor& bias) const {
    return [=, shape = *this](const Tensor& x) {
      return conv2d(x, weight, bias, shape.stride, shape.kernel % 2 == 1 ? shape.kernel / 2 : 0, 1,
                    shape.groups);
    };
  }
};

Layer conv(const Pretrained& weights, const std::string& name, const ConvShape& shape) {
  const Tensor weight = weights.take(name + ".weight", shape.weight());
  return shape.with(weight, weights.take(name + ".bias", {shape.out}));
}

/// A convolution without bias and the BatchNorm after it.
Layer normed_conv(const Pretrained& weights, const std::string& name, const std::string& norm,
                  const ConvShape& shape) {
  const Tensor weight = weights.take(name + ".weight", shape.weight());
  const auto part = [&](const char* key) { return weights.take(str(norm, '.', key), {shape.out}); };
  const std::array parts{part("weight"), part("bias"), part("running_mean"), part("running_var")};
  return Sequential{shape.with(weight, {}), [parts](const Tensor& x) {
                      return batch_norm(x, parts[0], parts[1], parts[2], parts[3], /*training=*/false, 0,
                                        1e-5, true);
                    }};
}

Layer dense(const Pretrained& weights, const std::string& name, int64_t in, int64_t out) {
  return [weight = weights.take(name + ".weight", {out, in}),
          bias = weights.take(name + ".bias", {out})](const Tensor& x) { return linear(x, weight, bias); };
}

Layer last_axis_norm(const Pretrained& weights, const std::string& name, int64_t width) {
  return [width, weight = weights.take(name + ".weight", {width}),
          bias = weights.take(name + ".bias", {width})](const Tensor& x) {
    return layer_norm(x, width, weight, bias, 1e-6);
  };
}

/// Makes a layer for [N, H, W, C] work on [N, C, H, W].
Layer by_pixel(const Layer& layer) {
  return [=](const Tensor& x) { return layer(x.permute({0, 2, 3, 1})).permute({0, 3, 1, 2}); };
}

Tensor rectify(const Tensor& x) { return x.relu_(); }

Tensor pool_all(const Tensor& x) { return x.mean({2, 3}); }

Layer bottleneck(const Pretrained& weights, const std::string& name, int64_t in, int64_t width,
                 int64_t stride) {
  const auto numbered = [&](int number, const ConvShape& shape) {
    return normed_conv(weights, str(name, ".conv", number), str(name, ".bn", number), shape);
  };
  const Sequential branch{numbered(1, {in, width, 1}), rectify, numbered(2, {width, width, 3, stride}),
                          rectify, numbered(3, {width, 4 * width, 1})};
  Sequential skip;
  if (in != 4 * width) {
    skip.add(
        normed_conv(weights, name + ".downsample.0", name + ".downsample.1", {in, 4 * width, 1, stride}));
  }
  return [=](const Tensor& x) { return rectify(branch(x) + skip(x)); };
}

/// What one library calls the parts of a ConvNeXt.
struct ConvNextNames {
  bool timm;

  const char* pick(const char* torchvision, const char* theirs) const { return timm ? theirs : torchvision; }
  std::string entry(int stage) const {
    if (!timm) return str("features.", 2 * stage, '.');
    return stage == 0 ? "stem." : str("stages.", stage, ".downsample.");
  }
  std::string block(int stage, int index) const {
    return timm ? str("stages.", stage, ".blocks.", index, '.')
                : str("features.", (2 * stage) + 1, '.', index, '.');
  }
};

Layer convnext_block(const Pretrained& weights, ConvNextNames names, const std::string& prefix,
                     int64_t width) {
  const Layer spatial = conv(weights, prefix + names.pick("block.0", "conv_dw"), {width, width, 7, 1, width});
  const Layer mlp = by_pixel(Sequential{
      last_axis_norm(weights, prefix + names.pick("block.2", "norm"), width),
      dense(weights, prefix + names.pick("block.3", "mlp.fc1"), width, 4 * width), graft::nn::GELU{},
      dense(weights, prefix + names.pick("block.5", "mlp.fc2"), 4 * width, width)});
  const Tensor gain = names.timm ? weights.take(prefix + "gamma", {width}).view({width, 1, 1})
                                 : weights.take(prefix + "layer_scale", {width, 1, 1});
  return [=](const Tensor& x) { return x + mlp(spatial(x)) * gain; };
}

}  // namespace

std::vector<Sequential> vgg16_slices(const Pretrained& weights) {
  const bool from_lpips = weights.has("net.slice1.0.weight");
  std::vector<Sequential> slices;
  int64_t in = 3;
  int index = 0;  // Among all layers, ReLUs and poolings too.
  for (const int64_t width : vgg16_widths) {
    Sequential& slice = slices.emplace_back();
    if (slices.size() > 1) slice.add([](const Tensor& x) { return max_pool2d(x, 2); });
    for (int left = slices.size() <= 2 ? 2 : 3; left > 0; --left, index += 2) {
      const std::string name =
          from_lpips ? str("net.slice", slices.size(), '.', index) : str("features.", index);
      slice.add(conv(weights, name, {std::exchange(in, width), width, 3}));
      slice.add(rectify);
    }
    ++index;
  }
  return slices;
}

Sequential resnet50(const Pretrained& weights) {
  int64_t in = 64;
  Sequential net{normed_conv(weights, "conv1", "bn1", {3, in, 7, 2}), rectify,
                 [](const Tensor& x) { return max_pool2d(x, 3, 2, 1); }};
  int stage = 0;
  for (const int blocks : {3, 4, 6, 3}) {
    const int64_t width = int64_t{64} << stage++;
    for (int i = 0; i < blocks; ++i) {
      net.add(bottleneck(weights, str("layer", stage, '.', i), std::exchange(in, 4 * width), width,
                         i == 0 && stage > 1 ? 2 : 1));
    }
  }
  return {net, pool_all, dense(weights, "fc", in, imagenet_classes)};
}

Sequential convnext_small(const Pretrained& weights) {
  const ConvNextNames names{.timm = weights.has("stem.0.weight")};
  int64_t width = 96;
  Sequential net{conv(weights, names.entry(0) + '0', {3, width, 4, 4}),
                 by_pixel(last_axis_norm(weights, names.entry(0) + '1', width))};
  int stage = 0;
  for (const int blocks : {3, 3, 27, 3}) {
    if (stage > 0) {
      net.add(by_pixel(last_axis_norm(weights, names.entry(stage) + '0', width)));
      net.add(conv(weights, names.entry(stage) + '1', {width, 2 * width, 2, 2}));
      width *= 2;
    }
    for (int i = 0; i < blocks; ++i) net.add(convnext_block(weights, names, names.block(stage, i), width));
    ++stage;
  }
  return {net, pool_all, last_axis_norm(weights, names.pick("classifier.0", "head.norm"), width),
          dense(weights, names.pick("classifier.2", "head.fc"), width, imagenet_classes)};
}

}  // namespace perceptual
