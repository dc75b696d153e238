// Update rules: Adam, AdamW and SGD. A rule has options, and no state of its own.
#pragma once

#include "config/config.h"
#include "tensor/tensor.h"

namespace graft::core {

/// A float32 tensor that an optimizer keeps for each parameter. It starts at zero.
struct StateSpec {
  std::string name;
  bool is_scalar = false;  ///< Otherwise it has the parameter's shape.
};

/// Parameters that have a gradient, and share a rate and a weight decay. All tensors are contiguous.
struct UpdateGroup {
  std::vector<Tensor> weights;
  std::vector<Tensor> gradients;           ///< They may be overwritten.
  std::vector<std::vector<Tensor>> state;  ///< By StateSpec, and then by parameter.
  std::vector<Tensor> averages;            ///< The weights' EMA; empty if there is none.
  double rate = 0;
  double weight_decay = 0;
  double gradient_factor = 1;  ///< Multiplies the gradients, to unscale and clip them.
  double average_share = 0;    ///< How far the averages move towards the new weights.
  /// On a GPU: a float32 scalar that is 1 if nothing must change. There is then no factor and no average.
  Tensor skip;
};

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  virtual std::vector<StateSpec> state() const = 0;
  virtual void update(const UpdateGroup& group) const = 0;
};

struct OptimizerKind {
  std::string name;
  double default_weight_decay;
  /// Reads its own options.
  std::shared_ptr<const Optimizer> (*make)(const Section& section);
};

/// The optimizer that the section's `use` names.
const OptimizerKind& read_optimizer_kind(const Section& section);

}  // namespace graft::core
