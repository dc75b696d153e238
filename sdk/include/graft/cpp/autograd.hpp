// Gradients, and custom derivatives.
#pragma once

#include <graft/cpp/map.hpp>

namespace graft {

namespace detail {

inline std::vector<Tensor> adopt_all(const std::vector<graft_tensor*>& handles) {
  std::vector<Tensor> tensors;
  tensors.reserve(handles.size());
  for (graft_tensor* handle : handles) tensors.push_back(Tensor::adopt(handle));
  return tensors;
}

}  // namespace detail

/// The gradients of sum(output); undefined for an input that it does not depend on.
inline std::vector<Tensor> grad(const Tensor& output, const Tensors& inputs, bool create_graph = false) {
  std::vector<graft_tensor*> gradients(inputs.handles().size());
  detail::check(host().grad(output.handle(), inputs.handles().data(), gradients.size(),
                            create_graph ? GRAFT_GRAD_CREATE_GRAPH : 0, gradients.data()));
  return detail::adopt_all(gradients);
}

/// What the backward pass of a custom function is given.
struct Backward {
  std::vector<Tensor> gradients;  ///< One for each output.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// A custom autograd function: returns `outputs`, which were computed from `inputs` without
/// gradients, with `backward` as their derivative. It returns one gradient for each input.
inline std::vector<Tensor> with_backward(const Tensors& inputs, const Tensors& outputs,
                                         std::function<std::vector<Tensor>(const Backward&)> backward) {
  const Function function([backward = std::move(backward)](const MapView& in, const Map& out) {
    out.set("gradients",
            Tensors(backward({in.tensors("gradients"), in.tensors("inputs"), in.tensors("outputs")})));
  });
  std::vector<graft_tensor*> results(outputs.handles().size());
  detail::check(host().attach_backward(inputs.handles().data(), inputs.handles().size(),
                                       outputs.handles().data(), results.size(), function.handle(),
                                       results.data()));
  return detail::adopt_all(results);
}

}  // namespace graft
