#include "runtime/operator_watch.h"

#include <torch/library.h>

namespace graft::core {
namespace {

thread_local OperatorWatch* newest_watch = nullptr;

}  // namespace

void OperatorCall::for_each_written(const std::function<void(const Tensor&)>& visit) const {
  for (size_t i = 0; const c10::IValue& argument : arguments()) {
    if (!writes(i++)) continue;
    map_tensors(argument, [&](const Tensor& tensor) {
      visit(tensor);
      return tensor;
    });
  }
}

OperatorWatch::OperatorWatch() : outer_(newest_watch), newest_(newest_watch, this) {}

// The key has a fallback already, so each operator gets a kernel of its own.
void OperatorWatch::prepare() {
  static std::map<std::string, torch::Library> libraries;
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || op->hasKernelForDispatchKey(watch_key)) continue;
    const std::string space = name.name.substr(0, name.name.find(':'));
    libraries.try_emplace(space, torch::Library::IMPL, space, watch_key, __FILE__, __LINE__)
        .first->second.impl(c10::toString(name).c_str(),
                            torch::CppFunction::makeFromBoxedFunction<dispatch>());
  }
}

void OperatorWatch::dispatch(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  constexpr c10::DispatchKeySet below(c10::DispatchKeySet::FULL_AFTER, watch_key);
  proceed({op, keys & below, *stack});
}

void OperatorWatch::proceed(const OperatorCall& call) {
  if (OperatorWatch* const watch = newest_watch) {
    const ScopedValue older(newest_watch, watch->outer_);
    watch->intercept(call);
  } else {
    const Unwatched within_kernel;
    call.op.redispatchBoxed(call.keys, &call.stack);
  }
}

c10::IValue map_tensors(const c10::IValue& value, const std::function<Tensor(const Tensor&)>& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  const c10::impl::GenericList list(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) list.push_back(map_tensors(item, change));
  return list;
}

}  // namespace graft::core
