// The scopes that switch training, gradients and mixed precision on and off.
#pragma once

#include <graft/cpp/host.hpp>

#include <utility>

namespace graft {

namespace detail {

inline thread_local bool training = false;

inline uint32_t set_training(uint32_t on) { return std::exchange(training, on != 0) ? 1 : 0; }

/// Sets a mode for as long as it lives.
class ModeScope {
 public:
  ModeScope(uint32_t (*set)(uint32_t), bool on) : set_(set), before_(set(on ? 1 : 0)) {}
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope() { set_(before_); }

 private:
  uint32_t (*set_)(uint32_t);
  uint32_t before_;
};

}  // namespace detail

/// Whether layers such as BatchNorm and Dropout act as in training. It follows the running hook.
inline bool is_training() { return detail::training; }

/// Overrides is_training() in a scope, as for a frozen network.
struct TrainingMode : detail::ModeScope {
  explicit TrainingMode(bool on) : ModeScope(detail::set_training, on) {}
};

/// Turns the recording of gradients on or off in a scope.
struct GradMode : detail::ModeScope {
  explicit GradMode(bool on) : ModeScope(host().set_grad_mode, on) {}
};

/// Turns mixed precision off in a scope, for work that needs float32, or back on.
struct Autocast : detail::ModeScope {
  explicit Autocast(bool on) : ModeScope(host().set_autocast, on) {}
};

}  // namespace graft
