// A schedule as a plain class. abi/schedule.h has the rules. Since ABI 1.1.
//
//   explicit S(const Options&)                                     optional
//   double rate(const SchedulePoint&) const
#pragma once

#include <graft/cpp/components.hpp>

#if GRAFT_ABI_MINOR >= 1

namespace graft {

/// The step whose rate is wanted: `step`, from 1, with `total_steps`, `warmup_steps` and the `peak` rate.
struct SchedulePoint : graft_schedule_point {
  /// The steps in an option that Options::length() has declared, if the config gives it.
  std::optional<int64_t> length(const std::string& name) const {
    const MapView given(lengths);
    return given.has(name) ? std::optional(given.integer(name)) : std::nullopt;
  }
};

namespace detail {

template <class T>
graft_schedule schedule_hooks(const char* help) {
  auto hooks = lifecycle<graft_schedule, T>(help);
  hooks.rate = [](void* self, const graft_schedule_point* point, double* rate) {
    return guarded([&] { *rate = static_cast<const T*>(self)->rate(SchedulePoint{*point}); });
  };
  return hooks;
}

}  // namespace detail

}  // namespace graft

#endif
