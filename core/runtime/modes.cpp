#include "runtime/modes.h"

#include <ATen/autocast_mode.h>

#include <atomic>

#include "base/session_local.h"

namespace graft::core {
namespace {

struct RunDevice {
  std::atomic<at::Device> value{at::Device(at::kCPU)};
};

thread_local bool cpu_only = false;
thread_local Precision precision_now;
thread_local NormRecalibration* recalibration_now = nullptr;

}  // namespace

bool set_autocast(bool on) { return set_autocast_type(on ? precision_now.type : at::kFloat) != at::kFloat; }

at::ScalarType set_autocast_type(at::ScalarType type) {
  const at::DeviceType device = run_device().type();
  const at::ScalarType before = autocast_type();
  const bool mixed = type != at::kFloat;
  if (mixed) {
    at::autocast::set_autocast_dtype(device, type);
    // A cached cast of a weight would go stale at the next update, and one made without gradients
    // would cut them off for the rest of the pass.
    at::autocast::set_autocast_cache_enabled(false);
  }
  at::autocast::set_autocast_enabled(device, mixed);
  return before;
}

void set_run_device(at::Device device) { session_local<RunDevice>().value = device; }

at::Device run_device() { return session_local<RunDevice>().value; }

at::Device default_device() { return cpu_only ? at::Device(at::kCPU) : run_device(); }

CpuScope::CpuScope() : ScopedValue(cpu_only, true) {}

AutocastScope::AutocastScope(bool on) : before_(set_autocast(on)) {}

AutocastScope::~AutocastScope() { set_autocast(before_); }

bool autocast_is_on() { return at::autocast::is_autocast_enabled(run_device().type()); }

at::ScalarType autocast_type() {
  return autocast_is_on() ? at::autocast::get_autocast_dtype(run_device().type()) : at::kFloat;
}

const Precision& current_precision() { return precision_now; }

PrecisionScope::PrecisionScope(const Precision& precision)
    : precision_(precision_now, precision), autocast_(true) {}

NormRecalibration::NormRecalibration() : current_(recalibration_now, this) {}

NormRecalibration* NormRecalibration::current() { return recalibration_now; }

double NormRecalibration::next_momentum(const Tensor& running_mean, const Tensor& running_var) {
  calls_.try_emplace(running_var.unsafeGetTensorImpl());
  return 1.0 / static_cast<double>(++calls_[running_mean.unsafeGetTensorImpl()]);
}

}  // namespace graft::core
