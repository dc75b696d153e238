#include "networks.h"

namespace dcgan {
namespace {

using graft::Scope;
using graft::Tensor;
namespace nn = graft::nn;

constexpr int64_t kernel = 4;
constexpr int64_t smallest_side = 4;

/// Halves or doubles the side.
nn::ConvOptions strided(bool bias) { return {.stride = {2}, .padding = {1}, .bias = bias}; }

/// Channels at the smallest side.
int64_t widest(int64_t width, int64_t side) { return width * side / (2 * smallest_side); }

template <class Conv>
Conv normal_conv(const Scope& scope, int64_t in, int64_t out, const nn::ConvOptions& options) {
  Conv conv(scope, in, out, kernel, options);
  conv.weight.normal_(0, 0.02);
  return conv;
}

/// Adds a norm and the activation after it, which run as one operator. They still count as two layers, since
/// the names of later parameters follow PyTorch's.
void add_activated(nn::Sequential& net, const nn::BatchNorm& norm, const std::string& activation) {
  net.add([norm, activation](const Tensor& x) {
    static const graft::Op fused("graft::batch_norm");
    const bool training = graft::is_training();
    if (training) norm.num_batches_tracked.add_(1);
    return fused.tensor({x, norm.weight, norm.bias, Tensor(), norm.running_mean, norm.running_var, training,
                         norm.momentum, norm.eps, activation});
  });
  net.add(std::identity());
}

/// The same for a convolution.
void add_activated(nn::Sequential& net, const nn::Conv2d& conv, const std::string& activation) {
  net.add([conv, activation](const Tensor& x) {
    static const graft::Op fused("graft::convolution");
    const nn::ConvOptions& o = conv.options;
    return fused.tensor(
        {x, conv.weight, conv.bias, Tensor(), o.stride, o.padding, o.dilation, o.groups, activation});
  });
  net.add(std::identity());
}

/// For the layer that makes the smallest images, whose layout the later ones keep. Channels-last pays only if
/// they all have enough channels to fill a vector.
nn::Sequential::Layer laying_out(const nn::Sequential::Layer& layer, const Sizes& sizes) {
  if (sizes.generator_width < 16) return layer;
  return [layer](const Tensor& z) {
    static const graft::Op for_convolution("graft::for_convolution");
    return for_convolution.tensor({layer(z)});
  };
}

/// Losses may count on the usual layout.
Tensor to_pixels(const Tensor& x) { return x.contiguous().tanh(); }

nn::BatchNorm normal_norm(const Scope& scope, int64_t channels) {
  nn::BatchNorm norm(scope, channels);
  norm.weight.normal_(1, 0.02);
  return norm;
}

nn::Sequential standard_generator(const Scope& main, const Sizes& sizes) {
  nn::Sequential net;
  int64_t in = sizes.latent;
  nn::ConvOptions options{.bias = false};  // The first layer turns 1×1 into 4×4.
  for (int64_t out = widest(sizes.generator_width, sizes.side); out >= sizes.generator_width; out /= 2) {
    const auto conv = normal_conv<nn::ConvTranspose2d>(main / net.size(), in, out, options);
    net.add(net.size() == 0 ? laying_out(conv, sizes) : conv);
    add_activated(net, normal_norm(main / net.size(), out), "relu");
    in = out;
    options = strided(false);
  }
  net.add(normal_conv<nn::ConvTranspose2d>(main / net.size(), in, sizes.channels, options));
  net.add(to_pixels);
  return net;
}

nn::Sequential standard_discriminator(const Scope& main, const Sizes& sizes) {
  nn::Sequential net;
  int64_t in = sizes.channels;
  for (int64_t out = sizes.discriminator_width; out <= widest(sizes.discriminator_width, sizes.side);
       out *= 2) {
    const auto conv = normal_conv<nn::Conv2d>(main / net.size(), in, out, strided(false));
    if (out == sizes.discriminator_width) {
      add_activated(net, conv, "leaky_relu(0.2)");
    } else {
      net.add(conv);
      add_activated(net, normal_norm(main / net.size(), out), "leaky_relu(0.2)");
    }
    in = out;
  }
  net.add(normal_conv<nn::Conv2d>(main / net.size(), in, 1, {.bias = false}));
  return net;
}

nn::Sequential original_generator(const Scope& root, const Sizes& sizes) {
  int64_t in = widest(sizes.generator_width, sizes.side);
  const nn::Linear projection(root / "proj0", sizes.latent, in * smallest_side * smallest_side);
  nn::Sequential net;
  const auto project = [projection, in](const Tensor& z) {
    return projection(z.flatten(1)).view({-1, in, smallest_side, smallest_side});
  };
  net.add(laying_out(project, sizes));
  int block = 1;
  for (; in > sizes.generator_width; in /= 2, ++block) {
    const Scope scope = root / graft::str("conv", block);
    net.add(nn::ConvTranspose2d(scope / 0, in, in / 2, kernel, strided(true)));
    add_activated(net, nn::BatchNorm(scope / 1, in / 2), "relu");
  }
  net.add(
      nn::ConvTranspose2d(root / graft::str("conv", block) / 0, in, sizes.channels, kernel, strided(true)));
  net.add(to_pixels);
  return net;
}

nn::Sequential original_discriminator(const Scope& root, const Sizes& sizes) {
  nn::Sequential net;
  int64_t in = sizes.channels;
  int block = 1;
  for (int64_t out = sizes.discriminator_width; out <= widest(sizes.discriminator_width, sizes.side);
       out *= 2, ++block) {
    const Scope scope = root / graft::str("conv", block);
    net.add(nn::Conv2d(scope / 0, in, out, kernel, strided(true)));
    add_activated(net, nn::BatchNorm(scope / 1, out), "leaky_relu(0.01)");
    net.add(nn::Dropout{0.3});
    in = out;
  }
  net.add(nn::Conv2d(root / graft::str("conv", block) / 0, in, 1, kernel));
  return net;
}

}  // namespace

Networks standard_networks(const graft::Builder& builder, const Sizes& sizes) {
  return {standard_generator(builder.network("generator") / "main", sizes),
          standard_discriminator(builder.network("discriminator") / "main", sizes)};
}

Networks original_networks(const graft::Builder& builder, const Sizes& sizes) {
  return {original_generator(builder.network("generator"), sizes),
          original_discriminator(builder.network("discriminator"), sizes)};
}

}  // namespace dcgan
