// Minimal filtering along one axis, for three taps: four outputs take 6 multiplications for each pair of
// channels instead of 12. The outputs of a tile lie a dilation apart, and vectors run along neighbouring
// tiles.
#include <bit>

#include "columns.h"
#include "convolution/convolution.h"
#include "convolution/toom_cook.h"

namespace cpu_kernels {
namespace {

constexpr Index points = three_taps.x.outputs;

/// Takes vectors of tiles out of a signal, and puts them back. Whatever lies outside the signal is zero.
class Comb {
 public:
  explicit Comb(Index dilation) : dilation_(dilation) {
    // With a dilation below a vector's length, two rounds of taking every other stretch sort out the four
    // places.
    for (Index lane = 0; dilation < lanes && lane < lanes; ++lane) {
      for (const Index odd : {0, 1}) {
        const Index place = (((lane / dilation * 2) + odd) * dilation) + (lane % dilation);
        apart_[odd][lane] = static_cast<int32_t>(place);
        together_[place / lanes][place % lanes] = static_cast<int32_t>((odd * lanes) + lane);
      }
    }
  }

  /// The tiles that cover this many outputs, in whole vectors.
  Index tiles(Index length) const { return round_up(length, tile_side * step()) / tile_side; }
  /// From one to the next of the four vectors that a vector of tiles covers.
  Index step() const { return std::max(dilation_, lanes); }
  /// The first output of a tile that begins a vector.
  Index start(Index tile) const { return (tile / dilation_ * tile_side * dilation_) + (tile % dilation_); }

  template <Index Count>
  HWY_INLINE std::array<Vec, Count> read(Numbers signal, Index length, Index first) const {
    std::array<Vec, Count> all;
    if (dilation_ >= lanes) {
      unrolled<Count>([&](auto i) { all[i] = padded_load(signal, length, first + (i * dilation_)); });
      return all;
    }
    const auto sorted = [&](Index from) {
      Columns v;
      unrolled<4>([&](auto i) { v[i] = padded_load(signal, length, from + (i * lanes)); });
      const auto [even01, odd01] = shuffled(v[0], v[1], apart_);
      const auto [even23, odd23] = shuffled(v[2], v[3], apart_);
      const auto [place0, place2] = shuffled(even01, even23, apart_);
      const auto [place1, place3] = shuffled(odd01, odd23, apart_);
      return Columns{place0, place1, place2, place3};
    };
    const Columns leading = sorted(first);
    const Columns trailing = sorted(first + (2 * dilation_));
    unrolled<Count>([&](auto i) { all[i] = i < 4 ? leading[i % 4] : trailing[(i + 2) % 4]; });
    return all;
  }

  /// It adds the signal `residual`, unless that is null.
  HWY_INLINE void write(Numbers signal, Index length, Index first, Columns v, Numbers residual) const {
    if (dilation_ < lanes) {
      const auto [even01, even23] = shuffled(v[0], v[2], together_);
      const auto [odd01, odd23] = shuffled(v[1], v[3], together_);
      const auto [v0, v1] = shuffled(even01, odd01, together_);
      const auto [v2, v3] = shuffled(even23, odd23, together_);
      v = {v0, v1, v2, v3};
    }
    unrolled<4>([&](auto i) {
      const Index at = std::min(first + (i * step()), length);
      store(signal + at, residual == nullptr ? v[i] : v[i] + load(residual + at, length - at), length - at);
    });
  }

 private:
  using Orders = std::array<std::array<int32_t, lanes>, 2>;

  static HWY_INLINE std::array<Vec, 2> shuffled(Vec low, Vec high, const Orders& orders) {
    return {hn::TwoTablesLookupLanes(Floats(), low, high, hn::SetTableIndices(Floats(), orders[0].data())),
            hn::TwoTablesLookupLanes(Floats(), low, high, hn::SetTableIndices(Floats(), orders[1].data()))};
  }

  static HWY_INLINE Vec padded_load(Numbers signal, Index length, Index first) {
    return HWY_LIKELY(first >= 0 && first + lanes <= length) ? load(signal + first)
                                                             : load_at_edge(signal, length, first);
  }
  static HWY_NOINLINE Vec load_at_edge(Numbers signal, Index length, Index first) {
    std::array<float, lanes> values{};
    for (Index i = std::max<Index>(first, 0); i < std::min(first + lanes, length); ++i)
      values[i - first] = signal[i];
    return load(values.data());
  }

  Index dilation_;
  Orders apart_{};
  Orders together_{};
};

/// For each point, a matrix of channels by the tiles of a piece.
class PointMatrices {
 public:
  /// A product's b is best packed.
  PointMatrices(Index channels, Index tiles, bool is_packed, Scratch& scratch)
      : channels_(channels),
        tiles_(tiles),
        stride_(skewed(skewed(channels * line) * (skewed(tiles) / line))),
        first_{scratch.reserve(points * stride_), is_packed ? line : skewed(tiles),
               is_packed ? skewed(channels * line) : line} {}

  Index tiles() const { return tiles_; }
  Panels operator[](Index point) const {
    return {first_.data + (point * stride_), first_.row_stride, first_.panel_stride};
  }
  /// Unless it is packed.
  Matrix matrix(Index point) const { return {(*this)[point].data, channels_, tiles_, first_.row_stride}; }
  float* at(Index point, Index channel, Index tile) const {
    return first_.data + (point * stride_) + (channel * first_.row_stride) +
           ((tile / line) * first_.panel_stride) + (tile % line);
  }

 private:
  Index channels_;
  Index tiles_;
  Index stride_;
  Panels first_;
};

/// The tiles of all signals, in pieces whose matrices fit the cache.
class SignalTiles {
 public:
  SignalTiles(const Images& y, Index channels, Index dilation)
      : comb_(dilation),
        signals_(y.count),
        parts_(Split::at_most(
            {0, comb_.tiles(y.width)},
            std::clamp<Index>((wide_vectors ? 12 << 10 : 6 << 10) / channels, 4 * line, 16 * line), line)) {}

  Index count() const { return signals_ * parts_.count(); }

  template <Transform T>
  HWY_FLATTEN PointMatrices enter(const Images& from, Index padding, Index piece, bool packs,
                                  Scratch& scratch) const {
    const Range tiles = parts_[piece % parts_.count()];
    const PointMatrices to(from.channels, tiles.size(), packs, scratch);
    const auto starts = starts_of(tiles);
    for (Index channel = 0; channel < from.channels; ++channel) {
      from.at(piece / parts_.count(), channel).visit([&](const auto* signal) {
        for (Index i = 0; i < tiles.size(); i += lanes) {
          const Index first = starts[i / lanes] - padding;
          fetch_next(signal, from.channel_stride, first);
          const std::array<Vec, T.inputs> in = comb_.read<T.inputs>(signal, from.width, first);
          unrolled<points>([&](auto p) { store(to.at(p, channel, i), combine<T, p>(in)); });
        }
      });
    }
    return to;
  }

  HWY_FLATTEN void leave(const PointMatrices from, const Images& to, Range channels, Index piece,
                         const float* bias, Numbers residual) const {
    const Range tiles = parts_[piece % parts_.count()];
    const auto starts = starts_of(tiles);
    Images others = to;
    others.data = residual;
    for (Index row = 0; row < channels.size(); ++row) {
      const Numbers signal = to.at(piece / parts_.count(), channels.begin + row);
      const Numbers other =
          residual == nullptr ? residual : others.at(piece / parts_.count(), channels.begin + row);
      const Vec offset = splat(bias == nullptr ? 0 : bias[channels.begin + row]);
      for (Index i = 0; i < tiles.size(); i += lanes) {
        fetch_next(signal, to.channel_stride, starts[i / lanes]);
        if (other != nullptr) fetch_next(other, to.channel_stride, starts[i / lanes]);
        std::array<Vec, points> in;
        unrolled<points>([&](auto p) { in[p] = load(from.at(p, row, i)); });
        Columns out;
        unrolled<4>([&](auto j) { out[j] = combine<three_taps.y.transposed(), j>(in) + offset; });
        comb_.write(signal, to.width, starts[i / lanes], out, other);
      }
    }
  }

 private:
  std::array<Index, 16 * panel_vectors> starts_of(Range tiles) const {
    std::array<Index, 16 * panel_vectors> starts{};
    for (Index i = 0; i < tiles.size(); i += lanes) starts[i / lanes] = comb_.start(tiles.begin + i);
    return starts;
  }

  /// Short stretches of many channels are more than the processor would fetch ahead by itself.
  HWY_INLINE void fetch_next(Numbers signal, Index channel_stride, Index first) const {
    unrolled<4>([&](auto i) { prefetch(signal, (2 * channel_stride) + first + (i * comb_.step())); });
  }

  Comb comb_;
  Index signals_;
  Split parts_;
};

/// [points, outputs, inputs and a gap]. The adjoint is itself such a convolution, with the weight transposed
/// and reversed.
Operand weight_at_points(const Convolution& conv, bool to_y) {
  const Index inputs = (to_y ? conv.x : conv.y).channels;
  const Index outputs = (to_y ? conv.y : conv.x).channels;
  const Index stride = skewed(inputs);
  Operand weight = Operand::make({points, outputs, stride});
  run_ranges(outputs, 256 * inputs, [&](Range some) {
    for (Index k = some.begin; k < some.end; ++k) {
      for (Index c = 0; c < inputs; ++c) {
        const Numbers taps = conv.weight + (3 * (to_y ? (k * inputs) + c : (c * outputs) + k));
        unrolled<points>([&](auto p) {
          constexpr std::array<double, 6> row = three_taps.weight.entries[p];
          weight.data[(((p * outputs) + k) * stride) + c] = static_cast<float>(
              (row[0] * taps[to_y ? 0 : 2]) + (row[1] * taps[1]) + (row[2] * taps[to_y ? 2 : 0]));
        });
      }
    }
  });
  return weight;
}

void filter_signals(const Convolution& conv, bool to_y, const float* bias) {
  const Images& source = to_y ? conv.x : conv.y;
  const Images& result = to_y ? conv.y : conv.x;
  const Axis& axis = conv.horizontal;
  const Operand weight = weight_at_points(conv, to_y);
  const Index stride = weight.shape[2];
  const SignalTiles tiles(result, source.channels, axis.dilation);
  const Split shares({0, result.channels}, divide_up(2 * threads_for(conv.work()), tiles.count()), row_unit);
  run_tasks_for(conv.work(), tiles.count() * shares.count(), [&](Index task) {
    thread_local std::array<Scratch, 2> scratch;
    const Index piece = task / shares.count();
    const PointMatrices b = tiles.enter<three_taps.x>(
        source, to_y ? axis.padding : (2 * axis.dilation) - axis.padding, piece, true, scratch[0]);
    const Split blocks = Split::at_most(shares[task % shares.count()], 48, row_unit);
    for (Index block = 0; block < blocks.count(); ++block) {
      const Range channels = blocks[block];
      const PointMatrices c(channels.size(), b.tiles(), true, scratch[1]);
      for (Index p = 0; p < points; ++p) {
        compute({{weight.data + (((p * result.channels) + channels.begin) * stride), channels.size(),
                  source.channels, stride},
                 b[p],
                 c[p],
                 b.tiles()});
      }
      tiles.leave(c, result, channels, piece, bias, to_y ? conv.in_passing.residual : nullptr);
    }
  });
}

void correlate_signals(const Convolution& conv) {
  const Index inputs = conv.x.channels;
  const Index size = conv.y.channels * inputs;
  const SignalTiles tiles(conv.y, inputs + conv.y.channels, conv.horizontal.dilation);
  const Split shares({0, tiles.count()}, threads_for(conv.work()) * (size <= 1 << 14 ? 4 : 1));
  const Operand sums = Operand::make({shares.count(), points, size});
  run_tasks_for(conv.work(), shares.count(), [&](Index share) {
    thread_local std::array<Scratch, 2> scratch;
    for (Index piece = shares[share].begin; piece < shares[share].end; ++piece) {
      const PointMatrices x =
          tiles.enter<three_taps.x>(conv.x, conv.horizontal.padding, piece, false, scratch[0]);
      const PointMatrices y = tiles.enter<three_taps.y>(conv.y, 0, piece, false, scratch[1]);
      for (Index p = 0; p < points; ++p) {
        const Panels c{sums.data + (((share * points) + p) * size), inputs};
        multiply({y.matrix(p), x.matrix(p).transposed(), c, piece == shares[share].begin ? Panels() : c});
      }
    }
  });
  run_ranges(divide_up(size, lanes), 16 * points * lanes * shares.count(), [&](Range vectors) {
    for (Index i = vectors.begin * lanes; i < vectors.end * lanes; i += lanes) {
      std::array<Vec, points> in;
      in.fill(splat(0));
      for (Index row = 0; row < shares.count() * points; ++row)
        in[row % points] += load(sums.data + (row * size) + i, size - i);
      std::array<float, 3 * lanes> taps{};
      constexpr Transform back = three_taps.weight.transposed();
      hn::StoreInterleaved3(combine<back, 0>(in), combine<back, 1>(in), combine<back, 2>(in), Floats(),
                            taps.data());
      copy(conv.weight + (3 * i), taps.data(), 3 * std::min(lanes, size - i));
    }
  });
}

bool signals_pay(const Convolution& conv) {
  const Axis& axis = conv.horizontal;
  if (conv.has_channels_inside() || conv.vertical != Axis() || conv.x.height != 1 || axis.kernel != 3 ||
      axis.stride != 1 || std::min(conv.x.channels, conv.y.channels) < 2 * line ||
      !std::has_single_bit(static_cast<uint64_t>(axis.dilation)))
    return false;
  // Tiles may reach far past the end, and transforming the weight takes as long as its products with many.
  const Index tiles = Comb(axis.dilation).tiles(std::max(conv.x.width, conv.y.width));
  return tiles >= 2 * line && ((conv.y.count * tiles) + 128) * points < conv.y.count * conv.y.width * 5 / 2;
}

}  // namespace

constexpr Algorithm winograd_1d{
    .name = "cpu_kernels::winograd_1d",
    .suits = signals_pay,
    .compute_y = [](const Convolution& conv, const float* bias) { filter_signals(conv, true, bias); },
    .compute_x = [](const Convolution& conv, const float* bias) { filter_signals(conv, false, bias); },
    .compute_weight = correlate_signals,
    .adds_residual = true};

}  // namespace cpu_kernels
