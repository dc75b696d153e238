// The matrices of minimal filtering (Lavin and Gray, arXiv:1509.09308), made at compile time.
//
// Four outputs y of a filter g over the inputs d are Aᵀ[(G g) ⊙ (Bᵀ d)]. G and A evaluate polynomials
// at some points and at infinity, and B interpolates between those.
#pragma once

#include "simd.h"

namespace cpu_kernels {

/// The outputs along each side of a tile.
constexpr Index tile_side = 4;

struct Transform {
  Index outputs = 0;
  Index inputs = 0;
  std::array<std::array<double, 6>, 6> entries{};

  constexpr Transform transposed() const {
    Transform result{inputs, outputs};
    for (size_t i = 0; i < entries.size(); ++i) {
      for (size_t j = 0; j < entries.size(); ++j) result.entries[j][i] = entries[i][j];
    }
    return result;
  }
};

/// Each takes one of a convolution's three arrays to the domain where they are multiplied.
struct Transforms {
  Transform x;       ///< Bᵀ
  Transform y;       ///< A
  Transform weight;  ///< G
};

template <size_t Points>
constexpr Transforms toom_cook(const std::array<double, Points>& points) {
  constexpr Index size = Points + 1;
  constexpr Index taps = size + 1 - tile_side;
  Transforms result{{size, size}, {size, tile_side}, {size, taps}};
  for (size_t i = 0; i <= Points; ++i) {
    // The polynomial that is zero at all the other points, and its value at this one.
    std::array<double, 6>& polynomial = result.x.entries[i];
    polynomial[0] = 1;
    double value = 1;
    for (size_t other = 0; other < Points; ++other) {
      if (other == i) continue;
      for (size_t j = Points + 1; j-- > 0;)
        polynomial[j] = (j > 0 ? polynomial[j - 1] : 0) - (points[other] * polynomial[j]);
      if (i < Points) value *= points[i] - points[other];
    }
    double power = 1;
    for (size_t j = 0; i < Points && j < tile_side; power *= points[i], ++j) {
      result.y.entries[i][j] = power;
      if (std::cmp_less(j, taps)) result.weight.entries[i][j] = power / value;
    }
  }
  result.y.entries[Points][tile_side - 1] = 1;
  result.weight.entries[Points][taps - 1] = 1;
  return result;
}

// Points near 1 keep the rounding error several times lower than the usual 0, ±1, ±2.
constexpr Transforms three_taps = toom_cook(std::array{0.0, 0.625, -0.625, 1.5, -1.5});
constexpr Transforms two_taps = toom_cook(std::array{0.0, 1.0, -1.0, 0.5});

/// The last entry that is not zero among those of `row` whose index has this parity; -1 if none is.
constexpr Index last_entry(const std::array<double, 6>& row, Index parity) {
  Index index = 4 + parity;
  while (index >= 0 && row[static_cast<size_t>(index)] == 0) index -= 2;
  return std::max<Index>(index, -1);
}

/// One output of a transform. Its even and odd terms are summed apart, since the outputs for the
/// points p and -p then have both sums in common, which the compiler computes once.
template <Transform T, Index Row>
HWY_INLINE Vec combine(const std::array<Vec, T.inputs>& in) {
  static constexpr std::array<double, 6> row = T.entries[Row];
  constexpr Index even = last_entry(row, 0);
  constexpr Index odd = last_entry(row, 1);
  // The terms up to `last`, divided by its coefficient.
  const auto terms = [&]<Index Last>(std::integral_constant<Index, Last>) {
    Vec sum = in[Last];
    unrolled<Last>([&](auto j) {
      constexpr auto factor = static_cast<float>(row[j] / row[Last]);
      if constexpr (factor != 0 && (Last - j) % 2 == 0) sum = hn::MulAdd(splat(factor), in[j], sum);
    });
    return sum;
  };
  constexpr Index first = odd < 0 || (even >= 0 && row[std::max<Index>(odd, 0)] != 1) ? even : odd;
  constexpr Index second = even + odd - first;
  Vec result = terms(std::integral_constant<Index, first>());
  if constexpr (row[first] != 1) result *= splat(static_cast<float>(row[first]));
  if constexpr (second >= 0) {
    result = hn::MulAdd(splat(static_cast<float>(row[second])),
                        terms(std::integral_constant<Index, second>()), result);
  }
  return result;
}

/// Applies a transform to both axes of a tile of vectors. It calls `read(i, j)` and then `write(i, j, value)`
/// row by row, with constants. The result is transposed, as all tiles in the domain are.
template <Transform T, class Read, class Write>
HWY_INLINE HWY_FLATTEN void transform_tile(const Read& read, const Write& write) {
  std::array<std::array<Vec, T.inputs>, T.outputs> columns;
  unrolled<T.inputs>([&](auto i) {
    std::array<Vec, T.inputs> row;
    unrolled<T.inputs>([&](auto j) { row[j] = read(i, j); });
    unrolled<T.outputs>([&](auto j) { columns[j][i] = combine<T, j>(row); });
  });
  unrolled<T.outputs>(
      [&](auto j) { unrolled<T.outputs>([&](auto i) { write(j, i, combine<T, i>(columns[j])); }); });
}

}  // namespace cpu_kernels
