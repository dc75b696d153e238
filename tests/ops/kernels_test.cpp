// The kernels that replace ATen's operators.
#include <numeric>

#include "fixture.h"

namespace graft::core {
namespace {

class Kernels : public KernelTest {
 protected:
  struct Geometry {
    std::vector<int64_t> kernel, stride, padding, dilation, extra;
    bool transposed = false;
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
    std::vector<int64_t> weight{g.transposed ? shape[1] : outputs, g.transposed ? outputs : shape[1]};
    weight.insert(weight.end(), g.kernel.begin(), g.kernel.end());
    Tensors inputs{any_layout(shape), one_in(6) ? any_layout(weight) : at::randn(weight)};
    if (one_in(2)) inputs.push_back(at::randn(outputs));
    SCOPED_TRACE(str(inputs[0].sizes(), inputs[0].strides(), " * ", inputs[1].sizes(), inputs[1].strides(),
                     " stride ", join(g.stride), " padding ", join(g.padding), " dilation ", join(g.dilation),
                     g.transposed ? " transposed" : ""));
    agrees(
        [&](const Tensors& t) {
          return at::convolution(t[0], t[1], t.size() > 2 ? t[2] : Tensor(), g.stride, g.padding, g.dilation,
                                 g.transposed, g.extra, 1);
        },
        inputs);
  }
};

TEST_F(Kernels, ConvolutionsOfAnyGeometry) {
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

TEST_F(Kernels, ConvolutionsByMinimalFiltering) {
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
TEST_F(Kernels, LargeConvolutions) {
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

TEST_F(Kernels, MatrixProducts) {
  for (int round = 0; round < 100; ++round) {
    const auto length = [&] { return between(1, one_in(4) ? 900 : 40); };
    const int64_t m = length();
    const int64_t k = length();
    const int64_t n = length();
    SCOPED_TRACE(str(m, " x ", k, " x ", n));
    const Tensors pair{any_layout({m, k}), any_layout({k, n})};
    const double beta = one_in(4) ? 0.5 : 1;
    const Tensor addend = one_in(2) ? any_layout({n}) : any_layout({m, one_in(4) ? 1 : n});
    agrees([&](const Tensors& t) { return at::addmm(t[2], t[0], t[1], beta); }, {pair[0], pair[1], addend});
    agrees([](const Tensors& t) { return t[0].mm(t[1]); }, pair);
    const int64_t batch = between(1, 4);
    agrees([](const Tensors& t) { return t[0].bmm(t[1]); },
           {any_layout({batch, m % 70 + 1, k}), any_layout({batch, k, n % 70 + 1})});
  }
  EXPECT_TRUE(took(0.8, {"aten::mm", "aten::bmm"}));
  EXPECT_TRUE(took(0.3, {"aten::addmm"}));
}

TEST_F(Kernels, CopiesOfPermutedTensors) {
  switch_on();
  for (int round = 0; round < 100; ++round) {
    std::vector<int64_t> shape(static_cast<size_t>(between(3, 6)));
    for (int64_t& side : shape) side = between(1, one_in(8) ? 30 : 8);
    std::vector<int64_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::rotate(order, order.begin() + between(0, 2));
    std::swap(order.back(), order[static_cast<size_t>(between(0, 2))]);
    const Tensor x = any_layout(shape).permute(order);
    const Tensor copy = x.clone(at::MemoryFormat::Contiguous);
    EXPECT_TRUE(copy.is_contiguous() && copy.equal(x)) << x.sizes() << x.strides();
    EXPECT_EQ(x.clone().strides(), at::empty_like(x).strides());
  }
  EXPECT_TRUE(took(0.3, {"aten::clone"}));
}

TEST_F(Kernels, Activations) {
  for (int round = 0; round < 40; ++round) {
    const std::vector<int64_t> shape{between(1, 4), 2 * between(1, 9), between(1, 40), between(1, 40)};
    const Tensor x = any_layout(shape).mul_(std::pow(10.0, between(-4, 0)) * 2);
    const bool halved = one_in(3);
    SCOPED_TRACE(str(x.sizes(), x.strides(), halved ? " halved" : ""));
    const auto input = [&](const Tensors& t) { return halved ? t[0].chunk(2, 1)[1] : t[0]; };
    agrees([&](const Tensors& t) { return at::tanh(input(t)); }, {x});
    agrees([&](const Tensors& t) { return at::silu(input(t)); }, {x});
    agrees([&](const Tensors& t) { return at::gelu(input(t), round % 8 == 0 ? "tanh" : "none"); }, {x});
  }
  EXPECT_GT(replaced, 30);
  EXPECT_TRUE(took(0.4, {"aten::tanh", "aten::silu", "aten::gelu"}));
  EXPECT_TRUE(took(0.15, {"aten::silu_backward", "aten::gelu_backward"}));
}

TEST_F(Kernels, ActivationsOverTheWholeRange) {
  const Tensor sizes = at::cat({at::logspace(-30, 30, 2001), at::linspace(0, 100, 20001)});
  const Tensor x = at::cat({sizes, -sizes});
  const Tensor exact = x.to(at::kDouble);
  switch_on();
  EXPECT_TRUE(at::tanh(x).to(at::kDouble).allclose(at::tanh(exact), 5e-7, 0));
  EXPECT_TRUE(at::silu(x).to(at::kDouble).allclose(at::silu(exact), 5e-7, 1e-35));
  EXPECT_TRUE(at::gelu(x).to(at::kDouble).allclose(at::gelu(exact), 1e-6, 5e-7));
  const Tensor not_numbers = at::full({9}, NAN);
  for (const Tensor& y : {at::tanh(not_numbers), at::silu(not_numbers), at::gelu(not_numbers)})
    EXPECT_TRUE(y.isnan().all().item<bool>());
  EXPECT_EQ(at::tanh(at::full({}, -INFINITY)).item<float>(), -1);
  EXPECT_TRUE(took(0.5, {"aten::tanh", "aten::silu", "aten::gelu"}));
}

TEST_F(Kernels, Norms) {
  for (int round = 0; round < 60; ++round) {
    const int64_t groups = between(1, 6);
    const int64_t channels = groups * between(1, 8);
    const int64_t most = one_in(4) ? 70 : 9;
    Tensors inputs{any_layout({between(2, 5), channels, between(2, most), between(2, most)})};
    if (inputs[0].is_contiguous()) inputs[0].add_(between(0, 20));
    if (!one_in(4)) inputs.insert(inputs.end(), {at::randn(channels), at::randn(channels)});
    SCOPED_TRACE(str(inputs[0].sizes(), inputs[0].strides(), " in ", groups));
    const auto optional = [](const Tensors& t, size_t i) { return i < t.size() ? t[i] : Tensor(); };
    agrees([&](const Tensors& t) { return at::group_norm(t[0], groups, optional(t, 1), optional(t, 2)); },
           inputs);

    Tensors running;  // As each call left them: LibTorch's, float64's and twice ours.
    agrees(
        [&](const Tensors& t) {
          const Tensor& both = running.emplace_back(at::ones({2, channels}, t[0].dtype()));
          return at::batch_norm(t[0], optional(t, 1), optional(t, 2), both[0], both[1], true, 0.3, 1e-3,
                                false);
        },
        inputs);
    EXPECT_TRUE(running[2].to(at::kDouble).allclose(running[1], 1e-5));
  }
  EXPECT_GT(replaced, 30);
  EXPECT_TRUE(took(0.4, {"aten::native_group_norm", "aten::native_group_norm_backward",
                         "aten::native_batch_norm", "aten::native_batch_norm_backward"}));
}

TEST_F(Kernels, LayerNorm) {
  for (int round = 0; round < 40; ++round) {
    const int64_t width = between(4, one_in(4) ? 1500 : 70);
    Tensors inputs{any_layout({between(1, 5), between(1, width < 70 ? 600 : 30), width}), at::randn(width),
                   at::randn(width)};
    if (inputs[0].is_contiguous()) inputs[0].add_(between(0, 20));
    SCOPED_TRACE(str(inputs[0].sizes(), inputs[0].strides()));
    agrees([&](const Tensors& t) { return at::layer_norm(t[0], width, t[1], t[2]); }, inputs);
  }
  EXPECT_GT(replaced, 20);
  EXPECT_TRUE(took(0.5, {"aten::native_layer_norm", "aten::native_layer_norm_backward"}));
}

TEST_F(Kernels, Attention) {
  for (int round = 0; round < 40; ++round) {
    const int64_t batch = between(1, 3);
    const int64_t heads = between(1, 4);
    const int64_t width = between(2, 70);
    const int64_t queries = between(2, one_in(3) ? 300 : 40);
    const bool causal = one_in(3);
    const int64_t keys = one_in(3) ? between(2, 300) : queries;
    const auto draw = [&](int64_t length) {
      return one_in(2) ? at::randn({batch, length, 3, heads, width}).select(2, 1).transpose(1, 2)
                       : at::randn({batch, heads, length, width});
    };
    const std::optional<double> scale = one_in(3) ? std::optional(0.4) : std::nullopt;
    const Tensor mask = !causal && one_in(6) ? at::randn({queries, keys}) : Tensor();
    SCOPED_TRACE(str(queries, " by ", keys, " of ", width, causal ? " causal" : ""));
    agrees(
        [&](const Tensors& t) {
          const auto added = mask.defined() ? std::optional(mask.to(t[0].dtype())) : std::nullopt;
          return at::scaled_dot_product_attention(t[0], t[1], t[2], added, 0, causal, scale);
        },
        {draw(queries), draw(keys), draw(keys)});
  }
  EXPECT_TRUE(took(0.7, {"aten::_scaled_dot_product_flash_attention_for_cpu",
                         "aten::_scaled_dot_product_flash_attention_for_cpu_backward"}));
}

TEST_F(Kernels, SecondDerivativesPassThrough) {
  const auto penalty = [](const Tensors& t) {
    const Tensor x = t[0].detach().requires_grad_();
    const Tensor weight = t[1].requires_grad() ? t[1] : t[1].detach().requires_grad_();
    const Tensor y = at::conv2d(at::silu(at::conv2d(x, weight, {}, 1, 1)), t[2], {}, 2, 1);
    return torch::autograd::grad({y.sum()}, {x}, {}, true, /*create_graph=*/true)[0].mul(t[0]);
  };
  agrees(penalty, {at::randn({3, 16, 16, 16}), at::randn({24, 16, 3, 3}) / 12, at::randn({16, 24, 4, 4})});
  EXPECT_EQ(replaced, 1);
  EXPECT_TRUE(took(0.8, {"aten::convolution", "aten::convolution_backward"}));
}

TEST_F(Kernels, OtherTypesAndMistakesAreLeftToLibTorch) {
  const Tensor x = at::randn({2, 16, 8, 8});
  const Tensor weight = at::randn({16, 16, 3, 3});
  const auto in_bf16 = [&] { return at::conv2d(x.to(at::kBFloat16), weight.to(at::kBFloat16)); };
  const Tensor before = in_bf16();
  switch_on();
  EXPECT_TRUE(in_bf16().equal(before));
  EXPECT_EQ(at::conv2d(x.narrow(0, 0, 0), weight).size(0), 0);
  EXPECT_TRUE(at::mm(at::empty({8, 0}), at::empty({0, 8})).equal(at::zeros({8, 8})));
  EXPECT_THROW(at::conv2d(x, weight.narrow(1, 0, 8)), c10::Error);
  EXPECT_THROW(at::conv2d(x, weight, at::randn(3)), c10::Error);
  EXPECT_THROW(at::conv2d(x.narrow(2, 0, 2), weight), c10::Error);
  EXPECT_THROW(at::mm(at::randn({8, 9}), at::randn({8, 9})), c10::Error);
  EXPECT_EQ(taken("aten::convolution") + taken("aten::mm"), 0);
  at::conv2d(x, weight);
  EXPECT_EQ(taken("aten::convolution"), 1);
}

// A step is skipped because of them, so they must not vanish.
TEST_F(Kernels, NonFiniteValuesComeThrough) {
  switch_on();
  const Tensor x = at::randn({4, 16, 16, 16});
  x[1][2][3][4] = INFINITY;
  for (const int64_t kernel : {1, 3}) {
    const Tensor finite = at::conv2d(x, at::randn({16, 16, kernel, kernel})).isfinite().flatten(1).all(1);
    EXPECT_TRUE(finite.equal(at::arange(4).ne(1)));
  }
  EXPECT_EQ(taken("aten::convolution"), 2);
}

}  // namespace
}  // namespace graft::core
