// State that would be global if a process ran one job. The `graft` command has one session, which all its
// threads share. A program that embeds graft may have several, beside threads that belong to none.
#pragma once

#include <array>
#include <clocale>
#include <memory>
#include <mutex>

#include "base/scoped_value.h"

namespace graft::core {

class SessionState {
 public:
  /// This thread's: the process's own, outside a SessionScope.
  static SessionState& current();

  /// Its one object of this type, made at the first use.
  template <class T>
  T& get() {
    static const size_t slot = new_slot();
    std::call_once(made_.at(slot), [&] { objects_.at(slot) = std::make_shared<T>(); });
    return *static_cast<T*>(objects_.at(slot).get());
  }

 private:
  static size_t new_slot();

  static constexpr size_t slots = 16;
  std::array<std::once_flag, slots> made_;
  std::array<std::shared_ptr<void>, slots> objects_;
};

template <class T>
T& session_local() {
  return SessionState::current().get<T>();
}

/// Whether this thread works for a session of a program that embeds graft.
bool is_embedded();

/// Makes this thread work for a session, and in the C locale.
class SessionScope {
 public:
  explicit SessionScope(SessionState& state);
  SessionScope(const SessionScope&) = delete;
  SessionScope& operator=(const SessionScope&) = delete;
  ~SessionScope();

 private:
  ScopedValue<SessionState*> state_;
  locale_t locale_;
};

/// Wraps work for another thread, which then does it for this thread's session.
template <class Work>
auto in_this_session(Work work) {
  return [state = &SessionState::current(), work = std::move(work)] {
    const SessionScope scope(*state);
    return work();
  };
}

}  // namespace graft::core
