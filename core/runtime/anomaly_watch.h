// Follows NaN and infinite values from operator to operator, so that each can be traced to the one that made
// it. Making one is no fault by itself: an attention mask has many, and none of them reaches the loss.
#pragma once

#include <optional>
#include <unordered_map>

#include "runtime/operator_watch.h"

namespace graft::core {

struct Anomaly {
  /// In the order in which they are blamed.
  enum class Kind : uint8_t {
    computed,  ///< An operator has made it.
    given,     ///< It came from outside the watch.
    constant,  ///< An infinity that was given or written out, as in a mask.
  };

  Kind kind;
  int64_t number;    ///< Of the operator, counted from the watch's start.
  std::string text;  ///< A clause that names the operator and the hook.
};

/// It waits for the result of each operator. That takes OperatorWatch::prepare().
class AnomalyWatch final : OperatorWatch {
 public:
  /// Tells this thread's watch, if there is one, that a plugin's hook is running.
  class Hook {
   public:
    Hook(std::string_view plugin, std::string_view hook);
    Hook(const Hook&) = delete;
    Hook& operator=(const Hook&) = delete;
    ~Hook();

   private:
    std::string outer_;
  };

  AnomalyWatch();

  /// Names a tensor that the watch has not seen made, and that outlives it.
  void label(const Tensor& tensor, std::string name);
  /// Where the tensor's values that are not finite come from; empty if it has none.
  std::optional<Anomaly> trace(const Tensor& tensor) const;

 private:
  /// The worst value in a tensor.
  enum class Worst : uint8_t { finite, infinite, nan };
  struct Source {
    Worst worst;
    Anomaly anomaly;
  };
  struct Marked {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;  ///< It keeps the address from being used again.
    Anomaly anomaly;
  };

  static Worst worst_in(const Tensor& tensor);
  void intercept(const OperatorCall& call) override;
  /// Makes `tensor` the `blamed` one, if it is not finite and is more to blame.
  void consider(const Tensor& tensor, std::optional<Source>& blamed) const;
  Anomaly explain(const OperatorCall& call, std::span<const c10::IValue> arguments, Worst result,
                  const std::optional<Source>& input) const;
  /// "in the hook 'forward' of 'my_model'", or the backward pass of that.
  std::string place() const;
  void enter(std::string hook);

  ScopedValue<AnomalyWatch*> current_;
  int64_t operators_ = 0;
  std::string hook_;
  /// The hook that made the autograd nodes from this sequence number on.
  std::map<uint64_t, std::string> hooks_of_nodes_;
  std::unordered_map<const void*, std::string> labels_;  ///< By the address of the values.
  std::unordered_map<const c10::StorageImpl*, Marked> marked_;
};

/// Undoes an Unwatched.
class Rewatched {
  c10::impl::LocalDispatchKeySet keys_ = c10::impl::tls_local_dispatch_key_set();
  c10::impl::ForceDispatchKeyGuard showing_{keys_.included_, keys_.excluded_.remove(watch_key)};
};

}  // namespace graft::core
