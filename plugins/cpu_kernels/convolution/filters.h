// Taking a weight to the domain of minimal filtering and back. Each of its filters is one tile.
#pragma once

#include "convolution/tiles.h"

namespace cpu_kernels {

/// A matrix of filters, whose vectors run along its rows. With a stride of 2, a filter of 3 x 3 counts as one
/// of 4 x 4 whose last row and column are zeros.
struct Filters {
  /// The columns are the channels of y, or else those of x.
  Filters(const Convolution& conv, bool along_y);

  /// Whether this plane of the domain is all zeros. On the way back, it is not read.
  bool is_void(Index plane) const;

  AnyMatrix first_taps;
  Index side;
  Index stride;
};

/// `columns` must begin a panel. The first filter goes to the start of `domain`.
void to_domain(const Filters& filters, Range rows, Range columns, const Domain& domain);
void from_domain(const Filters& filters, Range rows, Range columns, const Domain& domain, bool add);

}  // namespace cpu_kernels
