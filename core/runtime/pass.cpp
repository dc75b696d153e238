#include "runtime/pass.h"

#include "base/hash.h"
#include "runtime/modes.h"
#include "runtime/operator_watch.h"
#include "runtime/transfer.h"

namespace graft::core {
namespace {

thread_local Pass pass_now;
thread_local HostWorkListener* listener = nullptr;

Tensor recorded_input(const std::function<Tensor()>& make, const std::string& identity) {
  const Unwatched unwatched;
  Tensor buffer = to_device(make(), default_device()).clone();
  listener->note_input(buffer, make, identity);
  return buffer;
}

}  // namespace

const Pass& current_pass() { return pass_now; }

PassScope::PassScope(const Pass& pass) : ScopedValue(pass_now, pass) {}

HostWorkListener::HostWorkListener() : in_charge_(listener, this) {}

bool is_recording() { return listener != nullptr && !Unwatched::holds(); }

void on_host(HostAction action) {
  const bool is_recorded = is_recording();
  const Unwatched unwatched;
  const c10::AutoGradMode no_gradients(false);
  action();
  if (is_recorded) listener->note_action(std::move(action));
}

void on_host_unless_trial(HostAction action) {
  on_host([action = std::move(action)] {
    if (!pass_now.is_trial) action();
  });
}

Tensor host_input(const std::function<Tensor()>& make) {
  return is_recording() ? recorded_input(make, "") : to_device(make(), default_device());
}

Tensor host_constant(const Tensor& values) {
  if (!is_recording()) return to_device(values, default_device());
  return recorded_input([values] { return values; },
                        hash_of({static_cast<const char*>(values.const_data_ptr()), values.nbytes()}));
}

void forbid_replay(const std::string& reason) {
  if (is_recording()) listener->note_obstacle(reason);
}

}  // namespace graft::core
