// A destination for what a running job reports: a file, TensorBoard, the log.
#pragma once

#include "base/means.h"
#include "report/artefacts.h"

namespace graft::core {

struct RunProgress {
  int64_t step = 0;
  int64_t total_steps = 0;
  double steps_per_second = 0;  ///< A recent average; 0 before the first step.

  double eta_seconds() const { return static_cast<double>(total_steps - step) / steps_per_second; }
};

/// Counts in equal bins from `min` to `max`.
struct Histogram {
  double min = 0;
  double max = 0;
  double sum = 0;
  double sum_of_squares = 0;
  std::vector<double> counts;
};

/// An artefact whose files have just been written.
struct ArtefactReport {
  const Artefact& artefact;
  const std::vector<ArtefactFile>& files;
  bool from_validation;
};

/// A sink overrides what concerns it. Only rank 0 has sinks, and the training thread calls all but sync().
class Sink {
 public:
  virtual ~Sink() = default;

  /// Called after every step, with rank 0's own values.
  virtual void step_done(const RunProgress& /*progress*/, const Values& /*values*/) {}
  /// How far a validation or a sampling has come.
  virtual void working(const RunProgress& /*progress*/, const std::string& /*label*/, int64_t /*done*/,
                       int64_t /*total*/) {}
  /// One line of metrics: means over all ranks since the line before, and a validation's results.
  virtual void metrics(const RunProgress& /*progress*/, const Values& /*values*/) {}
  virtual void epoch_done(int64_t /*step*/, int64_t /*epoch*/, const Values& /*means*/) {}
  virtual void histogram(int64_t /*step*/, const std::string& /*tag*/, const Histogram& /*histogram*/) {}
  virtual void artefact(int64_t /*step*/, const ArtefactReport& /*report*/) {}
  /// Makes what it has written durable. The saving thread calls it before each checkpoint.
  virtual void sync() {}
  /// `state` is "finished", "stopped" or "failed".
  virtual void finish(const RunProgress& /*progress*/, const std::string& /*state*/,
                      const std::string& /*reason*/) {}
};

/// The values of these groups that have no further slash in their names: the loss terms, and the model's
/// metrics.
inline Values headline(const Values& values, std::initializer_list<std::string_view> groups) {
  Values shown;
  for (const auto& [name, value] : values) {
    const bool top_level = std::ranges::count(name, '/') == 1;
    if (top_level && std::ranges::count(groups, std::string_view(name).substr(0, name.find('/'))) > 0)
      shown[name] = value;
  }
  return shown;
}

}  // namespace graft::core
