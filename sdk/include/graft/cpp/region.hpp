// Regions: the blocks of a model that `train.recompute` computes again in the backward pass, instead of
// keeping their activations. `region` in abi/host.h has the rules. Since ABI 1.1.
#pragma once

#include <graft/cpp/map.hpp>

#if GRAFT_ABI_MINOR >= 1

namespace graft {

/// Returns `block(inputs)`. The block may be called again after the hook has returned, so it must capture
/// nothing local by reference.
inline Map region(const Function& block, const MapView& inputs) {
  Map outputs;
  detail::check(host().region(block.handle(), inputs.handle(), outputs.mutable_handle()));
  return outputs;
}

/// The same for a block from one tensor to one tensor, such as a layer.
inline Tensor region(std::function<Tensor(const Tensor&)> block, const Tensor& input) {
  const Map inputs;
  inputs.set("input", input);
  return region(Function::of_tensor(std::move(block)), inputs)["output"];
}

namespace nn {

/// A layer, or several in a Sequential, as a region.
class Region {
 public:
  using Layer = std::function<Tensor(const Tensor&)>;

  explicit Region(Layer block) : block_(std::make_shared<const Layer>(std::move(block))) {}

  Tensor operator()(const Tensor& x) const {
    return region([block = block_](const Tensor& input) { return (*block)(input); }, x);
  }

 private:
  std::shared_ptr<const Layer> block_;
};

}  // namespace nn

}  // namespace graft

#endif
