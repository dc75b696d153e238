#include "ops/replay.h"

#include <ATen/autocast_mode.h>

#include "base/error.h"
#include "runtime/modes.h"
#include "runtime/transfer.h"

namespace graft::core {
namespace {

Tensor tensor_at(const TensorPlace& place, c10::Storage storage) {
  const c10::DispatchKeySet keys(c10::computeDispatchKey(place.type, at::kStrided, storage.device()));
  Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys,
                                                           c10::scalarTypeToTypeMeta(place.type));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(place.sizes, place.strides, place.offset);
  if (place.is_wrapped_number) tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  tensor._set_conj(place.is_conj);
  tensor._set_neg(place.is_neg);
  return tensor;
}

}  // namespace

Replay::Replay(Recording recording, const Capture& capture)
    : recording_(std::move(recording)), last_uses_(recording_.entries.size()) {
  const auto& entries = recording_.entries;
  for (const c10::Storage& storage : recording_.storages) is_lasting_.push_back(static_cast<bool>(storage));
  std::vector<bool> is_needed_later = is_lasting_;
  size_t kernels = 0;
  for (size_t entry = entries.size(); entry-- > 0;) {
    const auto* kernel = std::get_if<KernelCall>(&entries[entry]);
    if (kernel == nullptr) continue;
    ++kernels;
    const auto use = [&](size_t storage) {
      if (!is_needed_later[storage]) last_uses_[entry].push_back(storage);
      is_needed_later[storage] = true;
    };
    for (const TensorPlace& place : kernel->tensors) use(place.storage);
    for (const std::optional<size_t>& made : kernel->results) {
      if (made) use(*made);
    }
  }

  size_t graphs = 0;
  for (size_t end = 0; end < entries.size();) {
    const size_t first = end;
    while (end < entries.size() && std::holds_alternative<KernelCall>(entries[end])) ++end;
    if (end == first) {
      parts_.push_back(std::get<HostAction>(entries[end++]));
      continue;
    }
    const Launch stretch = [this, first, end] {
      for (size_t entry = first; entry < end; ++entry) launch(entry);
    };
    parts_.push_back(capture ? capture(stretch) : stretch);
    ++graphs;
  }
  summary_ = str(kernels, " operators in ", graphs, " graphs");
}

void Replay::launch(size_t entry) {
  const auto& kernel = std::get<KernelCall>(recording_.entries[entry]);
  std::vector<c10::Storage>& storages = recording_.storages;
  c10::Stack stack;
  stack.reserve(kernel.arguments.size());
  auto place = kernel.tensors.begin();
  for (const c10::IValue& argument : kernel.arguments) {
    stack.push_back(map_tensors(argument, [&](const Tensor& /*placeholder*/) {
      const TensorPlace& next = *place++;
      return tensor_at(next, storages[next.storage]);
    }));
  }
  {
    const c10::impl::ForceDispatchKeyGuard as_recorded(kernel.thread_keys.included_.remove(watch_key),
                                                       kernel.thread_keys.excluded_);
    const c10::AutoGradMode grad_mode(kernel.grad_mode);
    at::autocast::set_autocast_dtype(run_device().type(), kernel.autocast_type);
    kernel.op.redispatchBoxed(kernel.keys, &stack);
  }

  size_t count = 0;
  const auto keep = [&](const Tensor& result) {
    const std::optional<size_t> made = kernel.results.at(count++);
    if (made && !is_lasting_[*made]) {
      storages[*made] = result.storage();
    } else if (made && !storages[*made].is_alias_of(result.storage())) {
      // The host's actions hold tensors on this very storage, so it takes the new memory.
      storages[*made].set_data_ptr_noswap(result.storage().set_data_ptr({nullptr, result.device()}));
      storages[*made].set_nbytes(result.storage().nbytes());
    }
    return result;
  };
  for (const c10::IValue& result : stack) map_tensors(result, keep);
  if (count != kernel.results.size())
    throw Error(kernel.op.operator_name(), " has other results than were recorded");
  for (const size_t storage : last_uses_[entry]) storages[storage] = {};
}

void Replay::run() const {
  const c10::AutoGradMode no_gradients(false);
  for (const auto& [buffer, make] : recording_.inputs) copy_to_device(buffer, make());
  for (const Launch& part : parts_) part();
}

#ifndef GRAFT_CUDA
Capture cuda_capture() { return {}; }
void without_waits(const std::function<void()>& work) { work(); }
#endif

}  // namespace graft::core
