// The kernels for attention, and what surrounds it.
#include "fixture.h"
#include "ops/kernels.h"

namespace graft::core {
namespace {

class AttentionKernels : public KernelTest {
 protected:
  Tensor heads(int64_t batch, int64_t count, int64_t length, int64_t width) {
    return one_in(2) ? at::randn({batch, length, 3, count, width}).select(2, 1).transpose(1, 2)
                     : at::randn({batch, count, length, width});
  }

  /// A bias, padding, a band or scattered keys, which may hide all from some queries.
  Tensor any_mask(int64_t batch, int64_t count, int64_t queries, int64_t keys) {
    switch (between(0, 4)) {
      case 0:
        return any_layout({one_in(2) ? batch : 1, count, queries, keys});
      case 1:
        return at::arange(keys).lt(at::randint(keys + 1, {batch, 1, 1, 1}));
      case 2:
        return at::ones({queries, keys}, at::kBool).tril(between(0, 9)).triu(-between(0, 50));
      case 3:
        return at::rand({batch, 1, keys, queries}).lt(0.3).mT();
      default:
        return at::full({queries, keys}, -INFINITY).triu(1);
    }
  }
};

TEST_F(AttentionKernels, WithMasksGroupsAndAnyLength) {
  also_in_bf16({0, 1, 2}, 4);
  for (int round = 0; round < 120; ++round) {
    const int64_t batch = between(1, 3);
    const int64_t shared = between(1, 3);
    const int64_t count = shared * between(1, 3);
    const int64_t width = between(2, one_in(4) ? 8 : 70);
    const int64_t queries = between(2, one_in(3) ? 300 : 40);
    const bool causal = one_in(4);
    const int64_t keys = one_in(3) ? between(2, one_in(5) ? 2500 : 300) : queries;
    const std::optional<double> scale = one_in(3) ? std::optional(0.4) : std::nullopt;
    const Tensor mask = causal ? Tensor() : perhaps(any_mask(batch, count, queries, keys));
    const auto mask_for = [&](const Tensor& q) {
      return mask.defined() && mask.is_floating_point() ? mask.to(at::kBFloat16).to(wide_type(q)) : mask;
    };
    SCOPED_TRACE(str("round ", round, ": ", queries, " by ", keys, " of ", width, causal ? " causal" : ""));
    Tensors inputs{heads(batch, count, queries, width), heads(batch, shared, keys, width),
                   heads(batch, shared, keys, width)};
    if (round % 2 == 0) {
      agrees(
          [&](const Tensors& t) {
            const auto given = mask.defined() ? std::optional(mask_for(t[0])) : std::nullopt;
            return at::scaled_dot_product_attention(t[0], t[1], t[2], given, 0, causal, scale,
                                                    /*enable_gqa=*/true);
          },
          inputs);
      continue;
    }
    if (one_in(4)) inputs[2] = heads(batch, shared, keys, between(2, 70));
    agrees(
        [&](const Tensors& t) {
          return call_fused("attention", {t[0], t[1], t[2], mask_for(t[0]), 0.0, causal, scale});
        },
        inputs, Strides::free);
  }
  EXPECT_TRUE(took(0.3, {"aten::_scaled_dot_product_flash_attention_for_cpu",
                         "aten::_scaled_dot_product_flash_attention_for_cpu_backward"}));
  EXPECT_TRUE(took(0.6, {"graft::_attention_forward", "graft::_attention_backward"}));
  EXPECT_GE(cases_of("attention"), 60);
  EXPECT_GE(cases_of("narrow_attention"), 10);
}

// As a relative position's bias does. Some keys are hidden as well.
TEST_F(AttentionKernels, AMaskMayLearn) {
  also_in_bf16({0, 1, 2}, 4);
  for (int round = 0; round < 40; ++round) {
    const int64_t batch = between(1, 3);
    const int64_t shared = between(1, 3);
    const int64_t count = shared * between(1, 2);
    const int64_t width = between(2, 70);
    const int64_t queries = between(2, one_in(3) ? 200 : 40);
    const int64_t keys = one_in(2) ? between(4, 200) : std::max<int64_t>(queries, 4);
    std::vector<int64_t> shape{one_in(2) ? batch : 1, one_in(3) ? 1 : count, one_in(4) ? 1 : queries, keys};
    if (shape[0] == 1 && one_in(2)) shape.erase(shape.begin());
    const Tensor bias = any_layout(shape);
    if (one_in(2)) bias.slice(-1, 0, keys / 4).fill_(-INFINITY);
    if (one_in(2)) bias.slice(-1, keys - (keys / 4)).fill_(-INFINITY);
    SCOPED_TRACE(str("round ", round, ": ", queries, " by ", keys, " of ", width, " under ", join(shape)));
    agrees(
        [](const Tensors& t) { return call_fused("attention", {t[0], t[1], t[2], t[3], 0.0, false, 0.3}); },
        {heads(batch, count, queries, width), heads(batch, shared, keys, width),
         heads(batch, shared, keys, width), bias},
        Strides::free);
  }
  EXPECT_TRUE(took(1, {"graft::_attention_forward", "graft::_attention_backward"}));
}

// With the kernels or without, on any processor.
TEST_F(AttentionKernels, AutocastDoesNotRoundAMask) {
  const Tensor x = heads(2, 2, 20, 8).to(at::kBFloat16).to(at::kFloat);
  const Tensor bias = at::randn({20, 20}).add(3000);
  const Tensor exact = x.matmul(x.mT()).mul(0.25).add(bias).softmax(-1).matmul(x);
  for (const bool with_kernels : {false, true}) {
    if (with_kernels) switch_on();
    for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) {
      const PrecisionScope autocast({.type = type});
      const Tensor y = call_fused("attention", {x, x, x, bias, 0.0, false, 0.25});
      EXPECT_EQ(y.scalar_type(), type);
      EXPECT_LT(y.sub(exact).norm().item<double>(), exact.norm().item<double>() / 128);
    }
  }
}

TEST_F(AttentionKernels, HaveASecondDerivative) {
  const Tensor seen = at::ones({9, 12}, at::kBool).tril(2);
  agrees(
      [&](Tensors t) {
        for (Tensor& input : t) input = input.requires_grad() ? input : input.detach().requires_grad_();
        const auto written_out = [&] {
          const Tensor scores = t[0].matmul(t[1].repeat_interleave(2, 1).mT()).mul(0.4);
          return scores.masked_fill(~seen, -INFINITY).softmax(-1).matmul(t[2].repeat_interleave(2, 1));
        };
        const Tensor y = is_replaced("graft::_attention_forward")
                             ? call_fused("attention", {t[0], t[1], t[2], seen, 0.0, false, 0.4})
                             : written_out();
        return torch::autograd::grad({y.square().sum()}, {t[0]}, {}, true, /*create_graph=*/true)[0];
      },
      {heads(2, 4, 9, 8), heads(2, 2, 12, 8), heads(2, 2, 12, 8)}, Strides::free);
  EXPECT_TRUE(took(1, {"graft::_attention_forward"}));
}

// A query from which the lowest float hides every key takes the mean of the values.
TEST_F(AttentionKernels, AFiniteMaskMayHideEveryKey) {
  switch_on();
  const Tensor v = heads(1, 2, 20, 8).detach().requires_grad_();
  const Tensor mask = at::full({20, 20}, std::numeric_limits<float>::lowest());
  const Tensor y =
      call_fused("attention", {heads(1, 2, 20, 8), heads(1, 2, 20, 8), v, mask, 0.0, false, 1.0});
  EXPECT_TRUE(y.allclose(v.mean(2, /*keepdim=*/true), 1e-5, 1e-6));
  EXPECT_TRUE(torch::autograd::grad({y.sum()}, {v})[0].allclose(at::ones_like(v)));
  EXPECT_TRUE(took(1, {"graft::_attention_backward"}));
}

// With the identity for values, the result is the weights themselves, which shows what was dropped.
TEST_F(AttentionKernels, DropoutIsTheSameInBothPasses) {
  also_in_bf16({0, 1, 2}, 4);
  switch_on();
  for (int round = 0; round < 8; ++round) {
    const int64_t length = between(40, 150);
    const double share = 0.1 * static_cast<double>(between(1, 6));
    const auto attend = [&](const Tensors& t, uint64_t seed) {
      at::manual_seed(seed);
      return call_fused("attention", {t[0], t[1], t[2], Tensor(), share, false, 0.25});
    };
    const Tensors inputs{heads(2, 4, length, 16), heads(2, 2, length, 16), heads(2, 2, length, 16)};
    const Tensors showing{inputs[0], inputs[1], at::eye(length).expand({2, 2, length, length})};
    switch_on();
    const Tensor kept = attend(showing, 7).ne(0);
    EXPECT_NEAR(kept.to(at::kDouble).mean().item<double>(), 1 - share, 0.02);
    const double by_chance = (share * share) + ((1 - share) * (1 - share));
    for (const Tensor& other :
         {attend(showing, 8).ne(0), kept.roll(1, 0), kept.roll(1, 1), kept.roll(1, 2), kept.roll(1, 3)})
      EXPECT_NEAR(kept.eq(other).to(at::kDouble).mean().item<double>(), by_chance, 0.025);
    agrees(
        [&](const Tensors& t) {
          if (t[0].dtype() != at::kDouble) return attend(t, 7);
          const Tensor weights = t[0].matmul(t[1].repeat_interleave(2, 1).mT()).mul(0.25).softmax(-1);
          return weights.mul(kept).div(1 - share).matmul(t[2].repeat_interleave(2, 1));
        },
        inputs, Strides::free);
  }
  EXPECT_TRUE(took(1, {"graft::_attention_forward", "graft::_attention_backward"}));
}

TEST_F(AttentionKernels, RotaryEmbeddings) {
  also_in_bf16({0});
  for (int round = 0; round < 30; ++round) {
    const Tensor x = heads(between(1, 3), between(1, 5), between(1, 200), 2 * between(1, 40));
    const Tensor tables = at::randn({2, one_in(2) ? 1 : x.size(0), 1, x.size(2), x.size(3)});
    agrees(
        [&](const Tensors& t) {
          return call_fused("rotary", {t[0], tables[0].to(wide_type(t[0])), tables[1].to(wide_type(t[0]))});
        },
        {x}, Strides::free);
  }
  EXPECT_TRUE(took(1, {"graft::_rotary_forward", "graft::_rotary_backward"}));
}

}  // namespace
}  // namespace graft::core
