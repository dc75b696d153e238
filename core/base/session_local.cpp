#include "base/session_local.h"

#include <atomic>

namespace graft::core {
namespace {

thread_local SessionState* session_now = nullptr;

/// Never destroyed, since threads may log and free tensors until the very end.
SessionState& process_session() {
  static auto* const state = new SessionState;
  return *state;
}

locale_t c_locale() {
  static const locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
  return locale;
}

}  // namespace

SessionState& SessionState::current() { return session_now == nullptr ? process_session() : *session_now; }

size_t SessionState::new_slot() {
  static std::atomic<size_t> used = 0;
  return used++;
}

bool is_embedded() { return &SessionState::current() != &process_session(); }

SessionScope::SessionScope(SessionState& state)
    : state_(session_now, &state), locale_(uselocale(c_locale())) {}

SessionScope::~SessionScope() { uselocale(locale_); }

}  // namespace graft::core
