#include "convolution/filters.h"

#include "columns.h"

namespace cpu_kernels {
namespace {

/// A vector of filters that lie `apart`, with a tap in each entry.
template <Index Count>
using Taps = std::array<Vec, Count>;

template <Index Count, class Number>
HWY_INLINE Taps<Count> load_taps(const Number* first, Index apart) {
  Taps<Count> taps;
  if constexpr (squares_pay) {
    Square rows;
    unrolled<lanes>([&](auto i) { rows[i] = load(first + (i * apart), Count); });
    const Square square = transposed(rows);
    unrolled<Count>([&](auto i) { taps[i] = square[i]; });
  } else {
    unrolled<divide_up(Count, 4)>([&](auto part) {
      constexpr Index start = std::min<Index>(4 * part, Count - 4);
      const Columns four = load_columns(first + start, apart);
      unrolled<4>([&](auto i) { taps[start + i] = four[i]; });
    });
  }
  return taps;
}

template <Index Count>
HWY_INLINE void store_taps(float* first, Index apart, const Taps<Count>& taps) {
  if constexpr (squares_pay) {
    Square columns;
    unrolled<lanes>([&](auto i) { columns[i] = taps[std::min<Index>(i, Count - 1)]; });
    const Square rows = transposed(columns);
    unrolled<lanes>([&](auto i) { store(first + (i * apart), rows[i], Count); });
  } else {
    unrolled<divide_up(Count, 4)>([&](auto part) {
      constexpr Index start = std::min<Index>(4 * part, Count - 4);
      store_columns(first + start, apart, {taps[start], taps[start + 1], taps[start + 2], taps[start + 3]},
                    false);
    });
  }
}

/// The last filters of a row, filled up to a vector of them.
class FewFilters {
 public:
  FewFilters(Numbers first, Index count, Index taps, Index apart)
      : theirs_{first, std::max<Index>(count, 0), taps, apart} {}

  const float* read() {
    copy_matrix(own(), theirs_);
    return memory_.data();
  }
  float* data() { return memory_.data(); }
  void write() { copy_matrix(theirs_, own()); }

 private:
  AnyMatrix own() { return {memory_.data(), theirs_.rows, theirs_.columns, theirs_.columns}; }

  AnyMatrix theirs_;
  std::array<float, lanes * line> memory_{};
};

template <Transform T, Index Stride, Index Side>
struct FilterTransform {
  static constexpr Index count = Side * Side;
  static constexpr Index phases = Stride * Stride;

  /// Calls `body(filters, how many, place in the domain)` for each vector.
  template <class Body>
  static HWY_INLINE void for_vectors_of(const AnyMatrix all, const Domain domain, const Body& body) {
    for (Index row = 0; row < all.rows; ++row) {
      for (Index column = 0; column < round_up(all.columns, line); column += lanes) {
        const Numbers first = all.row(row) + (column * all.column_stride);
        const Index ahead = all.row_stride > all.column_stride ? 2 * all.row_stride : 6 * line;
        unrolled<lanes>(
            [&](auto i) { prefetch<wide_vectors ? 2 : 3>(first, ahead + (i * all.column_stride)); });
        Domain place = domain.from(row, column);
        place.first.data += column % line;
        body(first, all.columns - column, place);
      }
    }
  }

  static HWY_INLINE Points points_of(const Domain& place, Index phase) {
    return {place.plane(phase).data, phases * place.plane_stride, place.first.row_stride};
  }

  /// Calls `body(tap)` for this entry of a phase, unless it is one of the zeros.
  template <Index Phase, Index I, Index J, class Body>
  static HWY_INLINE void at_tap(const Body& body) {
    constexpr Index row = (I * Stride) + (Phase / 2);
    constexpr Index column = (J * Stride) + (Phase % 2);
    if constexpr (row < Side && column < Side) body((row * Side) + column);
  }

  static HWY_FLATTEN void enter(const AnyMatrix all, const Domain domain) {
    for_vectors_of(all, domain, [&](Numbers first, Index left, const Domain& place) {
      const Index apart = all.column_stride;
      const Taps<count> taps =
          HWY_LIKELY(left >= lanes)
              ? first.visit([&](const auto* from) { return load_taps<count>(from, apart); })
              : load_taps<count>(FewFilters(first, left, count, apart).read(), count);
      unrolled<phases>([&](auto phase) {
        Points points = points_of(place, phase);
        transform_tile<T>(
            [&](auto i, auto j) {
              Vec value = splat(0);
              at_tap<phase, i, j>([&](Index tap) { value = taps[tap]; });
              return value;
            },
            [&](auto /*i*/, auto /*j*/, Vec value) { store(points.next(), value); });
      });
    });
  }

  static HWY_FLATTEN void leave(const AnyMatrix all, const Domain domain, bool add) {
    for_vectors_of(all, domain, [&](Numbers first, Index left, const Domain& place) {
      std::optional<FewFilters> few;
      if (HWY_UNLIKELY(left < lanes)) few.emplace(first, left, count, all.column_stride).read();
      float* to = few ? few->data() : first.floats();
      const Index apart = few ? count : all.column_stride;
      Taps<count> taps;
      if (add) {
        taps = load_taps<count>(to, apart);
      } else {
        unrolled<count>([&](auto tap) { taps[tap] = splat(0); });
      }
      unrolled<phases>([&](auto phase) {
        Points points = points_of(place, phase);
        transform_tile<T.transposed()>(
            [&](auto /*i*/, auto /*j*/) { return load(points.next()); },
            [&](auto i, auto j, Vec value) { at_tap<phase, i, j>([&](Index tap) { taps[tap] += value; }); });
      });
      store_taps<count>(to, apart, taps);
      if (few) few->write();
    });
  }
};

template <class Body>
void with_transform(const Filters& filters, const Body& body) {
  if (filters.stride == 1) {
    body(FilterTransform<three_taps.weight, 1, 3>());
  } else if (filters.side == 3) {
    body(FilterTransform<two_taps.weight, 2, 3>());
  } else {
    body(FilterTransform<two_taps.weight, 2, 4>());
  }
}

}  // namespace

Filters::Filters(const Convolution& conv, bool along_y)
    : first_taps{conv.weight, conv.y.channels, conv.x.channels, conv.x.channels * conv.taps(), conv.taps()},
      side(conv.vertical.kernel),
      stride(conv.vertical.stride) {
  if (along_y) first_taps = first_taps.transposed();
}

// An odd phase then has one tap, and the last point, at infinity, takes only the second.
bool Filters::is_void(Index plane) const {
  constexpr Index points = two_taps.weight.outputs;
  const Index point = plane / 4;
  return stride == 2 && side == 3 &&
         ((plane % 2 == 1 && point / points == points - 1) ||
          (plane / 2 % 2 == 1 && point % points == points - 1));
}

void to_domain(const Filters& filters, Range rows, Range columns, const Domain& domain) {
  with_transform(filters, [&](auto kind) { kind.enter(filters.first_taps.block(rows, columns), domain); });
}

void from_domain(const Filters& filters, Range rows, Range columns, const Domain& domain, bool add) {
  with_transform(filters,
                 [&](auto kind) { kind.leave(filters.first_taps.block(rows, columns), domain, add); });
}

}  // namespace cpu_kernels
