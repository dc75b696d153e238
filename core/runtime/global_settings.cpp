#include "runtime/global_settings.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <future>

#include "base/log.h"
#include "base/session_local.h"
#include "runtime/gpu.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

struct OwnSettings {
  std::optional<GlobalSettings> flags;
  int threads = 0;
};

/// On a thread for which LibTorch has set nothing yet.
template <class Work>
auto on_new_thread(const Work& work) {
  return std::async(std::launch::async, work).get();
}

}  // namespace

GlobalSettings GlobalSettings::current() {
  const at::Context& context = at::globalContext();
  GlobalSettings settings{c10::get_default_dtype(), context.deterministicAlgorithms(),
                          context.deterministicAlgorithmsWarnOnly(),
                          context.deterministicFillUninitializedMemory()};
  if (gpu_count() == 0) return settings;
  settings.cudnn_benchmark = context.benchmarkCuDNN();
  settings.cudnn_deterministic = context.deterministicCuDNN();
  settings.cublas_tf32 = context.allowTF32CuBLAS();
  settings.cudnn_tf32 = context.allowTF32CuDNN();
  return settings;
}

void GlobalSettings::apply() const {
  at::Context& context = at::globalContext();
  c10::set_default_dtype(default_type);
  context.setDeterministicAlgorithms(deterministic, only_warns);
  context.setDeterministicFillUninitializedMemory(fills_new_memory);
  if (gpu_count() == 0) return;
  context.setBenchmarkCuDNN(cudnn_benchmark);
  context.setDeterministicCuDNN(cudnn_deterministic);
  context.setAllowTF32CuBLAS(cublas_tf32);
  context.setAllowTF32CuDNN(cudnn_tf32);
}

BorrowedSettings::BorrowedSettings() {
  // seed_generator() seeds those of all devices.
  for (int index = -1; index < gpu_count(); ++index) {
    const at::Generator generator = at::globalContext().defaultGenerator(
        index < 0 ? at::Device(at::kCPU) : at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(index)));
    generators_.emplace_back(generator, generator.get_state());
  }
  const OwnSettings& own = session_local<OwnSettings>();
  if (own.threads > 0) set_compute_threads(own.threads);
  if (const at::Device device = run_device(); !device.is_cpu())
    c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
  if (own.flags) {
    own.flags->apply();
  } else {
    c10::set_default_dtype(caffe2::TypeMeta::Make<float>());
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): it only sets again what has been read.
BorrowedSettings::~BorrowedSettings() {
  session_local<OwnSettings>().flags = GlobalSettings::current();
  found_.apply();
  for (auto& [generator, state] : generators_) generator.set_state(state);
}

void BorrowedSettings::WarningsToLog::process(const c10::Warning& warning) { log::warn(warning.msg()); }

void set_compute_threads(int threads) {
  session_local<OwnSettings>().threads = threads;
  if (!is_embedded()) {
    at::set_num_threads(threads);
    return;
  }
  thread_local int on_this_thread = 0;
  if (std::exchange(on_this_thread, threads) == threads) return;
  // The number also becomes that of every thread which has yet to use LibTorch, the program's included.
  const int for_others = on_new_thread(at::get_num_threads);
  // Or this thread would count as one of those. LibTorch and this library each keep a note of that.
  at::get_num_threads();
  at::internal::lazy_init_num_threads();
  at::set_num_threads(threads);
  if (for_others != threads) on_new_thread([&] { at::set_num_threads(for_others); });
}

}  // namespace graft::core
