// The structured state-space layer S4 (Gu, Goel and Ré, arXiv:2111.00396), looking both ways.
#pragma once

#include "backbone.h"

namespace diffwave {

/// A linear system with 64 states for each channel, stored as 32 complex numbers and their implied
/// conjugates. Its matrix is A = diag(w) − P·Pᴴ, and Ā and B̄ are its bilinear discretisation with the step Δ.
struct StateSpace {
  /// The HiPPO-LegS system, with a random Δ and C for each channel. `C` is not yet folded.
  static StateSpace initial(int64_t channels);

  /// Calls `visit(name, tensor)` for each member, in the order of PyTorch's state dict.
  void for_each(const std::function<void(const char*, Tensor&)>& visit);

  /// C·(I − Ā^length). This is what is stored and trained, so that kernel() needs no power of Ā.
  Tensor folded_readout(int64_t length) const;
  /// C·Āˡ·B̄ for l < length, from a `C` that was folded for this length: [2, H, length].
  Tensor kernel(int64_t length) const;

  Tensor C;           ///< [2, H, 32, 2]: for the past and for the future; real and imaginary parts.
  Tensor log_dt;      ///< [H]: ln Δ
  Tensor B;           ///< [1, H, 32, 2]
  Tensor P;           ///< [1, H, 32, 2]
  Tensor inv_w_real;  ///< [H, 32]: ln(−Re w)
  Tensor w_imag;      ///< [H, 32]
};

/// A long convolution by the system's kernel, GELU, and a gated mix of the channels. [N, H, L] -> [N, H, L].
class S4 {
 public:
  /// The kernel has `length` taps each way. Inputs may have any length.
  S4(const Scope& scope, int64_t channels, int64_t length);
  Tensor operator()(const Tensor& x, Pass& pass) const;

  /// Folds the read-out among `weights` under `prefix`, if it has never been used.
  void adopt(const graft::Map& weights, const std::string& prefix) const;

 private:
  Tensor convolve(const Tensor& x, Pass& pass) const;
  void expect_length(int64_t trained) const;

  int64_t length_;
  Tensor direct_;
  StateSpace system_;
  Tensor folded_length_;
  nn::Conv1d output_;
};

}  // namespace diffwave
