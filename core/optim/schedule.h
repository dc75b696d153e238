// Learning rates as functions of the step. They have no state, so a resume has none to restore.
#pragma once

#include "config/config.h"

namespace graft::core {

class Schedule {
 public:
  /// `base` is the optimizer's `lr`, which is the peak of every schedule.
  Schedule(const Section& section, double base);

  /// The rate of step `step`, counted from 1.
  double rate(int64_t step, const Timeline& timeline) const;

 private:
  enum class Kind : uint8_t { constant, linear, cosine, multi_step, cyclic_warmup };

  double cyclic_rate(int64_t step, const Timeline& timeline) const;

  Kind kind_;
  double base_;
  Length warmup_;
  double start_ = 0;
  bool by_epoch_ = false;
  Length length_;
  double floor_ = 0;
  double cycles_ = 0;
  std::vector<Length> milestones_;
  double gamma_ = 1;
  Length cycle_;
  Length first_cycle_;
};

}  // namespace graft::core
