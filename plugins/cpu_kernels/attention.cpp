// Scores have a row for each key and a column for each query. So a vector holds the scores of several
// queries, and a softmax needs no sum across its lanes.
#include "attention.h"

#include <cmath>

#include "exponential.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

void for_heads(const Attention& call, const std::function<void(Index)>& body) {
  const Index work = 4 * call.q.first.rows * call.k.first.rows * std::max(call.q.first.columns, 2 * line);
  run_ranges(call.q.count(), work, [&](Range part) {
    for (Index head = part.begin; head < part.end; ++head) body(head);
  });
}

Split query_blocks(const Attention& call) { return Split::at_most({0, call.q.first.rows}, 5 * line, line); }

/// A row for each of the `keys` that these queries see: its products with the packed columns of `across`.
Matrix against(const Attention& call, const Matrix& keys, const Panels& across, Range queries,
               Scratch& scratch) {
  const Index seen = call.causal ? queries.end : keys.rows;
  const Index stride = skewed(queries.size());
  const Matrix result{scratch.reserve(seen * stride), seen, queries.size(), stride};
  compute({keys.block({0, seen}, {0, keys.columns}), across.from(0, queries.begin), panels_of(result),
           round_up(queries.size(), line)});
  return result;
}

/// Scaling the queries, and not the scores, keeps the largest score's exponent at exactly 0.
Panels scaled_across(const Matrix& queries, float scale, Scratch& scratch) {
  const Panels copy = packed(queries.transposed(), scratch);
  for (Index column = 0; column < queries.rows; column += line) {
    float* panel = copy.from(0, column).data;
    for (Index i = 0; i < queries.columns * line; i += lanes)
      store(panel + i, load(panel + i) * splat(scale));
  }
  return copy;
}

Matrix scores_of(const Attention& call, Index head, const Panels& across, Range queries, Scratch& scratch) {
  const Matrix scores = against(call, call.k[head], across, queries, scratch);
  for (Index i = 1; call.causal && i < queries.size(); ++i)
    std::fill_n(scores.row(queries.begin + i), i, -INFINITY);
  return scores;
}

/// Replaces one vector's scores by exp(score - offset), and returns their sums.
HWY_INLINE Vec exponentiate(const Matrix scores, Index column, Vec offset) {
  Vec total = splat(0);
  for (Index key = 0; key < scores.rows; ++key) {
    const Vec weight = Exponential(load(scores.row(key) + column) - offset).value();
    store(scores.row(key) + column, weight);
    total += weight;
  }
  return total;
}

/// Turns each column into its softmax. `logs` has a row for each.
HWY_FLATTEN void softmax(const Matrix scores, const Matrix logs) {
  for (Index column = 0; column < scores.columns; column += lanes) {
    Vec most = load(scores.data + column);
    for (Index key = 1; key < scores.rows; ++key) most = hn::Max(most, load(scores.row(key) + column));
    const Vec total = exponentiate(scores, column, most);
    const Vec inverse = splat(1) / total;
    for (Index key = 0; key < scores.rows; ++key)
      store(scores.row(key) + column, load(scores.row(key) + column) * inverse);

    std::array<std::array<float, lanes>, 2> each;
    store(each[0].data(), most);
    store(each[1].data(), total);
    for (Index i = 0; i < std::min(lanes, scores.columns - column); ++i)
      *logs.row(column + i) = each[0][i] + std::log(each[1][i]);
  }
}

/// Turns scores into `weights` again, and their gradient into that of the unscaled scores.
HWY_FLATTEN void softmax_backward(const Matrix weights, const Matrix logs, const Matrix of_scores,
                                  float scale) {
  for (Index column = 0; column < weights.columns; column += lanes) {
    std::array<float, lanes> offsets{};
    for (Index i = 0; i < std::min(lanes, weights.columns - column); ++i) offsets[i] = *logs.row(column + i);
    exponentiate(weights, column, load(offsets.data()));
    Vec mean = splat(0);
    for (Index key = 0; key < weights.rows; ++key)
      mean = hn::MulAdd(load(weights.row(key) + column), load(of_scores.row(key) + column), mean);
    for (Index key = 0; key < weights.rows; ++key) {
      float* entry = of_scores.row(key) + column;
      store(entry, load(weights.row(key) + column) * splat(scale) * (load(entry) - mean));
    }
  }
}

bool is_heads(const Operand& x) { return x.usable() && x.rank() == 4 && x.strides[3] == 1; }

/// Of [batch, heads, length, width], or of [batch, heads, length].
Heads heads_of(const Operand& x) {
  return {{x.data, x.shape[2], x.rank() == 4 ? x.shape[3] : 1, x.strides[2]},
          x.shape[0],
          x.shape[1],
          x.strides[0],
          x.strides[1]};
}

/// A new tensor whose first two axes after the batch lie in memory the other way round.
Operand with_heads_inside(std::span<const Index> shape) {
  Shape swapped(shape.begin(), shape.end());
  std::swap(swapped[1], swapped[2]);
  return Operand(Operand::make(swapped).tensor.transpose(1, 2));
}

/// Without its log-sums, and only if it suits. `options` are dropout_p, is_causal, attn_mask and scale.
std::optional<Attention> read_attention(Arguments tensors, Arguments options) {
  const Operand q(tensors[0]);
  const Operand k(tensors[1]);
  const Operand v(tensors[2]);
  if (!is_heads(q) || !is_heads(k) || !is_heads(v) || !v.has_shape(k.shape) ||
      !k.has_shape(std::array{q.shape[0], q.shape[1], k.shape[2], q.shape[3]}) || number(options[0]) != 0 ||
      Operand(options[2]).present())
    return std::nullopt;
  const double scale = options[3].kind == GRAFT_VALUE_NONE ? 1 / std::sqrt(q.shape[3]) : number(options[3]);
  const Attention call{
      heads_of(q), heads_of(k), heads_of(v), {}, static_cast<float>(scale), options[1].as.integer != 0};
  return call.suits() ? std::optional(call) : std::nullopt;
}

}  // namespace

bool Attention::suits() const {
  const Matrix& keys = k.first;
  return plain_products_pay() && keys.rows <= 1024 && keys.rows * keys.columns <= 64 << 10 &&
         (!causal || q.first.rows == keys.rows) &&
         q.count() >= threads_for(q.count() * q.first.rows * keys.rows * keys.columns);
}

void Attention::forward(const Heads& out) const {
  const Split blocks = query_blocks(*this);
  for_heads(*this, [&](Index head) {
    thread_local std::array<Scratch, 3> scratch;
    const Panels queries_across = scaled_across(q[head], scale, scratch[0]);
    const Panels values = packed(v[head], scratch[1]);
    for (Index block = 0; block < blocks.count(); ++block) {
      const Range queries = blocks[block];
      const Matrix weights = scores_of(*this, head, queries_across, queries, scratch[2]);
      softmax(weights, log_sums[head].block(queries, {0, 1}));
      compute({weights.transposed(), values, panels_of(out[head]).from(queries.begin, 0), out.first.columns});
    }
  });
}

void Attention::backward(const Heads& gradient, const Heads& of_q, const Heads& of_k,
                         const Heads& of_v) const {
  const Split blocks = query_blocks(*this);
  const Index width = q.first.columns;
  for_heads(*this, [&](Index head) {
    thread_local std::array<Scratch, 7> scratch;
    const Panels all_queries = packed(q[head], scratch[0]);
    const Panels keys = packed(k[head], scratch[1]);
    const Panels gradients = packed(gradient[head], scratch[2]);
    const Panels queries_across = scaled_across(q[head], scale, scratch[3]);
    const Panels gradients_across = packed(gradient[head].transposed(), scratch[4]);
    // The last block sees all the keys, so it goes first, and the others add to its sums.
    for (Index block = blocks.count(); block-- > 0;) {
      const Range queries = blocks[block];
      const Matrix weights = scores_of(*this, head, queries_across, queries, scratch[5]);
      const Matrix of_scores = against(*this, v[head], gradients_across, queries, scratch[6]);
      softmax_backward(weights, log_sums[head].block(queries, {0, 1}), of_scores, scale);
      const auto add_up = [&](const Matrix& left, const Panels& right, const Panels& sums) {
        compute(
            {left, right.from(queries.begin, 0), sums, width, block + 1 == blocks.count() ? Panels() : sums});
      };
      add_up(weights, gradients, panels_of(of_v[head]));
      add_up(of_scores, all_queries, panels_of(of_k[head]));
      compute({of_scores.transposed(), keys, panels_of(of_q[head]).from(queries.begin, 0), width});
    }
  });
}

Results attention(Arguments args) {
  std::optional<Attention> call = read_attention(args, args.subspan(3));
  if (!call) return {};
  const Operand out(empty_like(Operand(args[0]).tensor));
  if (!is_heads(out)) return {};
  const Operand log_sums = with_heads_inside(out.shape.first(3));
  call->log_sums = heads_of(log_sums);
  call->forward(heads_of(out));
  return {out.tensor, log_sums.tensor};
}

Results attention_backward(Arguments args) {
  std::optional<Attention> call = read_attention(args.subspan(1), args.subspan(6));
  Operand gradient(args[0]);
  const Operand q(args[1]);
  const Operand k(args[2]);
  const Operand log_sums(args[5]);
  if (!call || !gradient.has_shape(q.shape) || !log_sums.has_shape(q.shape.first(3))) return {};
  if (!is_heads(gradient)) gradient = gradient.in_format(graft::Format::contiguous);
  const Operand of_q = with_heads_inside(q.shape);
  const Operand of_k = with_heads_inside(k.shape);
  const Operand of_v = with_heads_inside(k.shape);
  call->log_sums = heads_of(log_sums);
  call->backward(heads_of(gradient), heads_of(of_q), heads_of(of_k), heads_of(of_v));
  return {of_q.tensor, of_k.tensor, of_v.tensor};
}

}  // namespace cpu_kernels
