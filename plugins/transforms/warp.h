// Affine maps of a picture and its masks, which keep their sizes.
#pragma once

#include "common.h"

namespace transforms {

/// To the right and down.
struct Point {
  double x = 0;
  double y = 0;
};

/// About `centre`: a shear, a clockwise turn and a change of scale. Then a shift.
struct Motion {
  Point centre;  ///< In pixels from the picture's middle.
  Point shear;   ///< In degrees.
  double degrees = 0;
  double scale = 1;
  Point shift;  ///< In pixels.
};

class Warp {
 public:
  /// Reads the options `interpolation`, `fill` and `mask_fill`.
  Warp(const Options& options, const std::vector<double>& usual_fill);

  void open(const MapView& data);
  void operator()(const Map& sample, const Motion& motion) const;

 private:
  bool bilinear_;
  std::vector<double> fill_;
  double mask_fill_;
  std::vector<Grid> masks_;
};

}  // namespace transforms
