// A transform as a plain class. abi/transform.h has the rules. Since ABI 1.1.
//
//   static constexpr bool is_preprocessing                         optional: it is no augmentation
//   static constexpr bool crops                                    optional: it brings pictures to their size
//   explicit T(const Options&)                                     optional
//   void open(const Map& data)                                     optional
// and one of:
//   void on_sample(const Context&, const Map& sample) const        in a worker
//   void on_batch(const Context&, const Map& batch) const          on the run's device
#pragma once

#include <graft/cpp/components.hpp>

#if GRAFT_ABI_MINOR >= 1

namespace graft::detail {

template <class T>
graft_transform transform_hooks(const char* help) {
  auto hooks = lifecycle<graft_transform, T>(help);
  if constexpr (requires { requires T::is_preprocessing; }) hooks.flags = GRAFT_TRANSFORM_PREPROCESSING;
  if constexpr (requires { requires T::crops; }) hooks.flags |= GRAFT_TRANSFORM_CROPS;
  if constexpr (requires { &T::open; }) {
    hooks.open = [](void* self, graft_map* data) {
      return guarded([&] { static_cast<T*>(self)->open(Map(data)); });
    };
  }
  if constexpr (requires { &T::on_sample; }) {
    hooks.on_sample = [](void* self, graft_context* context, graft_map* sample) {
      return guarded([&] { static_cast<const T*>(self)->on_sample(Context(context), Map(sample)); });
    };
  }
  if constexpr (requires { &T::on_batch; }) {
    hooks.on_batch = [](void* self, graft_context* context, graft_map* batch) {
      return guarded([&] { static_cast<const T*>(self)->on_batch(Context(context), Map(batch)); });
    };
  }
  return hooks;
}

}  // namespace graft::detail

#endif
