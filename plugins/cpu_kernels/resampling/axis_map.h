// Operators on channels-last images that are one sparse matrix down the rows and another across the columns.
// The backward pass is the same with both transposed, so it gathers too, and any thread can take any row.
#pragma once

#include <functional>
#include <optional>

#include "operands.h"

namespace cpu_kernels {

/// y[to] += weight · x[from], along one axis.
struct AxisTerm {
  Index to;
  Index from;
  double weight;
};

struct AxisMap {
  /// Longer axes, and maps with more terms, are left to LibTorch.
  static constexpr Index limit = 1 << 20;

  Index length = 0;  ///< Of y.
  std::vector<AxisTerm> terms;
};

/// The map of the rows (axis 0) or the columns (1) of an x that has `length` of them. None declines the call.
using MapOfAxis = std::function<std::optional<AxisMap>(size_t axis, Index length)>;

/// Whether LibTorch takes it for channels-last. There may be gaps, as in a part of a concatenation.
bool has_whole_pixels(const Operand& image);

Results resample(const Operand& x, const MapOfAxis& map_of);
/// For an operator whose backward pass is told the shape of x. The result has the gradient's format.
Results resample_backward(const Operand& gradient, std::span<const Index> shape, const MapOfAxis& map_of);
/// For one that is given x, whose format the result has.
Results resample_backward(const Operand& gradient, const Operand& x, const MapOfAxis& map_of);

}  // namespace cpu_kernels
