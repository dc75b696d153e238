// Seeded property tests of plugins/cpu_kernels. To test another operator, draw its arguments and
// hand them to `agrees`.
#include "plugin/kernels.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/autograd.h>

#include <random>

#include "support/support.h"

namespace graft::core {
namespace {

using at::Tensor;
using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

class Kernels : public ::testing::Test {
 protected:
  Kernels() { at::manual_seed(1); }
  void TearDown() override { use_kernels(registry_, "none"); }

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % static_cast<uint64_t>(most - least + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  /// Normal values, at times transposed, channels-last or with gaps.
  Tensor any_layout(const std::vector<int64_t>& shape) {
    const Tensor plain = at::randn(shape);
    if (one_in(8)) return at::stack({plain, plain}, -1).select(-1, 0);
    if (one_in(8)) return at::cat({plain, plain}, -1).narrow(-1, 1, shape.back());
    if (plain.dim() == 4 && one_in(4)) return plain.contiguous(at::MemoryFormat::ChannelsLast);
    return plain.dim() > 1 && one_in(plain.dim() == 2 ? 2 : 8) ? plain.mT().contiguous().mT() : plain;
  }

  /// The result and its gradients are within 1e-5 of float64's, repeat bit for bit, and the result has
  /// the strides that LibTorch gives it.
  void agrees(const Function& function, const Tensors& inputs) {
    at::set_num_threads(one_in(3) ? static_cast<int>(between(2, 5)) : 1);
    use_kernels(registry_, "none");
    const Tensor theirs = function(inputs);
    const Tensor cotangent = any_layout(theirs.sizes().vec());
    const Tensors exact = with_gradients(function, inputs, cotangent, at::kDouble);
    use_kernels(registry_, "cpu_kernels");
    const Tensors ours = with_gradients(function, inputs, cotangent, at::kFloat);
    const Tensors again = with_gradients(function, inputs, cotangent, at::kFloat);
    for (size_t i = 0; i < ours.size(); ++i) {
      ASSERT_EQ(ours[i].sizes(), exact[i].sizes());
      // A few sums can cancel by chance, so those are held to the size of their terms.
      const double least = exact[i].numel() < 4 ? cotangent.norm().item<double>() : 0;
      EXPECT_LE(ours[i].sub(exact[i]).norm().item<double>(),
                1e-5 * std::max(exact[i].norm().item<double>(), least))
          << "result " << i;
      EXPECT_TRUE(ours[i].equal(again[i])) << "result " << i;
    }
    for (int64_t axis = 0; axis < theirs.dim(); ++axis)
      EXPECT_TRUE(theirs.size(axis) == 1 || ours[0].stride(axis) == theirs.stride(axis)) << "axis " << axis;
    replaced += ours[0].equal(theirs) ? 0 : 1;
  }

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

  void switch_on() { use_kernels(registry_, "cpu_kernels"); }

  /// How often a result had other bits than LibTorch's, which shows that a kernel ran.
  int replaced = 0;

 private:
  static Tensors with_gradients(const Function& function, Tensors inputs, const Tensor& cotangent,
                                at::ScalarType type) {
    for (Tensor& input : inputs) input = input.to(type).detach().requires_grad_();
    const Tensor result = function(inputs);
    Tensors all = torch::autograd::grad({result}, inputs, {cotangent.to(type)});
    all.insert(all.begin(), result.detach());
    return all;
  }

  Registry registry_{{build_dir() / "lib/graft/plugins"}};
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): the tests must repeat.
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
}

// These are cut into several batches, bands and blocks, or have long sums.
TEST_F(Kernels, LargeConvolutions) {
  const Geometry three{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {0, 0}};
  const Geometry four{{4, 4}, {2, 2}, {1, 1}, {1, 1}, {0, 0}};
  convolution_agrees({3, 16, 130, 150}, 16, three);
  convolution_agrees({4, 512, 4, 4}, 512, three);
  convolution_agrees({1, 272, 68, 60}, 260, three);
  convolution_agrees({3, 160, 52, 56}, 300, four);
  convolution_agrees({2, 100, 40, 40}, 3, three);
  convolution_agrees({1, 90, 9000}, 40, {{3}, {1}, {512}, {512}, {0}});
  convolution_agrees({3, 3, 48, 32}, 50, {{16, 16}, {16, 16}, {0, 0}, {1, 1}, {0, 0}});
  convolution_agrees({9, 70, 4, 4}, 1, {{4, 4}, {1, 1}, {0, 0}, {1, 1}, {0, 0}});
  convolution_agrees({9, 30, 1, 1}, 70, {{4, 4}, {1, 1}, {0, 0}, {1, 1}, {0, 0}, true});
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
}

}  // namespace
}  // namespace graft::core
