// Scaled dot-product attention without a mask, for sequences so short that the scores of a block of
// queries against all the keys fit the cache.
#include <cmath>

#include "exponential.h"
#include "operators.h"
#include "product.h"

namespace cpu_kernels {
namespace {

/// One head of [batch, heads, length, width].
Matrix head_of(const Operand& operand, Index index) {
  const Index heads = operand.shape[1];
  return {operand.data + (index / heads * operand.strides[0]) + (index % heads * operand.strides[1]),
          operand.shape[2], operand.rank() == 4 ? operand.shape[3] : 1, operand.strides[2]};
}

Panels panels_of(const Matrix& matrix) { return {matrix.data, matrix.row_stride}; }

/// A new tensor whose first two axes after the batch lie in memory the other way round.
Operand with_heads_inside(std::span<const Index> shape) {
  Shape swapped(shape.begin(), shape.end());
  std::swap(swapped[1], swapped[2]);
  return Operand(Operand::make(swapped).tensor.transpose(1, 2));
}

class Attention {
 public:
  /// `options` are dropout_p, is_causal, attn_mask and scale.
  Attention(Arguments operands, Arguments options)
      : q(operands[0]), k(operands[1]), v(operands[2]), causal_(options[1].as.integer != 0) {
    suits = plain_products_pay() && is_heads(q) && is_heads(k) && is_heads(v) && v.has_shape(k.shape) &&
            k.has_shape(std::array{q.shape[0], q.shape[1], k.shape[2], q.shape[3]}) && k.shape[2] <= 1024 &&
            k.shape[2] * k.shape[3] <= 64 << 10 && (!causal_ || q.shape[2] == k.shape[2]) &&
            number(options[0]) == 0 && !Operand(options[2]).present();
    if (!suits) return;
    scale = static_cast<float>(options[3].kind == GRAFT_VALUE_NONE ? 1 / std::sqrt(q.shape[3])
                                                                   : number(options[3]));
    suits = q.shape[0] * q.shape[1] >= threads_for(q.count() * k.shape[2]);
  }

  static bool is_heads(const Operand& x) { return x.usable() && x.rank() == 4 && x.strides[3] == 1; }

  void for_heads(const std::function<void(Index)>& body) const {
    run_ranges(q.shape[0] * q.shape[1], 4 * q.shape[2] * k.shape[2] * q.shape[3], [&](Range part) {
      for (Index head = part.begin; head < part.end; ++head) body(head);
    });
  }

  Split query_blocks() const {
    return Split::at_most({0, q.shape[2]}, std::min<Index>((24 << 10) / k.shape[2], 120), 6);
  }
  /// The keys that a query sees.
  Index seen_by(Index query) const { return causal_ ? query + 1 : k.shape[2]; }

  /// Scaling these, and not the scores, keeps the largest score's exponent at exactly 0.
  Panels scaled_keys(Index head, Scratch& scratch) const {
    const Panels keys = packed(head_of(k, head).transposed(), scratch);
    for (Index column = 0; column < k.shape[2]; column += line) {
      float* panel = keys.from(0, column).data;
      for (Index i = 0; i < k.shape[3] * line; i += lanes) store(panel + i, load(panel + i) * splat(scale));
    }
    return keys;
  }

  /// These rows of `left` times the packed keys that the last of them sees.
  Matrix against_keys(const Matrix& left, Range rows, const Panels& keys, Scratch& scratch) const {
    const Index columns = seen_by(rows.end - 1);
    const Matrix result{scratch.reserve(rows.size() * skewed(columns)), rows.size(), columns,
                        skewed(columns)};
    compute({left.block(rows, {0, left.columns}), keys, panels_of(result), round_up(columns, line)});
    return result;
  }

  Operand q;
  Operand k;
  Operand v;
  float scale = 0;
  bool suits;

 private:
  bool causal_;
};

/// Replaces the first `seen` scores of a row by exp(score - offset), and the others by 0.
HWY_FLATTEN void exponentiate(float* scores, Index seen, Index length, float offset) {
  std::fill(scores + seen, scores + round_up(length, lanes), -INFINITY);
  for (Index i = 0; i < length; i += lanes)
    store(scores + i, Exponential(load(scores + i) - splat(offset)).value());
}

float largest(const float* values, Index length) {
  if (length < lanes) return *std::max_element(values, values + length);
  Vec most = load(values + length - lanes);
  for (Index i = 0; i + lanes <= length; i += lanes) most = hn::Max(most, load(values + i));
  return hn::ReduceMax(Floats(), most);
}

}  // namespace

Results attention(Arguments args) {
  const Attention call(args, args.subspan(3));
  if (!call.suits) return {};
  const Operand out(empty_like(call.q.tensor));
  if (!Attention::is_heads(out)) return {};
  const Operand log_sums = with_heads_inside(call.q.shape.first(3));
  call.for_heads([&](Index head) {
    thread_local std::array<Scratch, 3> scratch;
    const Panels keys = call.scaled_keys(head, scratch[0]);
    const Panels values = packed(head_of(call.v, head), scratch[1]);
    const Matrix logs = head_of(log_sums, head);
    const Split blocks = call.query_blocks();
    for (Index block = 0; block < blocks.count(); ++block) {
      const Range rows = blocks[block];
      const Matrix weights = call.against_keys(head_of(call.q, head), rows, keys, scratch[2]);
      for (Index i = rows.begin; i < rows.end; ++i)
        *logs.row(i) = largest(weights.row(i - rows.begin), call.seen_by(i));
      for (Index i = rows.begin; i < rows.end; ++i)
        exponentiate(weights.row(i - rows.begin), call.seen_by(i), weights.columns, *logs.row(i));
      const Matrix mixed = head_of(out, head);
      compute({weights, values, panels_of(mixed).from(rows.begin, 0), mixed.columns});
      for (Index i = rows.begin; i < rows.end; ++i) {
        const auto total =
            static_cast<float>(sum(weights.row(i - rows.begin), round_up(weights.columns, lanes)));
        *logs.row(i) += std::log(total);
        float* row = mixed.row(i);
        for_vectors(mixed.columns,
                    [&](Index j, Index n) { store(row + j, load(row + j, n) * splat(1 / total), n); });
      }
    }
  });
  return {out.tensor, log_sums.tensor};
}

Results attention_backward(Arguments args) {
  const Attention call(args.subspan(1), args.subspan(6));
  Operand gradient(args[0]);
  const Operand log_sums(args[5]);
  if (!call.suits || !gradient.has_shape(call.q.shape) || !log_sums.has_shape(call.q.shape.first(3)))
    return {};
  if (!Attention::is_heads(gradient)) gradient = gradient.in_format(graft::Format::contiguous);
  const Operand of_q = with_heads_inside(call.q.shape);
  const Operand of_k = with_heads_inside(call.k.shape);
  const Operand of_v = with_heads_inside(call.v.shape);
  call.for_heads([&](Index head) {
    thread_local std::array<Scratch, 7> scratch;
    const Matrix q = head_of(call.q, head);
    const Matrix g = head_of(gradient, head);
    const Panels keys_across = call.scaled_keys(head, scratch[0]);
    const Panels values_across = packed(head_of(call.v, head).transposed(), scratch[1]);
    const Panels keys = packed(head_of(call.k, head), scratch[2]);
    const Panels queries = packed(q, scratch[3]);
    const Panels gradients = packed(g, scratch[4]);
    const Split blocks = call.query_blocks();
    // The last block sees all the keys, so it goes first, and the others add to its sums.
    for (Index block = blocks.count(); block-- > 0;) {
      const Range rows = blocks[block];
      const Matrix weights = call.against_keys(q, rows, keys_across, scratch[5]);
      const Matrix of_scores = call.against_keys(g, rows, values_across, scratch[6]);
      const Index length = round_up(weights.columns, lanes);
      for (Index i = 0; i < rows.size(); ++i) {
        exponentiate(weights.row(i), call.seen_by(rows.begin + i), weights.columns,
                     *head_of(log_sums, head).row(rows.begin + i));
      }
      for (Index i = 0; i < rows.size(); ++i) {
        const float* p = weights.row(i);
        float* d = of_scores.row(i);
        const Vec mean = splat(
            static_cast<float>(sum_over(length, [&](Index j, Index) { return load(p + j) * load(d + j); })));
        for (Index j = 0; j < length; j += lanes)
          store(d + j, load(p + j) * splat(call.scale) * (load(d + j) - mean));
      }
      const auto add_up = [&](const Matrix& left, const Panels& right, const Operand& result) {
        const Panels sums = panels_of(head_of(result, head));
        compute({left.transposed(), right.from(rows.begin, 0), sums, q.columns,
                 block + 1 == blocks.count() ? Panels() : sums});
      };
      add_up(weights, gradients, of_v);
      add_up(of_scores, queries, of_k);
      compute({of_scores, keys, panels_of(head_of(of_q, head)).from(rows.begin, 0), q.columns});
    }
  });
  return {of_q.tensor, of_k.tensor, of_v.tensor};
}

}  // namespace cpu_kernels
