#include "plugin/instance.h"

#include "runtime/anomaly_watch.h"
#include "runtime/modes.h"

namespace graft::core {

namespace {

thread_local std::string_view current_hook;

}  // namespace

std::string_view running_hook() { return current_hook; }

Instance::Instance(Component component, const Section& options)
    : component_(std::move(component)), setup_{.options = options.own()} {}

Instance::~Instance() {
  if (destroy_ != nullptr) destroy_(self_);
}

void Instance::run(const char* hook, const std::function<graft_error*()>& body) const {
  const c10::AutoGradMode grad_mode(c10::GradMode::is_enabled());
  const AutocastScope autocast(autocast_is_on());
  const ScopedValue<std::string_view> inside(current_hook, hook);
  const AnomalyWatch::Hook watched(name(), hook);
  if (graft_error* error = body()) {
    throw_error(error, str('[', name(), "] ", error->code == GRAFT_ERROR_INPUT ? "" : str(hook, ": ")));
  }
}

void Instance::check(const char* hook, const std::function<void()>& body) const {
  run(hook, [&] { return guarded(body); });
}

Tensor Instance::run_for_scalar(const char* hook,
                                const std::function<graft_error*(graft_tensor**)>& body) const {
  graft_tensor* handle = nullptr;
  run(hook, [&] { return body(&handle); });
  const Tensor value = take(handle);
  if (!value.defined() || value.numel() != 1)
    throw Error('[', name(), "] ", hook, ": the result must be a scalar, but it is ", summary(value));
  return (value.dim() == 0 ? value : value.reshape({})).to(at::kFloat);
}

void Instance::create(graft_error* (*hook)(graft_setup*, void**), void (*destroy)(void*)) {
  const ScopedValue running(setup_.running, graft_setup::Hook::create);
  if (hook != nullptr) run("create", [&] { return hook(&setup_, &self_); });
  destroy_ = destroy;
}

void Instance::build(graft_error* (*hook)(void*, graft_setup*, const graft_map*), const Json& data,
                     ModelOpener opener) {
  const ScopedValue running(setup_.running, graft_setup::Hook::build);
  const c10::AutoGradMode no_gradients(false);
  const Map description = to_map(data);
  setup_.models = std::move(opener);
  if (hook != nullptr) run("build", [&] { return hook(self_, &setup_, &description); });
  built_ = true;
}

}  // namespace graft::core
