// The chains of operators that a kernel takes as a whole, and the loss that holds few logits.
#include "fixture.h"

namespace graft::core {
namespace {

class ChainKernels : public KernelTest {
 protected:
  std::string any_activation() {
    constexpr std::array names{"identity", "relu", "leaky_relu(0.2)", "relu6", "hardswish",
                               "silu",     "gelu", "gelu_tanh"};
    return names.at(static_cast<size_t>(between(0, names.size() - 1)));
  }
  Tensor weight_for(int64_t outputs, int64_t inputs) {
    return any_layout({outputs, inputs}).div_(std::sqrt(inputs));
  }
  /// Images or signals, of a size at which no activation's input is likely to lie within rounding of a kink.
  Tensor channels_inside(int64_t channels) {
    std::vector<int64_t> shape{between(2, 4), channels, between(2, 24)};
    if (!one_in(4)) shape.push_back(between(2, 24));
    return channels_last(at::randn(shape));
  }
  ::testing::AssertionResult took_all(const std::string& name) {
    return took(1, {"graft::_" + name + "_forward", "graft::_" + name + "_backward"});
  }
};

TEST_F(ChainKernels, LinearLayers) {
  also_in_bf16({0, 3});
  for (int round = 0; round < 60; ++round) {
    const int64_t rows = between(4, one_in(4) ? 5000 : 60);
    const int64_t inputs = between(1, one_in(4) && rows < 60 ? 900 : 60);
    const int64_t outputs = between(4, one_in(4) && rows < 60 ? 900 : 60);
    SCOPED_TRACE(str(rows, " x ", inputs, " x ", outputs));
    agrees([](const Tensors& t) { return call_fused("linear", {t[0], t[1], t[2], t[3]}); },
           {any_layout({2, rows, inputs}), weight_for(outputs, inputs), perhaps(at::randn(outputs)),
            perhaps(any_layout({2, rows, outputs}))},
           Strides::free);
  }
  EXPECT_TRUE(took_all("linear"));
}

TEST_F(ChainKernels, Mlps) {
  for (int round = 0; round < 60; ++round) {
    const int64_t rows = between(4, one_in(4) ? 400 : 40);
    const int64_t width = between(4, 70);
    const int64_t hidden = between(4, one_in(4) ? 600 : 60);
    const bool gated = one_in(2);
    const std::string activation = any_activation();
    // Rounding would take some of the hidden units across a kink that is not at 0.
    const bool has_kinks = activation == "relu6" || activation == "hardswish";
    has_kinks ? only_in_float32() : also_in_bf16({0, 7}, 5);
    SCOPED_TRACE(str(rows, " x ", width, " x ", hidden, ' ', activation));
    agrees(
        [&](const Tensors& t) {
          return call_fused("mlp", {t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7], activation});
        },
        {any_layout({rows, width}).mul_(3), weight_for(hidden, width), perhaps(at::randn(hidden)),
         gated ? weight_for(hidden, width) : Tensor(), gated ? perhaps(at::randn(hidden)) : Tensor(),
         weight_for(width, hidden), perhaps(at::randn(width)), perhaps(any_layout({rows, width}))},
        Strides::free);
  }
  also_in_bf16({0});
  EXPECT_TRUE(took_all("mlp"));
}

TEST_F(ChainKernels, NormsWithResidualsAndActivations) {
  also_in_bf16({0, 3}, 3);
  for (int round = 0; round < 60; ++round) {
    const int64_t groups = between(1, 6);
    const int64_t channels = groups * between(4, 12);
    const Tensor x = channels_inside(channels).add_(between(0, 3));
    const Tensors inputs{x, perhaps(at::randn(channels) * 3), perhaps(at::randn(channels)),
                         perhaps(any_layout(x.sizes().vec()))};
    const std::string activation = any_activation();
    SCOPED_TRACE(str(x.sizes(), " in ", groups, ' ', activation));
    agrees(
        [&](const Tensors& t) {
          return call_fused("group_norm", {t[0], t[1], t[2], t[3], groups, 1e-5, activation});
        },
        inputs, Strides::free);

    const bool training = !one_in(4);
    const Tensor before = at::rand({2, channels}) + 1;
    Tensors running;  // As each call left them: LibTorch's, float64's and twice ours.
    agrees(
        [&](const Tensors& t) {
          const Tensor& both = running.emplace_back(before.to(wide_type(t[0])).clone());
          return call_fused("batch_norm",
                            {t[0], t[1], t[2], t[3], both[0], both[1], training, 0.3, 1e-3, activation});
        },
        inputs, Strides::free);
    EXPECT_TRUE(running[2].to(at::kDouble).allclose(running[1], 1e-5));
  }
  EXPECT_TRUE(took_all("group_norm"));
  EXPECT_TRUE(took_all("batch_norm"));
}

TEST_F(ChainKernels, NormsOfContiguousImagesWithActivations) {
  also_in_bf16({0}, 3);
  for (int round = 0; round < 60; ++round) {
    const int64_t groups = between(1, 6);
    const int64_t channels = groups * between(1, 12);
    const bool is_long = one_in(6);
    const Tensor x =
        is_long ? at::randn({2, groups, between(1025, 2500)})
                : at::randn({between(2, one_in(4) ? 40 : 4), channels, between(2, 6), between(4, 12)});
    const Tensors inputs{x.add_(between(0, 3)), at::randn(x.size(1)) * 3, perhaps(at::randn(x.size(1)))};
    const std::string activation = any_activation();
    SCOPED_TRACE(str(x.sizes(), " in ", groups, ' ', activation));
    agrees(
        [&](const Tensors& t) {
          return call_fused("group_norm", {t[0], t[1], t[2], Tensor(), groups, 1e-5, activation});
        },
        inputs);

    Tensors running;  // As each call left them: LibTorch's, float64's and twice ours.
    agrees(
        [&](const Tensors& t) {
          const Tensor& both = running.emplace_back(at::ones({2, x.size(1)}, wide_type(t[0])));
          return call_fused("batch_norm",
                            {t[0], t[1], t[2], Tensor(), both[0], both[1], true, 0.3, 1e-3, activation});
        },
        inputs);
    EXPECT_TRUE(running[2].to(at::kDouble).allclose(running[1], 1e-5));
  }
  EXPECT_TRUE(took_all("group_norm"));
  EXPECT_TRUE(took_all("batch_norm"));
}

TEST_F(ChainKernels, ANormsWeightGetsItsGradientWithoutTheInputs) {
  switch_on();
  const Tensor images = at::randn({3, 8, 5, 5});
  for (const Tensor& x : {images, channels_last(images)}) {
    const auto of_weight = [&](bool with_input) {
      const Tensor weight = at::linspace(-1, 2, 8).requires_grad_();
      const Tensor y = call_fused(
          "group_norm", {x.detach().requires_grad_(with_input), weight, Tensor(), Tensor(), 2, 1e-5, "silu"});
      y.square().sum().backward();
      return weight.grad();
    };
    EXPECT_TRUE(of_weight(false).equal(of_weight(true)));
  }
  EXPECT_TRUE(took_all("group_norm"));
}

TEST_F(ChainKernels, AnUnknownActivationIsNamed) {
  switch_on();
  for (const char* name : {"tanh", "leaky_relu", "leaky_relu()", "leaky_relu(0.2x)", "leaky_relu(0.2"}) {
    const auto call = [&] {
      call_fused("group_norm", {at::randn({2, 8, 4, 4}), Tensor(), Tensor(), Tensor(), 2, 1e-5, name});
    };
    EXPECT_THAT(call, ::testing::ThrowsMessage<Error>(HasSubstr(str("no activation '", name, "'"))));
  }
}

// On one thread, and in bfloat16 too, each of these is long enough to be written past the caches. That is
// done where its rows are whole cache lines, which 40 channels are not.
TEST_F(ChainKernels, LargeResults) {
  also_in_bf16({0, 2}, 3);
  use_threads(1);
  for (const int64_t channels : {96, 40, 64}) {
    const Tensor x = channels_last(at::randn({3, channels, 100, 101}));
    const Tensors inputs{x, at::randn(channels), channels == 64 ? Tensor() : at::randn_like(x)};
    agrees(
        [](const Tensors& t) {
          return call_fused("batch_norm",
                            {t[0], t[1], Tensor(), t[2], Tensor(), Tensor(), true, 0.1, 1e-5, "silu"});
        },
        inputs, Strides::free);
    agrees([](const Tensors& t) { return call_fused("scale_channels", {t[0], t[1].view({-1, 1, 1}), t[2]}); },
           inputs, Strides::free);
  }
  agrees(
      [](const Tensors& t) {
        return call_fused("batch_norm",
                          {t[0], t[1], Tensor(), Tensor(), Tensor(), Tensor(), true, 0.1, 1e-5, "silu"});
      },
      {at::randn({12, 12, 96, 104}).add_(at::randn({12, 12, 1, 1})), at::randn(12)});
  EXPECT_TRUE(took_all("batch_norm"));
  EXPECT_TRUE(took_all("scale_channels"));
}

TEST_F(ChainKernels, StatisticsSurviveALargeMeanAndLongSums) {
  const Tensor images = at::randn({4, 12, 150, 150}).add_(30);
  images.select(2, 0).select(2, 0).add_(40);
  for (const Tensor& x : {images, channels_last(images)}) {
    agrees(
        [](const Tensors& t) {
          return call_fused("batch_norm", {t[0], t[1], Tensor(), Tensor(), Tensor(), Tensor(), true, 0.1,
                                           1e-5, "identity"});
        },
        {x, at::randn(12)}, Strides::free);
  }
  EXPECT_TRUE(took_all("batch_norm"));
}

TEST_F(ChainKernels, RmsNormsGatesMeansAndScales) {
  also_in_bf16({0, 2});
  for (int round = 0; round < 30; ++round) {
    const int64_t width = between(4, one_in(4) ? 900 : 60);
    agrees([](const Tensors& t) { return call_fused("rms_norm", {t[0], t[1], 1e-3}); },
           {any_layout({between(1, 3), between(1, 300), width}), at::randn(width)}, Strides::free);
    agrees([](const Tensors& t) { return call_fused("gated_tanh", {t[0]}); },
           {at::randn({between(1, 3), 2 * between(1, 20), between(1, 900)}) * 2});
    const Tensor x =
        channels_last(at::randn({between(1, 4), between(4, 70), between(1, 40), between(2, 40)}));
    agrees([](const Tensors& t) { return call_fused("pixel_mean", {t[0]}); }, {x}, Strides::free);
    agrees([](const Tensors& t) { return call_fused("scale_channels", {t[0], t[1], t[2]}); },
           {x, at::randn({one_in(2) ? 1 : x.size(0), x.size(1), 1, 1}), perhaps(any_layout(x.sizes().vec()))},
           Strides::free);
  }
  for (const char* name : {"rms_norm", "gated_tanh", "pixel_mean", "scale_channels"})
    EXPECT_TRUE(took_all(name));
}

TEST_F(ChainKernels, ScalesAlongTheLastAxis) {
  also_in_bf16({0, 2});
  const auto scale = [](const Tensors& t) { return call_fused("scale_channels", {t[0], t[1], t[2]}); };
  for (int round = 0; round < 40; ++round) {
    std::vector<int64_t> shape{between(1, 4), between(1, 200), between(4, one_in(4) ? 900 : 60)};
    if (one_in(3)) shape.insert(shape.begin() + 1, between(1, 5));
    std::vector<int64_t> each(between(1, std::ssize(shape)), 1);
    each.back() = shape.back();
    if (each.size() == shape.size() && one_in(2)) each[0] = shape[0];
    SCOPED_TRACE(str(join(shape), " by ", join(each)));
    agrees(scale, {at::randn(shape), at::randn(each), perhaps(any_layout(shape))}, Strides::free);
  }
  EXPECT_TRUE(took_all("scale_channels"));

  // These vary along another axis too, so they are left to LibTorch.
  for (const std::vector<int64_t>& each : {std::vector<int64_t>{6, 6}, {6, 1}, {6, 1, 6}, {2, 1, 1, 1, 6}})
    agrees(scale, {at::randn({6, 6, 6, 6}), at::randn(each), Tensor()}, Strides::free);
}

TEST_F(ChainKernels, AnRmsNormSquaresHalvesInFloat32) {
  EXPECT_TRUE(call_fused("rms_norm", {at::full({2, 8}, 300, at::kHalf), at::ones(8), 1e-6})
                  .allclose(at::ones({2, 8})));
}

TEST_F(ChainKernels, DropoutFollowsTheSeedAndNotTheThreads) {
  switch_on();
  const auto drop = [](uint64_t seed, int threads) {
    at::manual_seed(seed);
    at::set_num_threads(threads);
    return call_fused("dropout", {at::ones({700, 1001}), 0.25});
  };
  const Tensor y = drop(1, 1);
  EXPECT_TRUE(y.equal(drop(1, 3)));
  EXPECT_TRUE(y.eq(0).logical_or(y.eq(1 / 0.75F)).all().item<bool>());
  EXPECT_NEAR(y.mean().item<double>(), 1, 0.003);
  for (const Tensor& other : {drop(2, 1), y.roll(1), y.roll(8), y.roll(16), y.roll(1024), y.roll(2048)})
    EXPECT_NEAR(y.mul(other).mean().item<double>(), 1, 0.005);
  EXPECT_TRUE(took(1, {"graft::_dropout_factors"}));
}

TEST_F(ChainKernels, SecondDerivativesGoByTheDefinitionAndLeaveStatisticsAlone) {
  also_in_bf16({0}, 16);
  Tensors means;
  const auto penalty = [&](Tensors t) {
    for (Tensor& input : t) input = input.requires_grad() ? input : input.detach().requires_grad_();
    const Tensor& mean = means.emplace_back(at::zeros(8, wide_type(t[0])));
    // The input is also the residual, and each must get its own share.
    const Tensor normed = call_fused(
        "batch_norm", {t[0], t[1], Tensor(), t[0], mean, at::ones_like(mean), true, 0.5, 1e-5, "silu"});
    const Tensor y = call_fused(
        "mlp", {normed.movedim(1, -1), t[2], Tensor(), Tensor(), Tensor(), t[2], t[1], Tensor(), "gelu"});
    return torch::autograd::grad({y.square().sum()}, {t[0]}, {}, true, /*create_graph=*/true)[0];
  };
  agrees(penalty, {channels_last(at::randn({3, 8, 5, 5})), at::randn(8), weight_for(8, 8)}, Strides::free);
  EXPECT_TRUE(means[2].to(at::kDouble).allclose(means[1], 1e-4));
  EXPECT_TRUE(took(1, {"graft::_batch_norm_forward", "graft::_mlp_forward"}));
}

TEST_F(ChainKernels, FrozenWeightsLeaveTheOtherGradientsAsTheyAre) {
  switch_on();
  const Tensors all{at::randn({9, 8}), weight_for(12, 8), at::randn(12), weight_for(12, 8),
                    at::randn(12),     weight_for(8, 12), at::randn(8),  at::randn({9, 8})};
  const auto gradient = [&](size_t of, bool alone) {
    Tensors t;
    for (const Tensor& each : all) t.push_back(each.detach().requires_grad_(!alone || t.size() == of));
    const Tensor y = call_fused("mlp", {t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7], "silu"});
    return torch::autograd::grad({y.square().sum()}, {t[of]})[0];
  };
  for (size_t of = 0; of < all.size(); ++of) EXPECT_TRUE(gradient(of, true).equal(gradient(of, false))) << of;
  EXPECT_TRUE(took_all("mlp"));
}

TEST_F(ChainKernels, ABf16ResidualLeavesAFloat32ChainExact) {
  const Tensor x = channels_last(at::randn({2, 16, 6, 16}));
  const Tensor residual = at::randn_like(x).to(at::kBFloat16).requires_grad_();
  const Tensors inputs{x, weight_for(16, 16)};
  agrees([&](const Tensors& t) { return call_fused("linear", {t[0], t[1], Tensor(), residual}); }, inputs,
         Strides::free);
  agrees(
      [&](const Tensors& t) {
        return call_fused("mlp",
                          {t[0], t[1], Tensor(), Tensor(), Tensor(), t[1], Tensor(), residual, "silu"});
      },
      inputs, Strides::free);

  const auto of_x = [&] {
    const Tensor own = x.detach().requires_grad_();
    const Tensor y = call_fused("group_norm", {own, Tensor(), Tensor(), residual, 2, 1e-5, "silu"});
    return torch::autograd::grad({y.square().sum()}, {own, residual})[0];
  };
  const Tensor ours = of_x();
  use_replacements({});
  EXPECT_TRUE(ours.allclose(of_x(), 1e-4, 1e-5));
  if (!kernels_take_bf16()) return;
  for (const char* name : {"linear", "mlp", "group_norm"}) EXPECT_TRUE(took_all(name));
}

TEST_F(ChainKernels, CrossEntropyUnderAutocast) {
  if (!kernels_take_bf16()) GTEST_SKIP() << "it needs AVX-512 BF16, without AMX";
  also_in_bf16({0}, 5);
  for (int round = 0; round < 12; ++round) {
    const int64_t rows =
        round < 2 ? 513 + (100 * round) : between(4, 60);  // A last piece of one row is declined.
    const int64_t classes = round < 2 ? 8200 : between(4, 3000);
    const Tensor labels = at::randint(classes, {rows}, at::kLong).masked_fill(at::rand(rows).lt(0.2), -100);
    agrees(
        [&](const Tensors& t) {
          return call_fused("linear_cross_entropy", {t[0], t[1], t[2], labels, at::ones(rows), 0.1});
        },
        {any_layout({rows, 8}), weight_for(classes, 8), perhaps(at::randn(classes))});
  }
  EXPECT_TRUE(took(1, {"graft::_logits_to_gradient"}));
  EXPECT_GE(taken_in_bf16("graft::_linear_backward"), 24);
}

// In float64 the reference is ATen's own loss, and not the pieces of the definition.
TEST_F(ChainKernels, CrossEntropyOfALinearLayer) {
  for (int round = 0; round < 16; ++round) {
    const bool has_pieces = round < 3;
    const int64_t rows = has_pieces ? between(1100, 1300) : between(4, 60);
    const int64_t classes = has_pieces ? between(8200, 8300) : between(4, 300);
    const Tensor labels = at::randint(classes, {rows}, at::kLong).masked_fill(at::rand(rows).lt(0.2), -100);
    const Tensor shares = at::rand(rows) / rows;
    const double smoothing = one_in(2) ? 0.1 : 0;
    const auto plainly = [&](const Tensors& t) {
      return at::cross_entropy_loss(at::linear(t[0], t[1], t[2]), labels, {}, at::Reduction::None, -100,
                                    smoothing)
          .mul(shares)
          .sum();
    };
    const auto fused = [&](const Tensors& t) {
      return call_fused("linear_cross_entropy", {t[0], t[1], t[2], labels, shares, smoothing});
    };
    Tensors inputs{any_layout({rows, 8}), at::randn({classes, 8}), perhaps(at::randn(classes))};
    agrees([&](const Tensors& t) { return t[0].dtype() == at::kDouble ? plainly(t) : fused(t); }, inputs);

    use_replacements({});
    const Tensor& weight = inputs[1].requires_grad_();
    const auto gradient = [&](const Tensor& loss, bool again = false) {
      return torch::autograd::grad({3 * loss}, {weight}, {}, true, again)[0];
    };
    const auto is_close = [](const Tensor& ours, const Tensor& theirs) {
      return ours.dist(theirs).le(1e-4 * theirs.norm()).item<bool>();
    };
    const Tensor loss = fused(inputs);
    for (int time = 0; time < 2; ++time) EXPECT_TRUE(is_close(gradient(loss), gradient(plainly(inputs))));
    if (has_pieces) continue;
    EXPECT_TRUE(is_close(gradient(gradient(loss, true).square().sum()),
                         gradient(gradient(plainly(inputs), true).square().sum())));
  }
  EXPECT_TRUE(took(1, {"graft::_logits_to_gradient", "aten::addmm_"}));
  const Tensor x = at::randn({5, 4}).requires_grad_();
  EXPECT_THROW(call_fused("linear_cross_entropy", {x, x, Tensor(), at::full({5}, 5), at::ones(5), 0.0}),
               c10::Error);
}

}  // namespace
}  // namespace graft::core
