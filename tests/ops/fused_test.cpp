// The kernels of graft's fused operators: the Transformer block, and the optimizer's step.
#include "ops/fused.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/function.h>

#include "fixture.h"

namespace graft::core {
namespace {

/// Called as a plugin would call it, so this also holds its arguments to their released order.
Tensor transformer_block(const Tensors& inputs, int64_t heads, bool causal = false,
                         const Tensor& gates = {}) {
  return call_fused("transformer_block",
                    {inputs[0], at::TensorList(inputs).slice(1), heads, 1e-5, causal, gates, 0.0});
}

Tensors copies(Tensors tensors, at::ScalarType type) {
  for (Tensor& tensor : tensors) tensor = tensor.to(type, /*non_blocking=*/false, /*copy=*/true);
  return tensors;
}

class FusedKernels : public KernelTest {
 protected:
  /// x and the weights of a Transformer block, at sizes that keep every layer's values near 1.
  Tensors block_inputs(int64_t batch, int64_t tokens, int64_t width, int64_t hidden) {
    Tensors inputs{any_layout({batch, tokens, width})};
    const std::vector<std::vector<int64_t>> shapes{{width}, {3 * width, width}, {width, width},
                                                   {width}, {hidden, width},    {width, hidden}};
    for (const std::vector<int64_t>& shape : shapes) {
      inputs.insert(inputs.end(), {at::randn(shape) / (shape.size() == 2 ? std::sqrt(shape[1]) : 1),
                                   at::randn(shape[0]) / 2});
    }
    return inputs;
  }
};

TEST_F(FusedKernels, TransformerBlocks) {
  also_in_bf16({}, 12);
  for (int round = 0; round < 40; ++round) {
    const int64_t batch = between(1, 5);
    const int64_t heads = between(1, 4);
    const int64_t width = heads * between(4, one_in(4) ? 110 : 20);
    const Tensors inputs =
        block_inputs(batch, between(1, one_in(3) ? 200 : 20), width, between(1, 4 * width));
    const bool causal = one_in(3);
    const Tensor gates = one_in(3) ? any_layout({batch, 2}) : Tensor();
    SCOPED_TRACE(str(inputs[0].sizes(), inputs[0].strides(), " in ", heads, causal ? " causal" : ""));
    agrees(
        [&](const Tensors& t) {
          return transformer_block(t, heads, causal, gates.defined() ? gates.to(t[0].dtype()) : gates);
        },
        inputs);
  }
  EXPECT_TRUE(took(1, {"graft::_transformer_block_forward", "graft::_transformer_block_backward"}));
}

TEST_F(FusedKernels, ATransformerBlockIsOneNodeThatKeepsAutogradsRules) {
  const Tensors inputs = block_inputs(2, 9, 16, 24);
  const Tensor& x = inputs[0].requires_grad_();
  const auto gradient = [](const Tensor& y, const Tensor& of, bool create_graph = false) {
    return torch::autograd::grad({y.square().sum()}, {of}, {}, true, create_graph)[0];
  };
  const Tensor theirs = gradient(transformer_block(inputs, 2), x);
  switch_on();
  const Tensor y = transformer_block(inputs, 2);
  EXPECT_THAT(y.grad_fn()->name(), ::testing::HasSubstr("FusedChain"));
  const Tensor ours = gradient(y, x);  // All weights are frozen.
  EXPECT_LE(ours.sub(theirs).norm().item<double>(), 1e-5 * theirs.norm().item<double>());
  EXPECT_TRUE(gradient(y, x).equal(ours)) << "a retained graph must serve twice";
  EXPECT_THROW(gradient(gradient(y, x, true), x), std::exception)
      << "a second derivative must not be silently zero";
  inputs[3].add_(1);
  EXPECT_THROW(gradient(y, x), c10::Error) << "a weight has changed since the forward pass";
  EXPECT_TRUE(took(1, {"graft::_transformer_block_forward", "graft::_transformer_block_backward"}));
}

TEST_F(FusedKernels, ACausalBlockIgnoresLaterTokens) {
  for (const bool kernels : {false, true}) {
    if (kernels) switch_on();
    Tensors inputs = block_inputs(2, 100, 16, 24);
    const Tensor before = transformer_block(inputs, 2, true);
    inputs[0].select(1, 90).neg_();
    const Tensor same = transformer_block(inputs, 2, true).eq(before).all(2).all(0);
    EXPECT_TRUE(same.equal(at::arange(100).lt(90))) << kernels;
  }
  EXPECT_EQ(taken("graft::_transformer_block_forward"), 2);
}

TEST_F(FusedKernels, AdamWithClippingAndAnAverage) {
  switch_on();
  for (int round = 0; round < 20; ++round) {
    at::set_num_threads(static_cast<int>(between(1, 3)));
    std::array<Tensors, 6> start;  // The lists of adam_step.
    for (int64_t left = between(1, 6); left > 0; --left) {
      const std::vector<int64_t> shape{between(1, 9), between(4, one_in(4) ? 30000 : 50)};
      for (const size_t role : {0, 1, 2, 4}) start.at(role).push_back(at::randn(shape));
      start[3].push_back(at::rand(shape));
      start[5].push_back(at::full({}, static_cast<float>(between(0, 50))));
    }
    if (one_in(3)) start[4].clear();
    const bool decoupled = one_in(2);
    const double share = static_cast<double>(between(1, 4)) / 4;
    const auto after_step = [&](at::ScalarType type) {
      const std::array t{copies(start[0], type), copies(start[1], type), copies(start[2], type),
                         copies(start[3], type), copies(start[4], type), copies(start[5], at::kFloat)};
      Tensors results{total_norm(t[1])};
      adam_step(t[0], t[1], t[2], t[3], t[4], t[5], 0.5, 0.8, 0.9, 1e-3, 0.1, decoupled, 0.7, share);
      for (const size_t role : {0, 2, 3, 4, 5})
        results.insert(results.end(), t.at(role).begin(), t.at(role).end());
      replaced += t[1][0].equal(start[1][0].to(type)) ? 1 : 0;  // ATen's scales the gradients in place.
      return results;
    };
    const Tensors exact = after_step(at::kDouble);
    const Tensors ours = after_step(at::kFloat);
    const Tensors again = after_step(at::kFloat);
    for (size_t i = 0; i < exact.size(); ++i) {
      EXPECT_LE(ours[i].sub(exact[i]).norm().item<double>(), 1e-6 * exact[i].norm().item<double>()) << i;
      EXPECT_TRUE(ours[i].equal(again[i])) << i;
    }
  }
  EXPECT_EQ(replaced, 40);
  EXPECT_TRUE(total_norm({at::ones(3), at::full(5, 1e20)}).isinf().item<bool>());
  EXPECT_TRUE(total_norm({at::ones(3), at::full(5, NAN)}).isnan().item<bool>());
  // Twice in each round; float64 is declined.
  EXPECT_EQ(taken("graft::_adam_step"), 40);
  EXPECT_EQ(taken("graft::_total_norm"), 42);
}

}  // namespace
}  // namespace graft::core
