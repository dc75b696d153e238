// LibTorch's attention operators and graft::attention: reading their arguments.
#include <cmath>
#include <cstring>

#include "layer/attention.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

/// None if it does not broadcast to the scores.
std::optional<AttentionMask> read_mask(const Operand& mask, const std::array<Index, 4>& scores) {
  if (!mask.present()) return AttentionMask();
  if ((!mask.is_float32() && mask.dtype != DType::boolean) || mask.rank() > 4) return std::nullopt;
  AttentionMask result{mask.memory, !mask.is_float32()};
  for (Index axis = 0; axis < mask.rank(); ++axis) {
    const Index place = axis + 4 - mask.rank();
    if (mask.shape[axis] != 1 && mask.shape[axis] != scores.at(place)) return std::nullopt;
    result.strides.at(place) = mask.shape[axis] == 1 ? 0 : mask.strides[axis];
  }
  return result;
}

class AttentionCall {
 public:
  /// `tensors` are the queries, keys and values.
  AttentionCall(Arguments tensors, const graft_value& its_mask, const graft_value& causal,
                const graft_value& its_scale, bool is_mixed)
      : q_(tensors[0]), k_(tensors[1]), v_(tensors[2]) {
    const auto takes = [=](const Operand& x) { return products_pay_for(x, is_mixed) && is_heads(x); };
    if (!takes(q_) || !takes(k_) || !takes(v_) || k_.shape[0] != q_.shape[0] ||
        q_.shape[1] % k_.shape[1] != 0 || k_.shape[3] != q_.shape[3] ||
        !std::ranges::equal(k_.shape.first(3), v_.shape.first(3)))
      return;
    const auto mask = read_mask(Operand(its_mask), {q_.shape[0], q_.shape[1], q_.shape[2], k_.shape[2]});
    if (!mask) return;
    const double scale = its_scale.kind == GRAFT_VALUE_NONE ? 1 / std::sqrt(q_.shape[3]) : number(its_scale);
    attention = {heads_of(q_),           heads_of(k_), heads_of(v_), {}, static_cast<float>(scale),
                 causal.as.integer != 0, is_mixed,     *mask};
    suits = true;
  }

  std::array<Index, 4> result_shape() const { return {q_.shape[0], q_.shape[1], q_.shape[2], v_.shape[3]}; }

  /// `of_mask` is absent, or [samples, heads, keys, queries].
  Results backward(const Operand& given, const Operand& of_mask = {}) const {
    const Operand gradient = as_heads(given);
    const std::array of{with_heads_inside(q_.shape, q_.dtype), with_heads_inside(k_.shape, k_.dtype),
                        with_heads_inside(v_.shape, v_.dtype)};
    attention.backward(heads_of(gradient), heads_of(of[0]), heads_of(of[1]), heads_of(of[2]),
                       of_mask.present() ? std::optional(heads_of(of_mask)) : std::nullopt);
    return {of[0].tensor, of[1].tensor, of[2].tensor};
  }

  bool suits = false;
  Attention attention{};

 private:
  Operand q_;
  Operand k_;
  Operand v_;
};

/// ATen's operators want one type for all these tensors.
bool are_narrow(Arguments tensors) {
  return std::ranges::all_of(tensors, [](const graft_value& each) { return Operand(each).is_narrow(); });
}

/// graft::attention keeps dropout's seed, and then the log-sums.
constexpr Index seed_floats = sizeof(uint64_t) / sizeof(float);

void use_kept(Attention& attention, const Operand& kept, double dropout) {
  const Heads& q = attention.q;
  attention.log_sums = {{kept.data + seed_floats, q.first.rows, 1, 1},
                        q.samples,
                        q.heads,
                        q.heads * q.first.rows,
                        q.first.rows};
  uint64_t seed = 0;
  std::memcpy(&seed, kept.data, sizeof seed);
  if (dropout != 0) attention.dropout = Dropout(dropout, seed);
}

}  // namespace

Results flash_attention(Arguments args) {
  AttentionCall call(args, args[5], args[4], args[6], are_narrow(args.first(3)));
  if (!call.suits || number(args[3]) != 0) return {};
  const Operand out = Operand::like(Operand(args[0]));
  if (!is_heads(out) || !out.has_shape(call.result_shape())) return {};
  const Operand log_sums = with_heads_inside(out.shape.first(3), DType::f32);
  call.attention.log_sums = heads_of(log_sums);
  call.attention.forward(heads_of(out));
  return {out.tensor, log_sums.tensor};
}

Results flash_attention_backward(Arguments args) {
  AttentionCall call(args.subspan(1), args[8], args[7], args[9], are_narrow(args.first(4)));
  const Operand gradient(args[0]);
  const Operand log_sums(args[5]);
  if (!call.suits || number(args[6]) != 0 || !gradient.has_shape(call.result_shape()) ||
      gradient.dtype != Operand(args[1]).dtype || !log_sums.is_float32() ||
      !log_sums.has_shape(gradient.shape.first(3)))
    return {};
  call.attention.log_sums = heads_of(log_sums);
  return call.backward(gradient);
}

Results attention_forward(Arguments args) {
  AttentionCall call(args, args[3], args[5], args[6], is_mixed(args));
  const double dropout = number(args[4]);
  if (!call.suits || !std::isnormal(call.attention.scale) || (dropout != 0 && !Dropout::takes(dropout)))
    return {};
  const Operand out = with_heads_inside(call.result_shape(), product_type(call.attention.is_mixed));
  const Operand kept = Operand::make({seed_floats + (out.count() / out.shape[3])});
  const uint64_t seed = dropout == 0 ? 0 : Dropout::draw_seed();
  std::memcpy(kept.data, &seed, sizeof seed);
  use_kept(call.attention, kept, dropout);
  call.attention.forward(heads_of(out));
  return {out.tensor, kept.tensor};
}

Results attention_backward(Arguments args) {
  AttentionCall call(args, args[3], args[5], args[6], is_mixed(args));
  const Backward back(args);
  use_kept(call.attention, back.kept, number(args[4]));
  const Heads& q = call.attention.q;
  const Operand of_mask = back.wants(3)
                              ? Operand::make({q.samples, q.heads, call.attention.k.first.rows, q.first.rows})
                              : Operand();
  Results results = call.backward(back.gradient, of_mask);
  // Autograd sums it over the axes along which the mask is repeated.
  results.push_back(of_mask.present() ? of_mask.tensor.transpose(2, 3) : Tensor());
  return results;
}

}  // namespace cpu_kernels
