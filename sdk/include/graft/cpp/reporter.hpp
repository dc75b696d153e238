// A reporter as a plain class. abi/reporter.h has the rules. Since ABI 1.1.
//
//   explicit R(const Options&)                                     optional
//   int64_t start(const MapView& run)                              optional: the last step that it has, or -1
//   void metrics(int64_t step, double time, const MapView& values)
//   void artefact(int64_t step, uint32_t kind, const std::string& path)      optional, like all that follow
//   void flush()
//   void finish(std::string_view state)
#pragma once

#include <graft/cpp/components.hpp>

#if GRAFT_ABI_MINOR >= 1

namespace graft::detail {

template <class T>
graft_reporter reporter_hooks(const char* help) {
  auto hooks = lifecycle<graft_reporter, T>(help);
  hooks.metrics = [](void* self, int64_t step, double time, const graft_map* values) {
    return guarded([&] { static_cast<T*>(self)->metrics(step, time, MapView(values)); });
  };
  if constexpr (requires { &T::start; }) {
    hooks.start = [](void* self, const graft_map* run, int64_t* known_step) {
      return guarded([&] { *known_step = static_cast<T*>(self)->start(MapView(run)); });
    };
  }
  if constexpr (requires { &T::artefact; }) {
    hooks.artefact = [](void* self, int64_t step, uint32_t kind, const char* path) {
      return guarded([&] { static_cast<T*>(self)->artefact(step, kind, path); });
    };
  }
  if constexpr (requires { &T::flush; })
    hooks.flush = [](void* self) { return guarded([&] { static_cast<T*>(self)->flush(); }); };
  if constexpr (requires { &T::finish; }) {
    hooks.finish = [](void* self, const char* state) {
      return guarded([&] { static_cast<T*>(self)->finish(state); });
    };
  }
  return hooks;
}

}  // namespace graft::detail

#endif
