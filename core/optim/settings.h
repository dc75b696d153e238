// The section `optim.<network>`.
#pragma once

#include "optim/optimizer.h"
#include "optim/schedule.h"

namespace graft::core {

/// Overrides for the parameters that it matches. If several groups match a parameter, they apply in order.
struct ParameterGroup {
  explicit ParameterGroup(const Section& section);

  bool takes(const std::string& name, int64_t rank) const;

  std::string key;
  std::vector<std::string> patterns;
  std::optional<int64_t> max_rank;
  std::optional<double> weight_decay;
  double rate_scale;
  bool frozen;
};

struct EmaSettings {
  explicit EmaSettings(const Section& section);

  bool enabled() const { return decay > 0; }
  /// The decay of update `count`, counted from 1. Both are float64 scalars.
  Tensor decay_at(const Tensor& count) const;

  double decay;
  std::string warmup;
  double inv_gamma;
  double power;
};

struct OptimizerSettings {
  OptimizerSettings(const Section& section, const ComponentFinder& find, int64_t batch_size,
                    at::ScalarType its_forward_type = at::kFloat);

  /// The rate of a step, before the scales of single parameters.
  double rate(int64_t step, const Timeline& timeline) const {
    return batch_factor * schedule->rate(step, timeline);
  }

  std::shared_ptr<const Optimizer> rule;
  std::shared_ptr<const Schedule> schedule;
  at::ScalarType forward_type;
  double batch_factor = 1;
  double weight_decay = 0;
  double clip_norm;
  std::vector<ParameterGroup> groups;
  EmaSettings ema;
};

}  // namespace graft::core
