// The kernels for convolution, pooling and upsampling.
#include "fixture.h"

namespace graft::core {
namespace {

class ConvolutionKernels : public KernelTest {
 protected:
  ConvolutionKernels() { also_in_bf16({0, 1, 2}); }

  struct Geometry {
    std::vector<int64_t> kernel, stride, padding, dilation, extra;
    bool transposed = false;
    int64_t groups = 1;
    bool is_channels_last = false;  ///< Or else its input has any layout.
  };

  /// Returns the shortest input that the new axis can take.
  int64_t add_axis(Geometry& g, bool pointwise, int64_t most_stride) {
    g.kernel.push_back(pointwise ? 1 : between(1, 5));
    g.dilation.push_back(!pointwise && one_in(3) ? between(2, 6) : 1);
    const int64_t reach = (g.dilation.back() * (g.kernel.back() - 1)) + 1;
    g.stride.push_back(between(1, most_stride));
    g.padding.push_back(between(0, g.transposed || pointwise ? (reach - 1) / 2 : reach));
    g.extra.push_back(g.transposed ? between(0, g.stride.back() - 1) : 0);
    return g.transposed ? 1 : reach;
  }

  void convolution_agrees(const std::vector<int64_t>& shape, int64_t outputs, const Geometry& g) {
    std::vector<int64_t> weight{g.transposed ? shape[1] : outputs,
                                (g.transposed ? outputs : shape[1]) / g.groups};
    weight.insert(weight.end(), g.kernel.begin(), g.kernel.end());
    Tensors inputs{g.is_channels_last ? channels_last(at::randn(shape)) : any_layout(shape),
                   one_in(6) ? any_layout(weight) : at::randn(weight)};
    if (one_in(2)) inputs.push_back(at::randn(outputs));
    SCOPED_TRACE(str(inputs[0].sizes(), inputs[0].strides(), " * ", inputs[1].sizes(), inputs[1].strides(),
                     " stride ", join(g.stride), " padding ", join(g.padding), " dilation ", join(g.dilation),
                     " groups ", g.groups, g.transposed ? " transposed" : ""));
    agrees(
        [&](const Tensors& t) {
          Tensor y = at::convolution(t[0], t[1].type_as(t[0]), t.size() > 2 ? t[2].type_as(t[0]) : Tensor(),
                                     g.stride, g.padding, g.dilation, g.transposed, g.extra, g.groups);
          EXPECT_EQ(y.dtype(), t[0].dtype());
          return y;
        },
        inputs);
  }

  /// Minimal filtering shows in how far it spreads an infinity: beyond the outputs that its taps reach.
  bool filters_minimally(const std::vector<int64_t>& shape, const Geometry& g) {
    std::vector<int64_t> weight{shape[1], shape[1]};
    weight.insert(weight.end(), g.kernel.begin(), g.kernel.end());
    const Tensor x = at::randn(shape);
    x[0][0].flatten()[(x[0][0].numel() + shape.back()) / 3] = INFINITY;
    const auto lost = [&] {
      const Tensor y =
          at::convolution(x, at::randn(weight), {}, g.stride, g.padding, g.dilation, false, g.extra, 1);
      return y.isnan().sum().item<int64_t>();
    };
    use_replacements({});
    const int64_t plainly = lost();
    switch_on();
    return lost() > plainly;
  }
};

TEST_F(ConvolutionKernels, ConvolutionsOfAnyGeometry) {
  for (int round = 0; round < 300; ++round) {
    const int64_t axes = between(1, 2);
    const int64_t longest = axes == 1 ? 700 : 24;
    const auto channels = [&] { return one_in(3) ? between(1, 4) : between(5, 40); };
    std::vector<int64_t> shape{between(1, 5), channels()};
    Geometry g{.transposed = one_in(3)};
    const bool pointwise = one_in(6);
    const int64_t most_stride = !pointwise && one_in(2) ? 3 : 1;
    for (int64_t axis = 0; axis < axes; ++axis)
      shape.push_back(add_axis(g, pointwise, most_stride) + between(0, one_in(4) ? 2 : longest));
    convolution_agrees(shape, channels(), g);
  }
  EXPECT_TRUE(took(0.9, {"aten::convolution", "aten::convolution_backward"}));
}

TEST_F(ConvolutionKernels, ConvolutionsByMinimalFiltering) {
  for (int round = 0; round < 120; ++round) {
    const int64_t stride = between(1, 2);
    const bool transposed = one_in(3);
    const int64_t scale = transposed ? 1 : stride;
    const int64_t most = one_in(4) ? 40 : 12;
    convolution_agrees(
        {between(1, 6), between(16, 50), between(6 * scale, most * scale), between(6 * scale, most * scale)},
        between(16, 70),
        {{stride + 2, stride + 2},
         {stride, stride},
         {between(0, 2), between(0, 2)},
         {1, 1},
         {transposed ? between(0, stride - 1) : 0, 0},
         transposed});
  }
  EXPECT_GT(replaced, 60);
  EXPECT_TRUE(took(0.9, {"aten::convolution", "aten::convolution_backward"}));
}

// These are cut into several batches, bands and blocks, or have long sums.
TEST_F(ConvolutionKernels, LargeConvolutions) {
  const Geometry three{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {0, 0}};
  const Geometry four{{4, 4}, {2, 2}, {1, 1}, {1, 1}, {0, 0}};
  // Some layouts are declined, so it draws again until the kernel has taken this shape.
  const auto kernel_agrees = [&](const std::vector<int64_t>& shape, int64_t outputs, const Geometry& g) {
    const int64_t before = taken("aten::convolution");
    for (int draw = 0; draw < 4 && taken("aten::convolution") == before; ++draw)
      convolution_agrees(shape, outputs, g);
    EXPECT_GT(taken("aten::convolution"), before) << join(shape);
  };
  kernel_agrees({3, 16, 130, 150}, 16, three);
  kernel_agrees({4, 512, 4, 4}, 512, three);
  kernel_agrees({1, 272, 68, 60}, 260, three);
  kernel_agrees({3, 160, 52, 56}, 300, four);
  kernel_agrees({2, 100, 40, 40}, 3, three);
  kernel_agrees({1, 90, 9000}, 40, {{3}, {1}, {512}, {512}, {0}});
  kernel_agrees({3, 3, 48, 32}, 50, {{16, 16}, {16, 16}, {0, 0}, {1, 1}, {0, 0}});
  kernel_agrees({9, 70, 4, 4}, 1, {{4, 4}, {1, 1}, {0, 0}, {1, 1}, {0, 0}});
  kernel_agrees({9, 30, 1, 1}, 70, {{4, 4}, {1, 1}, {0, 0}, {1, 1}, {0, 0}, true});
  EXPECT_TRUE(took(0.5, {"aten::convolution", "aten::convolution_backward"}));
}

TEST_F(ConvolutionKernels, ChannelsLastGroupedAndDepthwise) {
  for (int round = 0; round < 300; ++round) {
    const int64_t kind = round % 3;
    Geometry g{.transposed = one_in(4), .groups = kind == 0 ? 1 : between(2, kind == 1 ? 12 : 150)};
    const int64_t axes = kind > 0 && one_in(4) ? 1 : 2;
    g.is_channels_last = axes == 2 && (kind == 0 || !one_in(3));
    const auto channels = [&] { return g.groups * (kind == 2 ? 1 : between(2 - kind, one_in(2) ? 5 : 24)); };
    std::vector<int64_t> shape{between(1, 4), channels()};
    const bool pointwise = one_in(8);
    for (int64_t axis = 0; axis < axes; ++axis)
      shape.push_back(add_axis(g, pointwise, one_in(2) ? 3 : 1) + between(0, axes == 1 ? 400 : 20));
    convolution_agrees(shape, channels(), g);
  }
  EXPECT_TRUE(took(0.9, {"aten::convolution", "aten::convolution_backward"}));
}

// Several bands of windows, wide groups under minimal filtering, and a depthwise kernel wider than its image.
TEST_F(ConvolutionKernels, LargeChannelsLastOnes) {
  const auto square = [](int64_t side, int64_t stride, int64_t dilation, int64_t groups) {
    const int64_t padding = dilation * (side / 2);
    return Geometry{
        {side, side}, {stride, stride}, {padding, padding}, {dilation, dilation}, {0, 0}, false, groups,
        true};
  };
  convolution_agrees({3, 3, 150, 131}, 20, square(7, 2, 1, 1));
  convolution_agrees({3, 70, 33, 41}, 24, square(3, 1, 6, 1));
  convolution_agrees({5, 40, 64, 60}, 72, square(1, 1, 1, 1));
  convolution_agrees({4, 128, 28, 28}, 128, square(3, 1, 1, 32));
  convolution_agrees({4, 96, 28, 28}, 144, square(3, 2, 1, 2));
  convolution_agrees({2, 40, 90, 250}, 40, square(5, 2, 1, 40));
  convolution_agrees({3, 200, 3, 4}, 200, square(7, 1, 1, 200));
  EXPECT_TRUE(took(0.7, {"aten::convolution", "aten::convolution_backward"}));
}

// With so many pixels each thread has its own bands of windows, and a depthwise result goes past the caches.
TEST_F(ConvolutionKernels, ManyPixels) {
  use_threads(2);
  const Geometry stem{{5, 5}, {2, 2}, {2, 2}, {1, 1}, {0, 0}, false, 1, true};
  const Geometry sparse{{1, 1}, {2, 2}, {0, 0}, {1, 1}, {0, 0}, false, 1, true};
  const Geometry depthwise{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {0, 0}, false, 96, true};
  convolution_agrees({3, 5, 130, 121}, 20, stem);
  convolution_agrees({2, 170, 120, 111}, 24, sparse);
  convolution_agrees({2, 96, 110, 101}, 96, depthwise);
  EXPECT_TRUE(took(1, {"aten::convolution", "aten::convolution_backward"}));
}

TEST_F(ConvolutionKernels, UnderAutocastAWeightStaysInFloat32) {
  if (!kernels_take_bf16()) GTEST_SKIP() << "it needs AVX-512 BF16, without AMX";
  also_in_bf16({0});
  for (int round = 0; round < 90; ++round) {
    const int64_t kind = round % 3;
    Geometry g{.groups = kind == 0 ? 1 : between(2, kind == 1 ? 6 : 60)};
    const auto channels = [&] { return g.groups * (kind == 2 ? 1 : between(2, kind == 0 ? 40 : 20)); };
    std::vector<int64_t> shape{between(1, 4), channels()};
    const bool pointwise = one_in(4);
    for (int axis = 0; axis < 2; ++axis)
      shape.push_back(add_axis(g, pointwise, one_in(2) ? 2 : 1) + between(0, 20));
    if (round % 9 == 0) {
      g = {{3, 3}, {1, 1}, {1, 1}, {1, 1}};
      shape = {3, between(16, 40), between(12, 20), between(12, 20)};
    }
    const int64_t outputs = round % 9 == 0 ? between(16, 40) : channels();
    SCOPED_TRACE(str(join(shape), " to ", outputs, " under ", join(g.kernel), " stride ", join(g.stride),
                     " groups ", g.groups));
    agrees(
        [&](const Tensors& t) {
          return call_fused("conv2d", {t[0], t[1], t[2], g.stride, g.padding, g.dilation, g.groups});
        },
        {one_in(4) ? at::randn(shape) : channels_last(at::randn(shape)),
         at::randn({outputs, shape[1] / g.groups, g.kernel[0], g.kernel[1]}), perhaps(at::randn(outputs))});
  }
  EXPECT_GT(taken_in_bf16("graft::_conv2d_backward"), 120);
  EXPECT_EQ(taken("graft::_conv2d_forward"), 0);
}

TEST_F(ConvolutionKernels, ThreeByThreeOfStrideTwoByMinimalFiltering) {
  EXPECT_TRUE(filters_minimally({4, 16, 32, 32}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {0, 0}}));
  for (int round = 0; round < 30; ++round) {
    const bool transposed = one_in(3);
    const auto side = [&] { return transposed ? 4 * between(3, 5) : (8 * between(3, 5)) - between(0, 1); };
    convolution_agrees({between(4, 6), between(16, 40), side(), side()}, between(16, 40),
                       {{3, 3},
                        {2, 2},
                        {between(0, 1), between(0, 1)},
                        {1, 1},
                        {transposed ? between(0, 1) : 0, 0},
                        transposed});
  }
  EXPECT_TRUE(took(0.8, {"aten::convolution", "aten::convolution_backward"}));
}

TEST_F(ConvolutionKernels, SignalsByMinimalFiltering) {
  for (int round = 0; round < 36; ++round) {
    const int64_t dilation = int64_t{1} << (round % 9);
    const Geometry g{{3}, {1}, {one_in(3) ? between(0, 2 * dilation) : dilation}, {dilation}, {0}, one_in(4)};
    const std::vector<int64_t> shape{between(1, 3), between(32, 70), between(2500, 3000) + (16 * dilation)};
    convolution_agrees(shape, between(32, 110), g);
    EXPECT_TRUE(round >= 9 || filters_minimally(shape, g)) << dilation;
  }
  EXPECT_TRUE(took(0.9, {"aten::convolution", "aten::convolution_backward"}));
}

TEST_F(ConvolutionKernels, PoolingAndUpsampling) {
  for (int round = 0; round < 40; ++round) {
    const std::vector<int64_t> kernel{between(1, 4), between(1, 4)};
    const std::vector<int64_t> stride = one_in(4) ? kernel : std::vector{between(1, 3), between(1, 3)};
    const std::vector<int64_t> padding{between(0, kernel[0] / 2), between(0, kernel[1] / 2)};
    const bool rounds_up = one_in(8);
    // Rounded values tie, and the gradient must go to the same one as in LibTorch.
    const Tensor x =
        channels_last(at::randn({between(1, 3), between(2, 40), between(4, 30), between(4, 30)}).round());
    SCOPED_TRACE(str(x.sizes(), " under ", join(kernel)));
    agrees([&](const Tensors& t) { return at::max_pool2d(t[0], kernel, stride, padding, 1, rounds_up); },
           {x});
    const std::vector<int64_t> size{x.size(2) * between(1, 4), x.size(3) * 2};
    const auto upsample = [&](const Tensors& t) { return at::upsample_nearest2d(t[0], size); };
    agrees(upsample, {x});
  }
  const Tensor x = channels_last(at::randn({1, 5, 4, 4}));
  x[0][2][1][0] = NAN;
  EXPECT_EQ(at::max_pool2d(x, 2).isnan().sum().item<int64_t>(), 1);
  EXPECT_TRUE(took(0.6, {"aten::max_pool2d_with_indices", "aten::upsample_nearest2d"}));
  EXPECT_TRUE(took(0.05, {"aten::upsample_nearest2d_backward"}));
}

}  // namespace
}  // namespace graft::core
