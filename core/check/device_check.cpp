// That a training step would neither wait for a GPU nor mix devices, found without one.
//
// The run's device is set to "cpu:0", while a plugin that asks for main memory gets plain "cpu". Both are
// the same memory, but an observer of the operators can tell them apart.
#include <ATen/record_function.h>

#include "check/checks.h"
#include "check/harness.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

/// Whether the operator cannot return before it has seen values on the device.
bool needs_values(std::string_view name, c10::ArrayRef<const c10::IValue> inputs) {
  static const std::vector<std::string> always = split(
      "item _local_scalar_dense is_nonzero equal allclose nonzero argwhere masked_select bincount _unique "
      "_unique2 unique_dim unique_consecutive",
      ' ');
  name.remove_prefix(name.find("::") + 2);
  if (name == "one_hot") return inputs[1].toInt() < 0;
  if (name == "where") return inputs.size() == 1;
  if (name == "repeat_interleave")
    return inputs.back().isNone() && (inputs.size() == 2 || inputs[1].isTensor());
  if (name == "index") {
    return std::ranges::any_of(inputs[1].toListRef(), [](const c10::IValue& index) {
      return index.isTensor() && index.toTensor().defined() && index.toTensor().scalar_type() == at::kBool;
    });
  }
  return std::ranges::count(always, name) > 0;
}

/// Watches the operators that hooks call themselves, and not those inside them.
struct DeviceObserver {
  static DeviceObserver& instance() {
    static DeviceObserver observer;
    return observer;
  }

  void enter(const at::RecordFunction& call) {
    if (depth++ > 0) return;
    const std::string_view hook = running_hook();
    result_on_host = false;
    if (hook.empty() || hook == "weigh" || hook == "get" || hook == "on_sample" || hook == "open" ||
        call.scope() != at::RecordScope::FUNCTION)
      return;
    const auto inputs = call.inputs();
    const auto* const device = std::ranges::find_if(inputs, &c10::IValue::isDevice);
    result_on_host =
        tells_devices_apart &&
        (device != inputs.end()
             ? device->toDevice() == at::Device(at::kCPU)
             : std::ranges::any_of(inputs, [&](const c10::IValue& input) { return is_host_tensor(input); }));
    if (!in_step) return;
    if (needs_values(call.name(), inputs)) faults.insert(str(hook, " waits for the device in ", call.name()));
    if (result_on_host)
      faults.insert(str(hook, " puts or keeps a tensor in main memory, as item() does, in ", call.name()));
  }

  void leave(const at::RecordFunction& call) {
    if (--depth > 0 || !result_on_host || in_step) return;
    for (const c10::IValue& output : call.outputs()) {
      if (!output.isTensor() || !output.toTensor().defined() || output.toTensor().dim() == 0) continue;
      // On a CPU, to() returns its input, which must not count as a host tensor for that.
      if (std::string_view(call.name()) != "aten::to") host_tensors.push_back(output.toTensor());
    }
  }

  bool is_host_tensor(const c10::IValue& input) const {
    return input.isTensor() && std::ranges::any_of(host_tensors, [&](const Tensor& tensor) {
             return tensor.is_same(input.toTensor());
           });
  }

  bool tells_devices_apart = true;
  bool in_step = false;
  int depth = 0;
  /// Whether the outermost operator's result would be in main memory.
  bool result_on_host = false;
  /// The tensors that `build` has placed in main memory explicitly.
  std::vector<Tensor> host_tensors;
  std::set<std::string> faults;
};

void start_observing() {
  set_run_device({at::kCPU, 0});
  const auto enter = [](const at::RecordFunction& call) {
    DeviceObserver::instance().enter(call);
    return std::unique_ptr<at::ObserverContext>();
  };
  const auto leave = [](const at::RecordFunction& call, at::ObserverContext* /*context*/) {
    DeviceObserver::instance().leave(call);
  };
  at::addThreadLocalCallback(at::RecordFunctionCallback(enter, leave).needsInputs(true).needsOutputs(true));
}

}  // namespace

std::string check_device(const CheckTarget& target) {
  return target.isolated([&] {
    DeviceObserver& observer = DeviceObserver::instance();
    // Native code takes devices from tensors, which all say "cpu".
    observer.tells_devices_apart = target.file.manifest.libtorch.empty();
    Harness harness(target, {"train.device=cpu", "train.threads=1"}, {}, start_observing);
    observer.in_step = true;
    harness.train(2);
    if (!observer.faults.empty()) throw Error(join_some({observer.faults.begin(), observer.faults.end()}));
    return Json(
        observer.tells_devices_apart ? "" : "only waits can be found in a native plugin, not fixed devices");
  });
}

std::string check_capture(const CheckTarget& target) {
  return target.isolated([&] {
    constexpr int64_t most_steps = 12;
    Harness harness(target, {"train.graph=auto", str("train.steps=", most_steps)});
    const StepGraphs& graphs = harness.graphs();
    for (int64_t step = 0; step < most_steps && graphs.replayed_steps() == 0 && graphs.obstacles().empty();
         ++step)
      harness.train();
    if (!graphs.obstacles().empty())
      return Json("the step cannot be captured, because " + *graphs.obstacles().begin());
    return Json(graphs.replayed_steps() > 0
                    ? "the step can be captured: " + graphs.summary()
                    : "the step cannot be captured, because its batches' shapes or weights vary");
  });
}

}  // namespace graft::core
