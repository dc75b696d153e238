// One network's parameter groups and optimizer state.
#pragma once

#include "optim/ema.h"
#include "optim/settings.h"
#include "tensor/variable.h"

namespace graft::core {

/// Under distributed.shard_optimizer, each of `count` ranks updates its own parameters and keeps their state.
struct OptimizerShard {
  int rank = 0;
  int count = 1;
};

class NetworkOptimizer {
 public:
  /// Optimizes the trainable `variables`, and turns gradients off for those that a group freezes.
  NetworkOptimizer(OptimizerSettings settings, const std::vector<Variable>& variables,
                   OptimizerShard shard = {});

  const OptimizerSettings& settings() const { return settings_; }
  /// Takes over what a running job may change: the rates and the clipping.
  void update_settings(const OptimizerSettings& settings) {
    settings_.schedule = settings.schedule;
    settings_.clip_norm = settings.clip_norm;
  }
  /// The parameters that it trains, in the order of their declaration.
  const std::vector<Variable>& parameters() const { return parameters_; }

  bool is_sharded() const { return shard_.count > 1; }
  /// For each of those, the rank that updates it.
  const std::vector<int>& owners() const { return owners_; }

  /// Updates this shard's parameters that have a gradient; the others are left alone, decay and counts
  /// included. It also multiplies the gradients by a float64 scalar, if one is given, and updates the
  /// parameters' average. On a GPU, `skip` is a float32 scalar that is 1 if nothing must change; the host
  /// reads neither.
  void step(double rate, Ema* ema = nullptr, const Tensor& gradient_factor = {}, const Tensor& skip = {});

  /// This shard's moments and counts, named `<network>.<parameter>.<state>`.
  NamedTensors state() const;
  /// Takes the network's entries out of `saved`, and keeps this shard's.
  void restore(Arrays& saved);

 private:
  /// Parameters that one kernel call can update.
  struct Batch {
    double rate_scale;
    double weight_decay;
    std::vector<size_t> members;
  };

  /// A parameter's state, which is made when it is first needed.
  const Map& state_of(size_t index);
  /// Those of the batch that have a gradient. The averages of the others are moved at once.
  UpdateGroup gather(const Batch& batch, const Ema::Move& averaging);

  OptimizerSettings settings_;
  OptimizerShard shard_;
  std::vector<Variable> parameters_;
  std::vector<Batch> batches_;
  std::vector<int> owners_;
  std::vector<std::unique_ptr<Map>> states_;  ///< By parameter.
};

}  // namespace graft::core
