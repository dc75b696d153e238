#include "experiment/buffers.h"

#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include "runtime/modes.h"

namespace graft::core {

Buffers::Buffers(const std::vector<Variable>& variables, const std::vector<Variable>& transients) {
  for (const Variable& variable : variables) {
    if (variable.is_buffer()) tensors_.push_back(variable.tensor);
  }
  persistent_count_ = tensors_.size();
  std::ranges::copy(tensors_of(transients), std::back_inserter(tensors_));
}

void Buffers::watch_finite() {
  watched_.clear();
  for (const Tensor& tensor : tensors_) {
    if (tensor.is_floating_point() && tensor.numel() > 0 && tensor.isfinite().all().item<bool>())
      watched_.push_back(tensor);
  }
}

Buffers::Copy Buffers::copy() const {
  Copy copy;
  copy.reserve(tensors_.size());
  for (const Tensor& tensor : tensors_) copy.push_back(tensor.detach().clone());
  return copy;
}

void Buffers::restore(const Copy& copy) const {
  for (size_t i = 0; i < tensors_.size(); ++i) tensors_[i].variable_data().copy_(copy[i]);
}

Tensor Buffers::largest_magnitude() const {
  if (watched_.empty()) return at::zeros({}, run_device());
  const c10::AutoGradMode no_gradients(false);
  return at::stack(at::_foreach_norm(watched_, std::numeric_limits<double>::infinity())).max().to(at::kFloat);
}

}  // namespace graft::core
