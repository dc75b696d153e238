// Scaled dot-product attention, which holds only the scores of a block of queries against the keys that
// those see.
#pragma once

#include <optional>

#include "elements/dropout.h"
#include "product/product.h"

namespace cpu_kernels {

/// A matrix for each head of each sample: its tokens, with their numbers side by side.
struct Heads {
  AnyMatrix first;
  Index samples;
  Index heads;
  Index sample_stride;
  Index head_stride;

  Index count() const { return samples * heads; }
  AnyMatrix at(Index sample, Index head) const {
    AnyMatrix matrix = first;
    matrix.data += (sample * sample_stride) + (head * head_stride);
    return matrix;
  }
  AnyMatrix operator[](Index index) const { return at(index / heads, index % heads); }
};

inline bool is_heads(const Operand& x) { return x.usable() && x.rank() == 4 && x.strides[3] == 1; }
/// Itself, or else a copy that `is_heads`.
Operand as_heads(const Operand& x);
/// Of [batch, heads, length, width], or of [batch, heads, length].
Heads heads_of(const Operand& x);
/// A new tensor whose first two axes after the batch lie in memory the other way round.
Operand with_heads_inside(std::span<const Index> shape, DType type);

/// For each sample, head, query and key: a float to add to the score, or a byte that is 0 to hide the key.
struct AttentionMask {
  const void* memory = nullptr;
  bool is_boolean = false;
  std::array<Index, 4> strides{};
};

struct Attention {
  Heads q;
  Heads k;  ///< It may have fewer heads, each of which serves a group of neighbouring ones of q.
  Heads v;
  Heads log_sums;  ///< The logarithm of each query's softmax denominator, which `forward` writes.
  float scale;
  bool causal;
  bool is_mixed;
  AttentionMask mask;
  Dropout dropout;

  /// The products of narrow heads are too short to pay for pairing their numbers.
  bool rounds() const { return is_mixed && q.first.columns >= 2 * line; }
  /// Rows of keys and values would leave vectors half empty, so those run along the queries.
  bool has_narrow_heads() const { return 2 * std::max(k.first.columns, v.first.columns) <= lanes; }

  void forward(const Heads& out) const;
  /// `of_mask` may be absent. It has a row for each key and a column for each query, in every head of q.
  void backward(const Heads& gradient, const Heads& of_q, const Heads& of_k, const Heads& of_v,
                const std::optional<Heads>& of_mask = {}) const;
};

}  // namespace cpu_kernels
