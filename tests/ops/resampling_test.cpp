// The kernels for pooling, resizing and padding by reflection.
#include "fixture.h"

namespace graft::core {
namespace {

class ResamplingKernels : public KernelTest {
 protected:
  ResamplingKernels() { also_in_bf16({0}); }

  struct Window {
    std::vector<int64_t> kernel, stride, padding;
    bool rounds_up = false;
  };

  Window any_window() {
    const std::vector<int64_t> kernel{between(1, 4), between(1, 4)};
    return {kernel,
            one_in(4) ? std::vector<int64_t>() : std::vector{between(1, 3), between(1, 5)},
            {between(0, kernel[0] / 2), between(0, kernel[1] / 2)},
            one_in(2)};
  }

  Tensor any_images() {
    return channels_last(at::randn({between(1, 3), between(2, 150), between(4, 30), between(4, 30)}));
  }

  /// At times the images, or the result, are part of a concatenation, which leaves gaps between the pixels of
  /// the input or of the gradient. The gradient is otherwise mostly channels-last.
  void agrees_in_a_network(const std::function<Tensor(const Tensor&)>& layer, const Tensor& x) {
    const bool is_cut = one_in(4);
    const bool is_joined = one_in(3);
    const bool has_any_gradient = one_in(6);
    SCOPED_TRACE(str(x.sizes(), is_cut ? " cut" : "", is_joined ? " joined" : ""));
    agrees(
        [&](const Tensors& t) {
          const Tensor y = layer(is_cut ? at::cat({t[0].detach(), t[0]}, 1).chunk(2, 1)[1] : t[0]);
          const Tensor result = is_joined ? at::cat({y.detach(), y}, 1) : y;
          if (result.requires_grad() && !has_any_gradient) result.register_hook(channels_last);
          return result;
        },
        {x});
  }
};

TEST_F(ResamplingKernels, MaxPooling) {
  for (int round = 0; round < 80; ++round) {
    const Window w = any_window();
    // Rounded values tie, and the gradient must go to the same one as in LibTorch.
    const Tensor x = any_images().round();
    SCOPED_TRACE(str(x.sizes(), " under ", join(w.kernel)));
    agrees(
        [&](const Tensors& t) { return at::max_pool2d(t[0], w.kernel, w.stride, w.padding, 1, w.rounds_up); },
        {x});
  }
  const Tensor x = channels_last(at::randn({1, 5, 4, 4}));
  x[0][2][1][0] = NAN;
  EXPECT_EQ(at::max_pool2d(x, 2).isnan().sum().item<int64_t>(), 1);
  EXPECT_TRUE(took(1, {"aten::max_pool2d_with_indices"}));
}

TEST_F(ResamplingKernels, AveragePooling) {
  for (int round = 0; round < 80; ++round) {
    const Window w = any_window();
    const bool counts_padding = one_in(2);
    const std::optional<int64_t> divisor = round % 20 == 0 ? std::optional<int64_t>(3) : std::nullopt;
    SCOPED_TRACE(str("kernel ", join(w.kernel), " stride ", join(w.stride), " padding ", join(w.padding)));
    agrees_in_a_network(
        [&](const Tensor& x) {
          return at::avg_pool2d(x, w.kernel, w.stride, w.padding, w.rounds_up, counts_padding, divisor);
        },
        any_images());
  }
  EXPECT_TRUE(took(0.8, {"aten::avg_pool2d", "aten::avg_pool2d_backward"}));
}

TEST_F(ResamplingKernels, AdaptiveAveragePooling) {
  for (int round = 0; round < 60; ++round) {
    const std::vector<int64_t> size{between(1, 9), between(2, 12)};
    agrees_in_a_network([&](const Tensor& x) { return at::adaptive_avg_pool2d(x, size); }, any_images());
  }
  const Tensor large = channels_last(at::randn({1, 4, 600, 1200}).add(3));
  agrees([](const Tensors& t) { return at::adaptive_avg_pool2d(t[0], {1, 2}); }, {large});
  EXPECT_TRUE(took(0.9, {"aten::_adaptive_avg_pool2d", "aten::_adaptive_avg_pool2d_backward"}));
}

TEST_F(ResamplingKernels, NearestUpsampling) {
  for (int round = 0; round < 60; ++round) {
    const Tensor images = any_images();
    const std::vector<int64_t> size{images.size(2) << between(0, 2), images.size(3) * (one_in(8) ? 3 : 2)};
    agrees_in_a_network([&](const Tensor& x) { return at::upsample_nearest2d(x, size); }, images);
  }
  EXPECT_TRUE(took(0.6, {"aten::upsample_nearest2d", "aten::upsample_nearest2d_backward"}));
}

TEST_F(ResamplingKernels, BilinearResizing) {
  const auto any_factor = [&] { return one_in(4) ? 1.02 : static_cast<double>(between(3, 30)) / 10; };
  for (int round = 0; round < 80; ++round) {
    const bool aligns = one_in(2);
    const bool by_size = one_in(2);
    const std::vector<int64_t> size{one_in(8) ? 1 : between(2, 50), between(2, 50)};
    const std::vector<double> factors{any_factor(), any_factor()};
    SCOPED_TRACE(str(by_size ? join(size) : join(factors), aligns ? " aligned" : ""));
    agrees_in_a_network(
        [&](const Tensor& x) {
          return by_size ? at::upsample_bilinear2d(x, size, aligns)
                         : at::upsample_bilinear2d(x, std::nullopt, aligns, factors);
        },
        any_images());
  }
  EXPECT_TRUE(took(0.7, {"aten::upsample_bilinear2d", "aten::upsample_bilinear2d_backward"}));
}

TEST_F(ResamplingKernels, PaddingByReflection) {
  only_in_float32();  // Autocast runs it so.
  for (int round = 0; round < 60; ++round) {
    const std::vector<int64_t> padding{between(0, 3), between(one_in(4) ? -2 : 0, 3), between(0, 3),
                                       between(0, 3)};
    SCOPED_TRACE(join(padding));
    agrees_in_a_network([&](const Tensor& x) { return at::reflection_pad2d(x, padding); }, any_images());
  }
  EXPECT_TRUE(took(0.7, {"aten::reflection_pad2d", "aten::reflection_pad2d_backward"}));
}

TEST_F(ResamplingKernels, LeaveMistakesToLibTorch) {
  switch_on();
  const Tensor x = channels_last(at::randn({2, 8, 4, 4}));
  EXPECT_THROW(at::avg_pool2d(x, 5), c10::Error);
  EXPECT_THROW(at::avg_pool2d(x, 2, 0), c10::Error);
  EXPECT_THROW(at::avg_pool2d(x, 2, 1, 2), c10::Error);
  EXPECT_THROW(at::avg_pool2d_backward(x, x, 2, 2, 0, false, true, std::nullopt), c10::Error);
  EXPECT_THROW(at::upsample_bilinear2d(x, {0, 4}, false), c10::Error);
  EXPECT_THROW(at::upsample_bilinear2d_backward(x, {4, 5}, {2, 8, 2, 2}, false), c10::Error);
  EXPECT_THROW(at::upsample_nearest2d_backward(x, {4, 4}, {2, 8, 0, 2}), c10::Error);
  EXPECT_THROW(at::reflection_pad2d(x, {4, 0, 0, 0}), c10::Error);
}

}  // namespace
}  // namespace graft::core
