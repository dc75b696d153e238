// The buffers of a model and its losses, which the host rolls back when it skips or repeats work.
#pragma once

#include "tensor/variable.h"

namespace graft::core {

class Buffers {
 public:
  using Copy = std::vector<Tensor>;

  explicit Buffers(const std::vector<Variable>& variables, const std::vector<Variable>& transients = {});

  const std::vector<Tensor>& all() const { return tensors_; }
  /// Without the transient ones.
  std::span<const Tensor> persistent() const { return std::span(tensors_).first(persistent_count_); }
  Copy copy() const;
  /// It does not count as a change in place, so a graph that has saved a buffer stays usable.
  void restore(const Copy& copy) const;
  /// Chooses the buffers for largest_magnitude(): those that are finite now, and so not an attention mask.
  void watch_finite();
  /// A scalar, which is not finite if one of those buffers no longer is.
  Tensor largest_magnitude() const;

 private:
  std::vector<Tensor> tensors_;  ///< The persistent ones, and then the transient ones.
  size_t persistent_count_;
  std::vector<Tensor> watched_;
};

/// Restores the buffers on destruction.
class BufferGuard {
 public:
  explicit BufferGuard(const Buffers& buffers) : buffers_(&buffers), before_(buffers.copy()) {}
  BufferGuard(const BufferGuard&) = delete;
  BufferGuard& operator=(const BufferGuard&) = delete;
  ~BufferGuard() { buffers_->restore(before_); }

 private:
  const Buffers* buffers_;
  Buffers::Copy before_;
};

}  // namespace graft::core
