// The kernels that replace ATen's operators.
#include <numeric>

#include "fixture.h"

namespace graft::core {
namespace {

using Kernels = KernelTest;

TEST_F(Kernels, MatrixProducts) {
  also_in_bf16({0, 1, 2});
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

// The threads share the depth of these, and one is summed in place.
TEST_F(Kernels, LongProducts) {
  also_in_bf16({0, 1, 2});
  for (int round = 0; round < 12; ++round) {
    const int64_t m = between(4, 70);
    const int64_t k = between(5000, 30000);
    const int64_t n = between(4, 70);
    agrees([](const Tensors& t) { return t[2].clone().addmm_(t[0].type_as(t[2]), t[1].type_as(t[2])); },
           {any_layout({m, k}), any_layout({k, n}), at::randn({m, n})});
  }
  EXPECT_TRUE(took(1, {"aten::addmm_"}));
}

TEST_F(Kernels, AProductInBf16RoundsOnlyItsWholeSum) {
  if (!kernels_take_bf16()) GTEST_SKIP() << "it needs AVX-512 BF16, without AMX";
  switch_on();
  const Tensor b = at::cat({at::ones({4096, 8}), -at::ones({4096, 8})}).to(at::kBFloat16);
  b[0].fill_(8);
  for (const int threads : {1, 2, 7}) {
    at::set_num_threads(threads);
    EXPECT_TRUE(at::ones({8, 8192}, at::kBFloat16).mm(b).eq(7).all().item<bool>()) << threads;
  }
  EXPECT_EQ(taken("aten::mm"), 3);
}

TEST_F(Kernels, Embeddings) {
  for (int round = 0; round < 20; ++round) {
    const int64_t rows = between(2, one_in(2) ? 5000 : 20);
    const Tensor tokens = at::randint(rows, {between(1, 60), between(1, 5)}, at::kLong).t();
    const int64_t padding = one_in(2) ? tokens[0][0].item<int64_t>() : -1;
    agrees([&](const Tensors& t) { return at::embedding(t[0], tokens, padding); },
           {at::randn({rows, between(1, 90)})});
  }
  use_threads(2);  // This table is long enough to be cleared past the caches.
  const Tensor tokens = at::randint(30000, {500}, at::kLong);
  agrees([&](const Tensors& t) { return at::embedding(t[0], tokens); }, {at::randn({30000, 48})});
  EXPECT_TRUE(took(1, {"aten::embedding_dense_backward"}));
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

TEST_F(Kernels, ImagesChangeTheirLayout) {
  switch_on();
  for (int round = 0; round < 60; ++round) {
    at::set_num_threads(static_cast<int>(between(1, 3)));
    const Tensor x =
        at::randn({between(1, 4), between(2, one_in(2) ? 5 : 700), between(1, 40), between(2, 40)});
    const Tensor turned = x.clone(at::MemoryFormat::ChannelsLast);
    EXPECT_TRUE(turned.is_contiguous(at::MemoryFormat::ChannelsLast) && turned.equal(x)) << x.sizes();
    const Tensor back = turned.clone(at::MemoryFormat::Contiguous);
    EXPECT_TRUE(back.is_contiguous() && back.equal(x)) << x.sizes();
  }
  EXPECT_GE(taken("aten::clone"), 120);
}

TEST_F(Kernels, Activations) {
  also_in_bf16({0}, 4);  // The gradient of tanh comes from the square of its rounded result.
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
  EXPECT_TRUE(took(0.15, {"aten::tanh_backward", "aten::silu_backward", "aten::gelu_backward"}));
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
    inputs.size() > 1 ? also_in_bf16({0}) : only_in_float32();  // Without weights, it is left to LibTorch.
    SCOPED_TRACE(str(inputs[0].sizes(), inputs[0].strides(), " in ", groups));
    const auto optional = [](const Tensors& t, size_t i) { return i < t.size() ? t[i] : Tensor(); };
    agrees([&](const Tensors& t) { return at::group_norm(t[0], groups, optional(t, 1), optional(t, 2)); },
           inputs);

    Tensors running;  // As each call left them: LibTorch's, float64's and twice ours.
    agrees(
        [&](const Tensors& t) {
          const Tensor& both = running.emplace_back(at::ones({2, channels}, wide_type(t[0])));
          return at::batch_norm(t[0], optional(t, 1), optional(t, 2), both[0], both[1], true, 0.3, 1e-3,
                                false);
        },
        inputs);
    EXPECT_TRUE(running[2].to(at::kDouble).allclose(running[1], 1e-5));
  }
  EXPECT_GT(replaced, 30);
  also_in_bf16({0});
  EXPECT_TRUE(took(0.4, {"aten::native_group_norm", "aten::native_group_norm_backward",
                         "aten::native_batch_norm", "aten::native_batch_norm_backward"}));
}

TEST_F(Kernels, LayerNorm) {
  also_in_bf16({0});
  for (int round = 0; round < 40; ++round) {
    const int64_t width = between(4, one_in(4) ? 1500 : 70);
    Tensors inputs{any_layout({between(1, 5), between(1, width < 70 ? 600 : 30), width}), at::randn(width),
                   at::randn(width)};
    if (inputs[0].is_contiguous()) inputs[0].add_(between(0, 20));
    SCOPED_TRACE(str(inputs[0].sizes(), inputs[0].strides()));
    agrees([&](const Tensors& t) { return at::layer_norm(t[0], width, t[1], t[2]); }, inputs);
  }
  EXPECT_GT(replaced, 20);
  EXPECT_TRUE(took(1, {"aten::native_layer_norm", "aten::native_layer_norm_backward"}));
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
  const auto in_fp16 = [&] { return at::conv2d(x.to(at::kHalf), weight.to(at::kHalf)); };
  const Tensor before = in_fp16();
  switch_on();
  EXPECT_TRUE(in_fp16().equal(before));
  EXPECT_EQ(at::conv2d(x.narrow(0, 0, 0), weight).size(0), 0);
  EXPECT_TRUE(at::mm(at::empty({8, 0}), at::empty({0, 8})).equal(at::zeros({8, 8})));
  EXPECT_THROW(at::conv2d(x, weight.narrow(1, 0, 8)), c10::Error);
  EXPECT_THROW(at::conv2d(x, weight, at::randn(3)), c10::Error);
  EXPECT_THROW(at::conv2d(x.narrow(2, 0, 2), weight), c10::Error);
  EXPECT_THROW(at::mm(at::randn({8, 9}), at::randn({8, 9})), c10::Error);
  EXPECT_THROW(at::mm(at::randn({8, 9}), at::randn({9, 8}, at::kBFloat16)), c10::Error);
  EXPECT_THROW(at::conv2d(x.to(at::kBFloat16), weight), c10::Error);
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
