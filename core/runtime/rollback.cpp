#include "runtime/rollback.h"

#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/unflatten_dense_tensors.h>
#include <ATen/ops/where.h>

namespace graft::core {
namespace {

/// One launch, however many they are.
Tensor joined(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> flat;
  flat.reserve(tensors.size());
  for (const Tensor& tensor : tensors) flat.push_back(tensor.reshape(-1));
  return at::cat(flat);
}

void scatter(const Tensor& values, const std::vector<Tensor>& tensors) {
  at::_foreach_copy_(tensors, at::unflatten_dense_tensors(values, tensors));
}

}  // namespace

void Rollback::begin(const std::vector<Tensor>& tensors) {
  std::map<at::ScalarType, std::vector<Tensor>> by_type;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() > 0) by_type[tensor.scalar_type()].push_back(tensor.variable_data());
  }
  for (const auto& [type, alike] : by_type) saved_.push_back({alike, joined(alike)});
}

void Rollback::restore() {
  for (const auto& [tensors, before] : std::exchange(saved_, {})) scatter(before, tensors);
}

void Rollback::restore_if(const Tensor& skip) {
  if (skip.is_cpu()) {
    if (skip.item<bool>()) restore();
  } else if (!saved_.empty()) {
    const Tensor condition = skip.to(at::kBool);
    for (const auto& [tensors, before] : saved_)
      scatter(at::where(condition, before, joined(tensors)), tensors);
  }
  saved_.clear();
}

std::vector<Tensor> Rollback::values() const {
  std::vector<Tensor> now;
  now.reserve(saved_.size());
  for (const Saved& saved : saved_) now.push_back(joined(saved.tensors));
  return now;
}

ParameterBackup::ParameterBackup(const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) {
    if (!variable.is_buffer() && variable.tensor.numel() > 0)
      untouched_[variable.tensor.storage().unsafeGetStorageImpl()] = variable.tensor;
  }
}

void ParameterBackup::before_write(const Tensor& tensor) {
  if (!tensor.has_storage()) return;
  if (const auto found = untouched_.extract(tensor.storage().unsafeGetStorageImpl())) {
    const std::vector parameter{found.mapped().variable_data()};
    copies.push_back({parameter, joined(parameter)});
  }
}

void ParameterBackup::intercept(const OperatorCall& call) {
  call.for_each_written([this](const Tensor& tensor) { before_write(tensor); });
  proceed(call);
}

}  // namespace graft::core
