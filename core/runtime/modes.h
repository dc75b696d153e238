// The modes in which operators run: device, autocast and loss scale.
#pragma once

#include <c10/core/GradMode.h>

#include <unordered_map>

#include "base/scoped_value.h"
#include "tensor/tensor.h"

namespace graft::core {

/// Sets where the run computes, for all threads of this session.
void set_run_device(at::Device device);
at::Device run_device();

/// Where this thread's factory operators put their tensors: the run's device, outside a CpuScope.
at::Device default_device();

/// For hooks that work on data: factory operators stay in main memory.
class CpuScope : ScopedValue<bool> {
 public:
  CpuScope();
};

/// Turns autocast on or off, for the run's device, for as long as it lives.
class AutocastScope {
 public:
  explicit AutocastScope(bool on);
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
  ~AutocastScope();

 private:
  bool before_;
};

bool autocast_is_on();
/// float32 stands for off.
at::ScalarType autocast_type();
/// Returns the previous setting.
bool set_autocast(bool on);
/// The same with a type other than the run's; float32 stands for off.
at::ScalarType set_autocast_type(at::ScalarType type);

/// The precision of a forward pass.
struct Precision {
  at::ScalarType type = at::kFloat;
  /// What a plugin's own `grad` calls are scaled by; undefined for none.
  Tensor loss_scale;
  /// Receives a scalar for each of those gradients, which is not finite if it overflowed.
  std::vector<Tensor>* gradient_checks = nullptr;
  /// Whether convolutions under autocast get their input in channels-last, which tensor cores work in.
  bool channels_last = false;
};

const Precision& current_precision();

/// Surrounds forward passes and losses, but not backward passes or updates.
class PrecisionScope {
 public:
  explicit PrecisionScope(const Precision& precision);

 private:
  ScopedValue<Precision> precision_;
  AutocastScope autocast_;
};

/// While one lives, the k-th call of a BatchNorm on this thread uses the momentum 1/k. That makes
/// its running statistics the plain mean over the calls, in any plugin.
class NormRecalibration {
 public:
  NormRecalibration();
  static NormRecalibration* current();

  /// Counts a call, and returns its momentum.
  double next_momentum(const Tensor& running_mean, const Tensor& running_var);
  /// Whether a counted call had this tensor for its statistics.
  bool touched(const Tensor& buffer) const { return calls_.contains(buffer.unsafeGetTensorImpl()); }

 private:
  std::unordered_map<const at::TensorImpl*, int64_t> calls_;
  ScopedValue<NormRecalibration*> current_;
};

}  // namespace graft::core
