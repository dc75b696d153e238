// Runs the plugins under `metrics` through one validation.
#pragma once

#include "eval/inference.h"

namespace graft::core {

class MetricTotals {
 public:
  explicit MetricTotals(const Experiment& experiment)
      : experiment_(&experiment), totals_(experiment.metrics.size()) {}

  /// Before a batch's forward passes: asks for the slots that the metrics read.
  void want_slots(Call& call) const;
  /// After them: adds the batch.
  void update(const Call& forward);

  /// Combines the ranks' totals, and returns the scores to all of them. Rank 0 gives the artefacts to
  /// `sinks`.
  Validation compute(const Group& group, int64_t step, const SampleSinks& sinks) const;

 private:
  struct Totals {
    void add(const NamedTensors& more_sums, const NamedTensors& more_rows);
    NamedTensors joined_rows() const;

    NamedTensors sums;
    std::map<std::string, std::vector<Tensor>> rows;  ///< In main memory.
  };

  const Experiment* experiment_;
  std::vector<Totals> totals_;  ///< By metric.
};

}  // namespace graft::core
