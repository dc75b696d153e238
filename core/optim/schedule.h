// Learning rates as functions of the step. They have no state, so a resume has none to restore.
#pragma once

#include "config/config.h"
#include "plugin/registry.h"

namespace graft::core {

class Schedule {
 public:
  virtual ~Schedule() = default;

  /// The rate of step `step`, counted from 1.
  virtual double rate(int64_t step, const Timeline& timeline) const = 0;
};

std::vector<std::string> built_in_schedules();

/// The schedule that the section's `use` names. `peak` is the optimizer's `lr`.
std::shared_ptr<const Schedule> make_schedule(const Section& section, double peak,
                                              const ComponentFinder& find);

}  // namespace graft::core
