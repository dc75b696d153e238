// The buffers of a model and its losses, which the host rolls back when it skips or repeats work.
#pragma once

#include "plugin/variable.h"

namespace graft::core {

class Buffers {
 public:
  using Copy = std::vector<Tensor>;

  explicit Buffers(const std::vector<Variable>& variables, const std::vector<Variable>& transients = {});

  /// Without the transient ones.
  const std::vector<Tensor>& lasting() const { return lasting_; }
  Copy copy() const;
  /// It does not count as a change in place, so a graph that has saved a buffer stays usable.
  void restore(const Copy& copy) const;
  /// Picks those that are finite now. One that was built with infinities, like an attention mask, is not.
  void watch_health();
  /// A scalar that is finite unless a watched buffer has stopped being so.
  Tensor health() const;

 private:
  std::vector<Tensor> lasting_;
  std::vector<Tensor> tensors_;  ///< Those, and then the transient ones.
  std::vector<Tensor> watched_;
};

/// Puts the buffers back as they were when it was made.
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
