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
    Tensor share;  ///< A float64 scalar.
  };
  /// Counts an update, and returns its Move. If the scalar `skip` is 1, it counts nothing and the share is 0.
  Move next_move(const Tensor& skip = {});
  /// Counts an update and makes it, where no optimizer does. `skip` is as above.
  void follow(const Tensor& skip);

  /// Exchanges the parameters' memory with the averages'. A second call undoes it.
  void swap();

  int64_t updates() const { return updates_.item<int64_t>(); }
  /// By the parameters' full names.
  NamedTensors averages() const;
  /// A parameter that `saved` lacks keeps its average.
  void restore(const Arrays& saved, int64_t updates);

 private:
  EmaSettings settings_;
  std::vector<std::string> names_;
  std::vector<Tensor> weights_;
  std::vector<Tensor> averages_;
  Tensor updates_;  ///< A float64 scalar on the device.
};

}  // namespace graft::core
