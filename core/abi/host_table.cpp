#include "abi/host_table.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>
#include <graft/abi/kernel.h>

#include "abi/boundary.h"
#include "base/log.h"
#include "base/session_local.h"
#include "runtime/idle_threads.h"
#include "runtime/pass.h"

namespace graft::core {
namespace {

void write_log(uint32_t level, const char* message) {
  const std::unique_ptr<graft_error> ignored(guarded([&] {
    log::write(static_cast<log::Level>(std::min<uint32_t>(level, GRAFT_LOG_WARNING)), read_string(message));
  }));
}

graft_error* parallel_for(int64_t count, int64_t grain, graft_error* (*body)(void*, int64_t, int64_t),
                          void* state) {
  return guarded([&] {
    given(body, "the body of parallel_for");
    if (!at::in_parallel_region() && at::get_num_threads() > 1) adapt_spinning();
    SessionState& session = SessionState::current();
    at::parallel_for(0, count, std::max<int64_t>(grain, 1), [&](int64_t begin, int64_t end) {
      const SessionScope scope(session);
      if (graft_error* error = body(state, begin, end)) throw_error(error);
    });
  });
}

/// Null unless operators are being observed.
void* begin_section(const char* name) {
  std::optional<at::StepCallbacks> observers = at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
  if (!observers) return nullptr;
  auto section = std::make_unique<at::RecordFunction>(std::move(*observers));
  section->before(std::string_view(name), c10::ArrayRef<const c10::IValue>());
  return section.release();
}

const void* find_extension(const char* name) {
  static constexpr graft_kernel_host kernels{
      .struct_size = sizeof kernels,
      .threads = []() -> int64_t { return at::in_parallel_region() ? 1 : at::get_num_threads(); },
      .is_replaced = [](const char* op) -> uint32_t {
        return replaced_operators().contains(read_string(op));
      },
      .begin_section = begin_section,
      .end_section = [](void* section) { delete static_cast<at::RecordFunction*>(section); }};
  static constexpr graft_replay_host replay{
      .struct_size = sizeof replay, .forbid = [](const char* reason) { forbid_replay(read_string(reason)); }};
  if (read_string(name) == GRAFT_REPLAY_EXTENSION) return &replay;
  return read_string(name) == GRAFT_KERNEL_EXTENSION ? &kernels : nullptr;
}

graft_host make_table() {
  graft_host host{sizeof host, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR};
  host.extension = find_extension;
  host.log = write_log;
  host.error_new = [](uint32_t code, const char* message) {
    return new graft_error{code, read_string(message)};
  };
  host.error_code = [](const graft_error* error) { return error->code; };
  host.error_message = [](const graft_error* error) { return error->message.c_str(); };
  host.error_free = [](graft_error* error) { delete error; };
  host.parallel_for = parallel_for;
  for (const auto add : {add_autograd, add_calls, add_collectives, add_decoders, add_functions, add_maps,
                         add_modes, add_operators, add_setup, add_tensors})
    add(host);
  return host;
}

}  // namespace

std::set<std::string>& replaced_operators() {
  struct Names : std::set<std::string> {};
  return session_local<Names>();
}

const graft_host& host_table() {
  static const graft_host table = make_table();
  return table;
}

}  // namespace graft::core
