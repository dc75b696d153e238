// The kernels for convolution.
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
  EXPECT_GE(cases_of("unfolded"), 200);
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
  EXPECT_TRUE(took(0.9, {"aten::convolution", "aten::convolution_backward"}));
  EXPECT_GE(cases_of("winograd"), 80);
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
  EXPECT_GE(cases_of("depthwise"), 90);
  EXPECT_GE(cases_of("windows"), 80);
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

TEST_F(ConvolutionKernels, BetweenAFewChannelsAndMany) {
  for (int round = 0; round < 200; ++round) {
    const bool widens = one_in(2);
    Geometry g{.transposed = one_in(3), .is_channels_last = true};
    const int64_t few = between(1, one_in(4) ? 8 : 3);
    const int64_t many = 16 * between(1, 6);
    std::vector<int64_t> shape{between(1, 4), widens ? few : many};
    for (int axis = 0; axis < 2; ++axis) {
      g.kernel.push_back(between(axis + 1, one_in(6) ? 7 : 4));
      g.stride.push_back(widens != g.transposed ? between(1, 4) : 1);
      g.padding.push_back(between(0, (g.kernel.back() - 1) / (g.transposed ? 2 : 1)));
      g.dilation.push_back(1);
      g.extra.push_back(g.transposed ? between(0, g.stride.back() - 1) : 0);
      shape.push_back(g.kernel.back() + between(0, round % 10 == axis ? 400 : 14));
    }
    convolution_agrees(shape, widens ? many : few, g);
  }
  EXPECT_TRUE(took(0.85, {"aten::convolution", "aten::convolution_backward"}));
  EXPECT_GE(cases_of("thin_x"), 60);
  EXPECT_GE(cases_of("thin_y"), 60);
}

// Each image is a product that the threads share, and many pixels turn the product for the weight round.
TEST_F(ConvolutionKernels, LargePointwiseOnes) {
  const Geometry signals{{1}, {1}, {0}, {1}, {0}};
  const Geometry images{{1, 1}, {1, 1}, {0, 0}, {1, 1}, {0, 0}, false, 1, true};
  for (int round = 0; round < 8; ++round) {
    convolution_agrees({between(1, 3), between(64, 90), between(4100, 5000)}, between(64, 130), signals);
    convolution_agrees({between(2, 3), between(8, 40), between(9, 30), between(9, 30)}, between(41, 130),
                       images);
  }
  EXPECT_TRUE(took(0.7, {"aten::convolution", "aten::convolution_backward"}));
  EXPECT_GE(cases_of("pointwise"), 6);
  EXPECT_GE(cases_of("dense"), 6);
}

TEST_F(ConvolutionKernels, AsLargeAsTheImage) {
  for (int round = 0; round < 20; ++round) {
    const std::vector<int64_t> kernel{between(1, 7), between(2, 7)};
    const Geometry g{kernel, {1, 1}, {0, 0}, {1, 1}, {0, 0}, one_in(4), 1, true};
    convolution_agrees(
        {between(1, 9), between(2, 70), g.transposed ? 1 : kernel[0], g.transposed ? 1 : kernel[1]},
        between(1, 70), g);
  }
  EXPECT_GE(cases_of("dense"), 16);
}

class FusedConvolutionKernels : public ConvolutionKernels {
 protected:
  FusedConvolutionKernels() { also_in_bf16({0, 3}); }

  /// Under an activation, inputs and weights are small integers and the bias is a half, so no sum lies near
  /// its kink.
  void chain_agrees(const std::vector<int64_t>& shape, int64_t outputs, const Geometry& g,
                    const char* activation, bool has_residual) {
    std::vector<int64_t> weight{outputs, shape[1] / g.groups};
    weight.insert(weight.end(), g.kernel.begin(), g.kernel.end());
    const auto chain = [&](const Tensors& t) {
      return call_fused("convolution",
                        {t[0], t[1], t[2], t[3], g.stride, g.padding, g.dilation, g.groups, activation});
    };
    const Tensor x = g.is_channels_last ? channels_last(at::randn(shape)) : any_layout(shape);
    Tensors inputs{x, at::randn(weight), perhaps(at::randn(outputs)), Tensor()};
    if (std::string_view(activation) != "identity")
      inputs = {x.round_(), inputs[1].round(), at::randn(outputs).floor() + 0.5, Tensor()};
    if (has_residual) inputs[3] = any_layout(chain(inputs).sizes().vec());
    SCOPED_TRACE(str(x.sizes(), x.strides(), " * ", join(weight), " stride ", join(g.stride), " groups ",
                     g.groups, ' ', activation, has_residual ? " with a residual" : ""));
    agrees(chain, inputs, Strides::free);
  }

  /// Under autocast, about a fifth of the inputs are float32, and those go by way of its casts.
  ::testing::AssertionResult took_all_but_casts() {
    return took(0.75, {"graft::_convolution_forward", "graft::_convolution_backward"});
  }

  const char* any_activation() {
    return std::array{"identity", "relu", "leaky_relu(0.25)", "leaky_relu(-2)"}.at(between(0, 3));
  }
};

TEST_F(FusedConvolutionKernels, OfAnyGeometry) {
  for (int round = 0; round < 180; ++round) {
    const int64_t kind = round % 3;
    const int64_t axes = between(1, 2);
    Geometry g{.groups = kind == 0 ? 1 : between(2, kind == 1 ? 6 : 60),
               .is_channels_last = axes == 2 && !one_in(4)};
    const auto channels = [&] { return g.groups * (kind == 2 ? 1 : between(2, kind == 0 ? 40 : 20)); };
    std::vector<int64_t> shape{between(1, 4), channels()};
    const bool pointwise = one_in(4);
    for (int64_t axis = 0; axis < axes; ++axis)
      shape.push_back(add_axis(g, pointwise, one_in(2) ? 2 : 1) + between(0, axes == 1 ? 300 : 20));
    chain_agrees(shape, channels(), g, any_activation(), one_in(2));
  }
  EXPECT_TRUE(took_all_but_casts());
}

// These algorithms add a residual, or rectify, as they write.
TEST_F(FusedConvolutionKernels, InPassing) {
  for (int round = 0; round < 12; ++round) {
    const int64_t dilation = int64_t{1} << (round % 6);
    const char* activation = round % 4 == 0 ? "relu" : "identity";
    chain_agrees({between(1, 2), between(32, 50), between(2500, 3000)}, between(32, 70),
                 {{3}, {1}, {dilation}, {dilation}}, activation, true);
    chain_agrees({between(1, 2), between(64, 70), between(4100, 4500)}, between(64, 70), {{1}, {1}, {0}, {1}},
                 activation, true);
    chain_agrees({3, between(16, 40), between(12, 20), between(12, 20)}, between(16, 40),
                 {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, any_activation(), one_in(2));
    chain_agrees({between(1, 5), between(1, 4), between(4, 70), between(4, 300)}, 16 * between(1, 4),
                 {{4, 3}, {2, between(1, 2)}, {1, between(0, 2)}, {1, 1}}, any_activation(), one_in(4));
    chain_agrees({2, 32, between(4, 20), between(4, 20)}, between(1, 4),
                 {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {}, false, 1, true}, any_activation(), one_in(2));
  }
  use_threads(2);  // The result goes past the caches.
  chain_agrees({5, 3, 130, 120}, 32, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, "relu", false);
  chain_agrees({5, 20, 100, 96}, 48, {{1, 1}, {1, 1}, {0, 0}, {1, 1}, {}, false, 1, true}, "relu", false);
  EXPECT_TRUE(took_all_but_casts());
  for (const char* algorithm : {"winograd_1d", "pointwise", "winograd", "thin_x", "thin_y"})
    EXPECT_GE(cases_of(algorithm), 10) << algorithm;
}

TEST_F(FusedConvolutionKernels, AFewChannelsLeadToChannelsLastImages) {
  switch_on();
  const Tensor x = at::randn({2, 3, 9, 9}).requires_grad_();
  const std::vector<int64_t> one{1};
  const Tensor y =
      call_fused("convolution", {x, at::randn({32, 3, 3, 3}), Tensor(), Tensor(), one, one, one, 1, "relu"});
#ifdef __x86_64__
  EXPECT_TRUE(y.is_contiguous(at::MemoryFormat::ChannelsLast));
#endif
  EXPECT_TRUE(torch::autograd::grad({y.sum()}, {x})[0].is_contiguous());
}

TEST_F(FusedConvolutionKernels, ItKeepsNeitherItsResultNorItsResidual) {
  const std::vector<int64_t> one{1};
  const Tensors inputs{at::randn({2, 3, 9, 9}).round(), at::randn({16, 3, 3, 3}).round(), at::full({16}, 0.5),
                       at::randn({2, 16, 9, 9})};
  const auto chain = [&](const Tensors& t, const Tensor& residual) {
    return call_fused("convolution", {t[0], t[1], t[2], residual, one, one, one, 1, "leaky_relu(0.5)"});
  };
  agrees(
      [&](const Tensors& t) {
        const Tensor residual = t[3].clone();
        return chain(t, residual).mul_(2).add_(residual.neg_());
      },
      inputs, Strides::free);
  agrees([&](const Tensors& t) { return chain(t, Tensor()).mul_(2); }, {inputs[0], inputs[1], inputs[2]},
         Strides::free);

  only_in_float32();
  agrees(
      [&](Tensors t) {
        for (Tensor& input : t) input = input.requires_grad() ? input : input.detach().requires_grad_();
        const Tensors of = torch::autograd::grad({chain(t, t[3]).square().sum()}, {t[0], t[3]}, {}, true,
                                                 /*create_graph=*/true);
        return at::cat(of, 1);
      },
      inputs, Strides::free);
  EXPECT_TRUE(took(1, {"graft::_convolution_forward"}));
}

TEST_F(FusedConvolutionKernels, ABiasLearnsUnderAFrozenWeight) {
  const Tensor x = at::randn({2, 3, 9, 9}).round();
  const Tensor weight = at::randn({16, 3, 3, 3}).round();
  const std::vector<int64_t> one{1};
  only_in_float32();
  agrees(
      [&](const Tensors& t) {
        return call_fused("convolution",
                          {x.type_as(t[0]), weight.type_as(t[0]), t[0], Tensor(), one, one, one, 1, "relu"});
      },
      {at::full({16}, 0.5)}, Strides::free);
  EXPECT_TRUE(took(1, {"graft::_convolution_backward"}));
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
  EXPECT_GE(cases_of("winograd"), 20);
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
  EXPECT_GE(cases_of("winograd_1d"), 30);
}

}  // namespace
}  // namespace graft::core
