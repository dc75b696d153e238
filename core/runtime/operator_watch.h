// Intercepts this thread's operators just above their kernels: below autograd and autocast, and so with those
// of the backward pass, but without what a kernel calls in turn.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "base/scoped_value.h"
#include "tensor/tensor.h"

namespace graft::core {

/// LibTorch keeps this key for Python's dispatch modes, which are the same thing.
inline constexpr c10::DispatchKey watch_key = c10::DispatchKey::Python;

struct OperatorCall {
  const c10::OperatorHandle& op;
  c10::DispatchKeySet keys;  ///< Those that are left to dispatch on.
  c10::Stack& stack;

  /// Valid until the call proceeds.
  std::span<const c10::IValue> arguments() const {
    return std::span(stack).last(op.schema().arguments().size());
  }
  bool writes(size_t argument) const {
    const c10::AliasInfo* alias = op.schema().arguments()[argument].alias_info();
    return alias != nullptr && alias->isWrite();
  }
  void for_each_written(const std::function<void(const Tensor&)>& visit) const;
};

/// It watches for as long as it lives. Watches nest: the newest is first, and the older ones also see its own
/// calls.
class OperatorWatch {
 public:
  OperatorWatch();
  virtual ~OperatorWatch() = default;

  /// Call before the first watch, and again once a plugin may have defined operators.
  static void prepare();

 protected:
  /// It must call proceed() once.
  virtual void intercept(const OperatorCall& call) = 0;
  /// Replaces the arguments on the stack by the results.
  static void proceed(const OperatorCall& call);

 private:
  static void dispatch(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack);

  OperatorWatch* outer_;
  ScopedValue<OperatorWatch*> newest_;
  c10::impl::IncludeDispatchKeyGuard watching_{watch_key};
};

/// Hides operators from all watches.
class Unwatched {
 public:
  static bool holds() { return c10::impl::tls_is_dispatch_key_excluded(watch_key); }

 private:
  c10::impl::ExcludeDispatchKeyGuard hiding_{watch_key};
};

/// `value` with each defined tensor in it, alone or in a list, replaced by `change(tensor)`.
c10::IValue map_tensors(const c10::IValue& value, const std::function<Tensor(const Tensor&)>& change);

}  // namespace graft::core
