// The dynamic loss scale that keeps float16 gradients from vanishing. It lives on the device.
#pragma once

#include "tensor/tensor.h"

namespace graft::core {

class LossScale {
 public:
  LossScale(double initial, int64_t growth_interval);

  /// A float32 scalar, which update() changes in place.
  const Tensor& tensor() const { return scale_; }
  /// Call after every update, with a float32 scalar that is 1 if it was skipped. That halves the scale, and
  /// `growth_interval` good updates in a row double it.
  void update(const Tensor& skip) const;

  /// These wait for the device.
  double value() const { return scale_.item<double>(); }
  int64_t good_updates() const { return good_updates_.item<int64_t>(); }
  void restore(double scale, int64_t good_updates) const;

 private:
  Tensor scale_;
  int64_t growth_interval_;
  Tensor good_updates_;
};

}  // namespace graft::core
