// The dynamic loss scale that keeps float16 gradients from vanishing.
#pragma once

#include <cstdint>

namespace graft::core {

class LossScale {
 public:
  /// With a `growth_interval` of 0 it stays as it is.
  LossScale(double initial, int64_t growth_interval) : scale_(initial), growth_interval_(growth_interval) {}

  double value() const { return scale_; }
  /// Call after every update. A skipped one halves the scale; `growth_interval` good ones in a row double it.
  void update(bool skipped);

  int64_t good_updates() const { return good_updates_; }
  void restore(double scale, int64_t good_updates) {
    scale_ = scale;
    good_updates_ = good_updates;
  }

 private:
  double scale_;
  int64_t growth_interval_;
  int64_t good_updates_ = 0;
};

}  // namespace graft::core
