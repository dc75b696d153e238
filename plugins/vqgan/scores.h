// Work on the scores of P vectors against K codes. The P × K matrix is never held whole, neither
// forward nor for backward: it is computed a few rows at a time, and again when it is needed again.
#pragma once

#include "common.h"

namespace vqgan {

/// Vector i gives code k the score vectors[i]·weights[k] + bias[k]. All are float32.
struct Scores {
  Tensor vectors;  ///< [P, d]
  Tensor weights;  ///< [K, d]
  Tensor bias;     ///< [K]
};

/// Each vector's best code, int64 [P]. The lowest index wins a tie.
Tensor best_codes(const Scores& scores);

/// Zeros [P, d] with the gradient that softmax(scores)·values has through the softmax; values [K, d].
Tensor softmax_gradient_path(const Scores& scores, const Tensor& values);

/// With p = softmax(scores / temperature): the mean entropy of p, less the entropy of p's mean. It is
/// lowest when each vector is sure of its code and all codes are used alike.
Tensor entropy_loss(const Scores& scores, double temperature);

/// The same for the scores 2·vector·code over all 2^d patterns of signs, without listing the patterns.
Tensor sign_entropy_loss(const Tensor& vectors, double temperature);

/// indices [P] -> [P, bits] of ±1, where bit i of an index is the sign of channel i.
Tensor signs_of(const Tensor& indices, int64_t bits);

}  // namespace vqgan
