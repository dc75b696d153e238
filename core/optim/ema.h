// An exponential moving average of one network's trained parameters, in float32.
// Buffers and frozen parameters are not averaged: the averaged network uses their current values.
#pragma once

#include "optim/settings.h"
#include "tensor/variable.h"

namespace graft::core {

class Ema {
 public:
  /// It starts as a copy of the parameters.
  Ema(EmaSettings settings, const std::vector<Variable>& parameters);

  /// One EMA update, which the optimizer applies: average += share * (parameter - average).
  struct Move {
    std::span<const Tensor> averages;
    double share = 0;
  };
  /// Counts an update, and returns its Move.
  Move next_move() { return {averages_, 1 - settings_.decay_at(++updates_)}; }
  /// Exchanges the parameters' memory with the averages'. A second call undoes it.
  void swap();

  int64_t updates() const { return updates_; }
  /// By the parameters' full names.
  NamedTensors averages() const;
  /// A parameter that `saved` lacks keeps its average.
  void restore(const Arrays& saved, int64_t updates);

 private:
  EmaSettings settings_;
  std::vector<std::string> names_;
  std::vector<Tensor> weights_;
  std::vector<Tensor> averages_;
  int64_t updates_ = 0;
};

}  // namespace graft::core
