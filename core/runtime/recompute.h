// train.recompute, which others call activation or gradient checkpointing.
//
// A region builds its autograd graph as usual, but the tensors that the graph saves are dropped when the
// region ends. The first that backward asks for makes the region run again, which brings back all of them. So
// the gradients have the same bits, and what the region captures, second derivatives and `grad` need no care.
#pragma once

#include <unordered_map>

#include "base/scoped_value.h"
#include "tensor/tensor.h"

namespace graft::core {

/// While one lives that is on, this thread's regions are recomputed. That takes OperatorWatch::prepare().
class RecomputeScope {
 public:
  /// When a region runs again, it sees the `buffers` as they were, and leaves no trace in them.
  RecomputeScope(bool on, const std::vector<Tensor>& buffers);

  /// The buffer whose memory this tensor has, or null.
  const Tensor* buffer_behind(const Tensor& tensor) const;
  /// Whether a region has been run that will be recomputed.
  bool has_met_a_region() const { return has_met_a_region_; }
  void note_region() { has_met_a_region_ = true; }

 private:
  std::unordered_map<const c10::StorageImpl*, Tensor> buffers_;
  bool has_met_a_region_ = false;
  ScopedValue<RecomputeScope*> current_;
};

/// Calls `first`. Under a RecomputeScope the backward pass calls `again`, which must do the same work on the
/// same `inputs`.
void run_region(const std::vector<Tensor>& inputs, const std::function<void()>& first,
                std::function<void()> again);

/// Whether this thread is inside one, be it recomputed or not.
bool is_in_region();

/// While a region runs again: how many tensors it has yet to save for its gradient. Otherwise 0.
size_t tensors_to_recompute();

}  // namespace graft::core
