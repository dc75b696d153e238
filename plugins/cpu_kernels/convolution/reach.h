// Which positions of x and y meet under a kernel, along one axis.
#pragma once

#include <numeric>

#include "convolution/convolution.h"

namespace cpu_kernels {

/// The taps of one position that meet no padding, and the positions that they meet in the other array.
struct Reach {
  Index count = 0;
  Index tap = 0;
  Index tap_step = 1;
  Index other = 0;
  Index other_step = 0;

  /// For each position of y.
  static std::vector<Reach> into_x(const Axis& axis, Index y_length, Index x_length) {
    std::vector<Reach> all(y_length);
    for (Index i = 0; i < y_length; ++i) {
      const Index start = (i * axis.stride) - axis.padding;
      const Index first = divide_up(std::max<Index>(-start, 0), axis.dilation);
      const Index end = std::min(divide_up(std::max<Index>(x_length - start, 0), axis.dilation), axis.kernel);
      if (first < end) all[i] = {end - first, first, 1, start + (first * axis.dilation), axis.dilation};
    }
    return all;
  }

  /// For each position of x.
  static std::vector<Reach> into_y(const Axis& axis, Index x_length, Index y_length) {
    const Index common = std::gcd(axis.stride, axis.dilation);
    std::vector<Reach> all(x_length, {0, 0, axis.stride / common, 0, -axis.dilation / common});
    for (Index tap = axis.kernel; tap-- > 0;) {
      for (Index i = 0; i < y_length; ++i) {
        const Index met = (i * axis.stride) + (tap * axis.dilation) - axis.padding;
        if (met >= 0 && met < x_length)
          all[met] = {all[met].count + 1, tap, all[met].tap_step, i, all[met].other_step};
      }
    }
    return all;
  }
};

}  // namespace cpu_kernels
