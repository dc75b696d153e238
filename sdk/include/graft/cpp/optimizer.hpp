// An optimizer as a plain class. abi/optimizer.h has the rules. Since ABI 1.1.
//
//   static constexpr double weight_decay, clip_norm                optional: defaults of the host's keys
//   explicit O(const Options&)                                     optional
//   void open(const MapView& parameters) const                     optional
//   void state(const std::string& name, const Tensor& parameter, const Map& state) const     optional
//   void update(const Update&) const
#pragma once

#include <graft/cpp/components.hpp>

#if GRAFT_ABI_MINOR >= 1

namespace graft {

/// One call of an optimizer: parameters that share a rate and a weight decay.
struct Update {
  struct Parameter {
    std::string name;
    Tensor value;     ///< Change it in place.
    Tensor gradient;  ///< It may be overwritten.
    MapView state;    ///< Change its tensors in place.
  };

  double rate;
  double weight_decay;
  DType forward_dtype;  ///< That of train.precision.
  std::vector<Parameter> parameters;
};

namespace detail {

template <class T>
graft_optimizer optimizer_hooks(const char* help) {
  auto hooks = lifecycle<graft_optimizer, T>(help);
  if constexpr (requires { T::weight_decay; }) hooks.weight_decay = T::weight_decay;
  if constexpr (requires { T::clip_norm; }) hooks.clip_norm = T::clip_norm;
  if constexpr (requires { &T::open; }) {
    hooks.open = [](void* self, const graft_map* parameters) {
      return guarded([&] { static_cast<const T*>(self)->open(MapView(parameters)); });
    };
  }
  if constexpr (requires { &T::state; }) {
    hooks.state = [](void* self, const char* name, graft_tensor* parameter, graft_map* state) {
      return guarded(
          [&] { static_cast<const T*>(self)->state(name, Tensor::borrow(parameter), Map(state)); });
    };
  }
  hooks.update = [](void* self, const graft_update* raw) {
    return guarded([&] {
      Update update{raw->rate, raw->weight_decay, static_cast<DType>(raw->forward_dtype), {}};
      update.parameters.reserve(raw->count);
      for (size_t i = 0; i < raw->count; ++i) {
        update.parameters.push_back({raw->names[i], Tensor::borrow(raw->parameters[i]),
                                     Tensor::borrow(raw->gradients[i]), MapView(raw->states[i])});
      }
      static_cast<const T*>(self)->update(update);
    });
  };
  return hooks;
}

}  // namespace detail

}  // namespace graft

#endif
