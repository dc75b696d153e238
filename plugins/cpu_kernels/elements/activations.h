// Activations, on stretches of memory that are in the cache.
#pragma once

#include <string_view>

#include "numbers.h"

namespace cpu_kernels {

/// Results may lie where operands do.
struct Activation {
  std::string_view name;
  void (*apply)(Numbers y, Numbers x, Index length);
  /// of_x = gradient · f′(x)
  void (*differentiate)(Numbers of_x, Numbers gradient, Numbers x, Index length);
  /// Both, from one exponential.
  void (*apply_and_differentiate)(Numbers y, Numbers of_x, Numbers gradient, Numbers x, Index length);

  /// Null if there is none of that name.
  static const Activation* named(std::string_view name);
};

}  // namespace cpu_kernels
