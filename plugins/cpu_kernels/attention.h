// Scaled dot-product attention with no mask but the causal one, for sequences so short that the scores of
// a block of queries against all the keys fit the cache.
#pragma once

#include "product.h"

namespace cpu_kernels {

/// A matrix for each head of each sample: its tokens, with their numbers side by side.
struct Heads {
  Matrix first;
  Index samples;
  Index heads;
  Index sample_stride;
  Index head_stride;

  Index count() const { return samples * heads; }
  Matrix operator[](Index index) const {
    Matrix head = first;
    head.data += (index / heads * sample_stride) + (index % heads * head_stride);
    return head;
  }
};

struct Attention {
  Heads q;
  Heads k;
  Heads v;
  Heads log_sums;  ///< The logarithm of each query's softmax denominator, which `forward` writes.
  float scale;
  bool causal;

  /// Whether the keys are few enough, and the heads go round the threads.
  bool suits() const;
  void forward(const Heads& out) const;
  void backward(const Heads& gradient, const Heads& of_q, const Heads& of_k, const Heads& of_v) const;
};

}  // namespace cpu_kernels
