// Activations, on stretches of memory that are in the cache.
#pragma once

#include <string_view>

#include "simd.h"

namespace cpu_kernels {

/// Results may lie where operands do.
struct Activation {
  std::string_view name;
  void (*apply)(float* y, const float* x, Index length);
  /// of_x = gradient · f′(x)
  void (*differentiate)(float* of_x, const float* gradient, const float* x, Index length);
  /// Both, from one exponential.
  void (*apply_and_differentiate)(float* y, float* of_x, const float* gradient, const float* x, Index length);

  /// Null if there is none of that name.
  static const Activation* named(std::string_view name);
};

}  // namespace cpu_kernels
