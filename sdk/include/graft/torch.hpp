// Native plugins: the way in for existing torch::nn code. Build with graft_add_plugin(<name> NATIVE ...).
//
// Such a plugin links LibTorch, so it runs only on a host with that same LibTorch; its manifest says which.
// In that host, a tensor's handle is its c10::TensorImpl, so crossing over copies nothing.
#pragma once

#include <graft/graft.hpp>
#include <torch/nn/module.h>
#include <torch/version.h>

#include <set>

GRAFT_IN_MANIFEST static const char graft_manifest_libtorch[] =  // NOLINT(modernize-avoid-c-arrays)
    "libtorch=" GRAFT_QUOTE(TORCH_VERSION_MAJOR) "." GRAFT_QUOTE(TORCH_VERSION_MINOR) "." GRAFT_QUOTE(
        TORCH_VERSION_PATCH);

namespace graft {

/// The same tensor, autograd history included.
inline at::Tensor to_torch(const Tensor& tensor) {
  using Pointer = c10::intrusive_ptr<at::TensorImpl, at::UndefinedTensorImpl>;
  return tensor.defined()
             ? at::Tensor(Pointer::reclaim_copy(reinterpret_cast<at::TensorImpl*>(tensor.handle())))
             : at::Tensor();
}

/// The inverse.
inline Tensor from_torch(const at::Tensor& tensor) {
  return tensor.defined() ? Tensor::borrow(reinterpret_cast<graft_tensor*>(tensor.unsafeGetTensorImpl()))
                          : Tensor();
}

/// Declares a module's parameters and buffers under their own names. The host moves them to the run's
/// device, and trains, saves and restores them in place. Those that need no gradient are frozen.
inline void declare_module(const Scope& scope, const torch::nn::Module& module) {
  const Scope own = scope.with_flags(GRAFT_STATE_ADOPT);
  std::set<const at::TensorImpl*> seen;  // A tied tensor goes under its first name.
  for (const auto& entry : module.named_parameters()) {
    if (seen.insert(entry->unsafeGetTensorImpl()).second)
      (entry->requires_grad() ? own : own.frozen()).parameter(entry.key(), from_torch(*entry));
  }
  for (const auto& entry : module.named_buffers()) {
    if (seen.insert(entry->unsafeGetTensorImpl()).second) own.buffer(entry.key(), from_torch(*entry));
  }
}

/// A torch::nn module as a layer: it takes and gives graft's tensors, and follows is_training().
template <class Module>
class Native {
 public:
  Native() = default;
  /// In build(): constructs the module from `arguments`, and declares its tensors.
  template <class... Arguments>
  explicit Native(const Scope& scope, Arguments&&... arguments)
      : module_(std::make_shared<Module>(std::forward<Arguments>(arguments)...)) {
    declare_module(scope, *module_);
  }

  /// Calls the module's `forward`.
  template <class... Inputs>
  Tensor operator()(const Inputs&... inputs) const {
    return from_torch((*this)->forward(to_torch(inputs)...));
  }

  /// For its other methods.
  Module* operator->() const {
    if (module_->is_training() != is_training()) module_->train(is_training());
    return module_.get();
  }

 private:
  std::shared_ptr<Module> module_;
};

}  // namespace graft
