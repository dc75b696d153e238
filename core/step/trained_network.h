// A trained network's optimizer, gradient reducer and EMA.
#pragma once

#include "distributed/reducer.h"
#include "experiment/buffers.h"
#include "experiment/settings.h"
#include "optim/ema.h"
#include "optim/network_optimizer.h"

namespace graft::core {

struct TrainedNetwork {
  TrainedNetwork(const OptimizerSettings& settings, const std::vector<Variable>& variables,
                 const Group& group, const Settings& run)
      : optimizer(settings, variables,
                  run.shard_optimizer ? OptimizerShard{group.rank(), group.size()} : OptimizerShard()),
        weights(tensors_of(optimizer.parameters())),
        buffers(variables),
        reducer(group, weights, run.bucket_bytes) {
    if (settings.ema.enabled()) ema.emplace(settings.ema, optimizer.parameters());
  }

  void clear_gradients() const {
    for (const Tensor& weight : weights) weight.mutable_grad().reset();
  }

  NetworkOptimizer optimizer;
  std::vector<Tensor> weights;  ///< Those that the optimizer trains.
  Buffers buffers;
  GradientReducer reducer;
  std::optional<Ema> ema;
};

/// By network.
using TrainedNetworks = std::map<std::string, TrainedNetwork>;

/// Puts the averaged (EMA) weights in place for as long as it lives.
class EmaWeightsScope {
 public:
  explicit EmaWeightsScope(Ema& ema) : averages_{&ema} { swap(); }
  explicit EmaWeightsScope(TrainedNetworks& networks) {
    for (auto& [network, trained] : networks) {
      if (trained.ema) averages_.push_back(&*trained.ema);
    }
    swap();
  }
  EmaWeightsScope(const EmaWeightsScope&) = delete;
  EmaWeightsScope& operator=(const EmaWeightsScope&) = delete;
  ~EmaWeightsScope() { swap(); }

 private:
  void swap() {
    for (Ema* ema : averages_) ema->swap();
  }

  std::vector<Ema*> averages_;
};

}  // namespace graft::core
