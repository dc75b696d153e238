// A trained network's optimizer, gradient reducer and EMA.
#pragma once

#include "distributed/reducer.h"
#include "optim/ema.h"
#include "optim/network_optimizer.h"

namespace graft::core {

struct TrainedNetwork {
  TrainedNetwork(const OptimizerSettings& settings, const std::vector<Variable>& variables,
                 const Group& group, int64_t bucket_bytes)
      : optimizer(settings, variables),
        weights(tensors_of(optimizer.parameters())),
        reducer(group, weights, bucket_bytes) {
    if (settings.ema.enabled()) ema.emplace(settings.ema, optimizer.parameters());
  }

  void clear_gradients() const {
    for (const Tensor& weight : weights) weight.mutable_grad().reset();
  }

  NetworkOptimizer optimizer;
  std::vector<Tensor> weights;  ///< Those that the optimizer trains.
  GradientReducer reducer;
  std::optional<Ema> ema;
};

/// By network.
using TrainedNetworks = std::map<std::string, TrainedNetwork>;

/// Puts the averaged (EMA) weights in place for as long as it lives.
class EmaWeightsScope {
 public:
  explicit EmaWeightsScope(TrainedNetworks& networks) : networks_(&networks) { swap(); }
  EmaWeightsScope(const EmaWeightsScope&) = delete;
  EmaWeightsScope& operator=(const EmaWeightsScope&) = delete;
  ~EmaWeightsScope() { swap(); }

 private:
  void swap() {
    for (auto& [network, trained] : *networks_) {
      if (trained.ema) trained.ema->swap();
    }
  }

  TrainedNetworks* networks_;
};

}  // namespace graft::core
