// Devices, streams and events. All work is done at once, but an event is reported as pending until its stream
// has a later one or the host has waited. So the device seems to be a little behind.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <thread>

#include "simulator.h"

namespace simulator {
namespace {

using c10::DeviceIndex;
using c10::Stream;

constexpr DeviceIndex device_count = 2;
thread_local DeviceIndex current_index = 0;
thread_local std::array<c10::StreamId, device_count> current_streams{};

struct Event {
  c10::StreamId stream;
  int64_t number;
  int64_t waits;
};
std::array<std::atomic<int64_t>, 2> events_on{};  ///< By stream.

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return at::kCUDA; }
  DeviceIndex deviceCount() const noexcept override { return device_count; }
  Device getDevice() const override { return {at::kCUDA, current_index}; }
  void uncheckedSetDevice(Device device) const noexcept override { current_index = numbered(device).index(); }
  void setDevice(Device device) const override {
    TORCH_CHECK(device.index() < device_count, "CUDA error: invalid device ordinal");
    uncheckedSetDevice(device);
  }
  Device exchangeDevice(Device device) const override {
    const Device before = getDevice();
    setDevice(device);
    return before;
  }

  Stream getStream(Device device) const override {
    return Stream(Stream::UNSAFE, numbered(device), current_streams.at(numbered(device).index()));
  }
  Stream getDefaultStream(Device device) const override { return Stream(Stream::DEFAULT, numbered(device)); }
  Stream getStreamFromGlobalPool(Device device, bool /*urgent*/) const override {
    return Stream(Stream::UNSAFE, numbered(device), 1);
  }
  Stream exchangeStream(Stream stream) const override {
    const Stream before = getStream(stream.device());
    current_streams.at(stream.device_index()) = stream.id();
    return before;
  }

  void record(void** event, const Stream& stream, DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    if (events_on.at(stream.id()) == 10 && std::getenv("SIMULATED_CUDA_WATCHDOG") != nullptr) {
      std::thread([] {
        C10_THROW_ERROR(DistBackendError, "Watchdog caught collective operation timeout");
      }).join();
    }
    delete static_cast<Event*>(*event);
    *event = new Event{stream.id(), ++events_on.at(stream.id()), waits_so_far()};
  }
  void destroyEvent(void* event, DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* /*event*/, const Stream& /*stream*/) const override {}
  bool queryEvent(void* event) const override {
    const auto& [stream, number, waits] = *static_cast<Event*>(event);
    return number < events_on.at(stream) || waits < waits_so_far();
  }
  bool queryStream(const Stream& /*stream*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override { count("synchronize", {.waits = 1}); }
  void synchronizeStream(const Stream& /*stream*/) const override { count("synchronize", {.waits = 1}); }
  void synchronizeDevice(DeviceIndex /*index*/) const override { count("synchronize", {.waits = 1}); }
};

struct Hooks final : at::CUDAHooksInterface {
  explicit Hooks(at::CUDAHooksArgs /*arguments*/) {}
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(DeviceIndex /*index*/) const override { return true; }
  int getNumGPUs() const override { return device_count; }
  DeviceIndex deviceCount() const override { return device_count; }
  DeviceIndex current_device() const override { return current_index; }
  DeviceIndex getCurrentDevice() const override { return current_index; }
  void deviceSynchronize(DeviceIndex /*index*/) const override { count("synchronize", {.waits = 1}); }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  c10::Allocator* getCUDADeviceAllocator() const override { return device_allocator(); }
  /// The CPU's, so that a run can be compared with one on the CPU.
  const at::Generator& getDefaultGenerator(DeviceIndex /*index*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
};

C10_REGISTER_GUARD_IMPL(CUDA, Guard);
const at::RegistererCUDAHooksRegistry hooks_registered(
    "CUDAHooks", at::CUDAHooksRegistry(), at::RegistererCUDAHooksRegistry::DefaultCreator<Hooks>);

}  // namespace

Device numbered(Device device) { return {at::kCUDA, device.has_index() ? device.index() : current_index}; }

}  // namespace simulator
