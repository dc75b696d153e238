// Update rules: the host's own Adam, AdamW and SGD, and those of plugins. A rule has options, and no state of
// its own.
#pragma once

#include "abi/map.h"
#include "config/config.h"
#include "plugin/registry.h"
#include "tensor/variable.h"

namespace graft::core {

/// Parameters that have a gradient, and share a rate and a weight decay. All tensors are contiguous.
struct UpdateGroup {
  /// Each parameter's state of this name.
  std::vector<Tensor> state(std::string_view name) const;

  std::vector<const char*> names;
  std::vector<Tensor> weights;
  std::vector<Tensor> gradients;  ///< They may be overwritten.
  std::vector<const Map*> states;
  std::vector<Tensor> averages;  ///< The weights' EMA; empty if there is none.
  double rate = 0;
  double weight_decay = 0;
  at::ScalarType forward_type = at::kFloat;
  double gradient_factor = 1;  ///< Multiplies the gradients, to unscale and clip them.
  double average_share = 0;    ///< How far the averages move towards the new weights.
  /// On a GPU: a float32 scalar that is 1 if nothing must change. There is then no factor and no average.
  Tensor skip;
};

class Optimizer {
 public:
  /// For the host's keys of these names.
  struct Defaults {
    double weight_decay = 0;
    double clip_norm = 0;
  };

  virtual ~Optimizer() = default;

  virtual Defaults defaults() const { return {}; }
  /// Sees all that it is to train, and may refuse it.
  virtual void open(const std::vector<Variable>& /*parameters*/) const {}
  /// New tensors, by name.
  virtual Map first_state(const Variable& parameter) const = 0;
  virtual void update(const UpdateGroup& group) const = 0;
};

std::vector<std::string> built_in_optimizers();

/// The optimizer that the section's `use` names. It reads its own options.
std::shared_ptr<const Optimizer> make_optimizer(const Section& section, const ComponentFinder& find);

std::shared_ptr<const Optimizer> make_plugin_optimizer(const Component& component, const Section& section);

/// Whether one optimizer can go on from the other's state. Both are named as by `use`.
bool have_same_state(const std::string& one, const std::string& other);

}  // namespace graft::core
