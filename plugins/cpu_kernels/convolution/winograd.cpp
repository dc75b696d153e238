// Convolution by minimal filtering. A tile of 4 x 4 outputs takes 36 multiplications for each pair of
// channels instead of 144 with a 3 x 3 kernel. A 4 x 4 kernel of stride 2 is a 2 x 2 kernel on each
// of four phases, and takes 100 instead of 256. Over tiles and channels they form matrix products.
//
// Both gradients are the adjoints of the same three transforms, so all passes use the same tiles.
#include "convolution/filters.h"

namespace cpu_kernels {
namespace {

/// The floats that a thread should work on at a time, and those that all threads may share.
constexpr Index own_floats = (wide_vectors ? 128 : 64) << 10;
constexpr Index shared_floats = 2 << 20;

/// The three arrays under their tiles.
struct Tiling {
  /// The weight's vectors run along the channels of y, or else along those of x.
  Tiling(const Convolution& conv, bool along_y) : weight(conv, along_y) {
    y = {conv.y, divide_up(conv.y.height, tile_side), divide_up(conv.y.width, tile_side)};
    x = {conv.x, y.rows, y.columns, conv.vertical.padding, conv.horizontal.padding};
    conv.vertical.stride == 1 ? use<three_taps, 1>() : use<two_taps, 2>();
  }

  template <Transforms T, Index Stride>
  void use() {
    x.use<T.x, Stride>();
    y.use<T.y, 1>();
    points = T.x.outputs * T.x.outputs;
  }

  Tiles x;
  Tiles y;
  Filters weight;
  Index points = 0;
};

/// The strides of a Domain, before it has memory.
struct Layout {
  /// For the left operand of a product.
  static Layout by_rows(Index planes, Index tiles, Index channels) {
    // Gaps between short rows would only be fetched along with them.
    const Index stride = channels <= 8 * line ? round_up(channels, line) : skewed(channels);
    return {planes, stride, line, skewed(tiles * stride)};
  }
  static Layout by_panels(Index planes, Index tiles, Index channels) {
    return {planes, line, tiles * line, skewed(tiles * round_up(channels, line))};
  }

  Index size() const { return planes * plane_stride; }
  Domain at(float* data) const { return {{data, row_stride, panel_stride}, plane_stride}; }
  Domain in(Scratch& scratch) const { return at(scratch.reserve(size())); }

  Index planes;
  Index row_stride;
  Index panel_stride;
  Index plane_stride;
};

/// A Domain that all threads use.
struct SharedDomain {
  explicit SharedDomain(const Layout& layout)
      : memory(Operand::make({layout.size()})), domain(layout.at(memory.data)) {}

  Operand memory;
  Domain domain;
};

/// What one thread keeps of each array in the domain.
struct DomainScratch {
  Scratch source;
  Scratch weight;
  Scratch result;

  static DomainScratch& mine() {
    thread_local DomainScratch scratch;
    return scratch;
  }
};

/// The memory of some planes, as one row.
AnyMatrix planes_from(const Domain& domain, Index first, Index count) {
  return {domain.plane(first).data, 1, count * domain.plane_stride, 0};
}

void to_domain_in_parallel(const Filters& filters, const Domain& domain) {
  const Split parts({0, filters.first_taps.rows}, thread_count());
  const Split blocks = Split::at_most({0, filters.first_taps.columns}, 4 * line, line);
  run_tasks(parts.count() * blocks.count(), [&](Index task) {
    const Range rows = parts[task / blocks.count()];
    const Range columns = blocks[task % blocks.count()];
    to_domain(filters, rows, columns, domain.from(rows.begin, columns.begin));
  });
}

/// Computes one of x and y from the other and the weight. Whichever of the two operands is smaller in
/// the domain is transformed once for all threads; the other piece by piece, just before its use.
class Filtering {
 public:
  Filtering(const Convolution& conv, bool to_y, const float* bias)
      : tiling_(conv, to_y),
        source_(to_y ? tiling_.x : tiling_.y),
        result_(to_y ? tiling_.y : tiling_.x),
        inputs_(source_.images.channels),
        outputs_(result_.images.channels),
        bias_(bias) {}

  void run() const {
    const Index weight_size = planes(tiling_.x) * inputs_ * outputs_;
    const Index source_size = planes(source_) * inputs_ * source_.all_rows() * source_.columns;
    weight_size <= std::min(source_size, shared_floats) ? share_weight() : share_source();
  }

 private:
  Index planes(const Tiles& tiles) const { return tiling_.points * tiles.phases(); }

  /// `after` is the a of the next call.
  void multiply_planes(const Domain& a, const Domain& b, const Domain& c, Index tiles, Index depth,
                       Index columns, bool add, const Domain& after) const {
    const Index pairs = source_.phases();
    const auto of_a = [&](Index plane) { return plane / result_.phases() * pairs; };
    const bool fetches_b = !wide_vectors || planes(tiling_.x) * b.plane_stride > 2 * own_floats;
    for (Index plane = 0; plane < planes(result_); ++plane) {
      const Panels left = a.plane(of_a(plane));
      const Index next = (plane + 1) % planes(result_);
      const std::array upcoming{
          planes_from(b, next * pairs, fetches_b ? pairs : 0),
          planes_from(next == 0 ? after : a, of_a(next), next % result_.phases() == 0 ? pairs : 0)};
      const auto is_void = [&](Index pair) {
        return pair < pairs && tiling_.weight.is_void((plane * pairs) + pair);
      };
      if (is_void(0)) {
        if (!add) std::fill_n(c.plane(plane).data, c.plane_stride, 0.0F);
        continue;
      }
      // Of four phases, the second and the third may be void, and the last is with either.
      const Index apart = is_void(1) ? 2 : 1;
      compute({.a = {left.data, tiles, depth, left.row_stride},
               .b = b.plane(plane * pairs),
               .c = c.plane(plane),
               .columns = columns,
               .addend = add ? c.plane(plane) : Panels(),
               .pairs = pairs / apart / (is_void(2) ? 2 : 1),
               .a_stride = apart * a.plane_stride,
               .b_stride = apart * b.plane_stride,
               .upcoming = upcoming});
    }
  }

  void share_weight() const {
    const SharedDomain weight(Layout::by_panels(planes(tiling_.x), inputs_, outputs_));
    to_domain_in_parallel(tiling_.weight, weight.domain);

    // Tasks with overlapping results take turns: first the even ones, then the odd ones.
    const Index rounds = result_.overlap() ? 2 : 1;
    const Index all = source_.all_rows();
    const Split blocks({0, all}, round_up(divide_up(all * source_.columns, 48), rounds * thread_count()));
    for (Index round = 0; round < rounds; ++round) {
      run_tasks(divide_up(blocks.count() - round, rounds), [&](Index task) {
        const Range rows = blocks[(task * rounds) + round];
        const Index tiles = rows.size() * source_.columns;
        DomainScratch& scratch = DomainScratch::mine();
        const Domain a = Layout::by_rows(planes(source_), tiles, inputs_).in(scratch.source);
        const Domain c = Layout::by_panels(planes(result_), tiles, outputs_).in(scratch.result);
        to_domain(source_, rows, {0, inputs_}, a);
        multiply_planes(a, weight.domain, c, tiles, inputs_, round_up(outputs_, line), false, a);
        from_domain(result_, rows, {0, outputs_}, c,
                    {.bias = bias_, .after_rows = round == 1, .before_rows = round == 1});
      });
    }
  }

  void share_source() const {
    const Index most_tiles = std::max<Index>(shared_floats / (planes(source_) * inputs_), 64);
    const Split batches = Split::at_most({0, source_.all_rows()}, most_tiles / source_.columns);
    const Index tiles = batches.longest() * source_.columns;
    const Split blocks =
        Split::at_most({0, outputs_}, std::min(outputs_ / thread_count(), (tiles < 64 ? 2 : 4) * line), line);
    // Each piece of the weight goes through the whole result, so it should not be much smaller.
    const Index room =
        std::max(own_floats, planes(result_) * tiles * blocks.longest()) * (wide_vectors ? 3 : 2) / 2;
    const Split pieces = Split::at_most({0, inputs_}, room / (planes(tiling_.x) * blocks.longest()), line);
    // The channels of each piece lie by themselves, so that its products read them in one stream.
    const SharedDomain source(Layout::by_rows(pieces.count() * planes(source_), tiles, pieces.longest()));
    for (Index batch = 0; batch < batches.count(); ++batch) {
      const Range rows = batches[batch];
      const Split parts(rows, 2 * thread_count());
      run_tasks(parts.count() * pieces.count(), [&](Index task) {
        const Range some = parts[task / pieces.count()];
        const Index piece = task % pieces.count();
        to_domain(source_, some, pieces[piece],
                  piece_of(source.domain, piece).from((some.begin - rows.begin) * source_.columns, 0));
      });
      // Where the blocks are too few for the threads, each comes again for other images.
      const Split images({rows.begin / source_.rows, divide_up(rows.end, source_.rows)},
                         thread_count() / blocks.count());
      run_tasks(images.count() * blocks.count(), [&](Index task) {
        const Range own = images[task / blocks.count()];
        const Range some{std::max(own.begin * source_.rows, rows.begin),
                         std::min(own.end * source_.rows, rows.end)};
        filter_channels(source.domain.from((some.begin - rows.begin) * source_.columns, 0), pieces, some,
                        blocks[task % blocks.count()]);
      });
    }
  }

  Domain piece_of(const Domain& source, Index piece) const {
    return {source.plane(piece * planes(source_)), source.plane_stride};
  }

  void filter_channels(const Domain& source, const Split& pieces, Range rows, Range channels) const {
    const Index tiles = rows.size() * source_.columns;
    const Index columns = round_up(channels.size(), line);
    DomainScratch& scratch = DomainScratch::mine();
    const Domain c = Layout::by_panels(planes(result_), tiles, columns).in(scratch.result);
    for (Index piece = 0; piece < pieces.count(); ++piece) {
      const Range depth = pieces[piece];
      const Index next = (piece + 1) % pieces.count();
      const Domain b = Layout::by_panels(planes(tiling_.x), depth.size(), columns).in(scratch.weight);
      to_domain(tiling_.weight, depth, channels, b);
      multiply_planes(piece_of(source, piece), b, c, tiles, depth.size(), columns, piece > 0,
                      piece_of(source, next));
    }
    from_domain(result_, rows, channels, c, {.bias = bias_, .after_rows = true});
  }

  Tiling tiling_;
  Tiles source_;
  Tiles result_;
  Index inputs_;
  Index outputs_;
  const float* bias_;
};

/// Both images go to the domain in batches of tiles. A task sums one block of the weight over a batch. Where
/// the blocks are too few for the threads, several batches go at a time, each to a copy of the weight.
class Correlation {
 public:
  explicit Correlation(const Convolution& conv)
      : tiling_(conv, false),
        planes_(tiling_.points * tiling_.x.phases()),
        batches_(Split::at_most({0, tiling_.y.all_rows()}, 128 / tiling_.y.columns)),
        longest_(batches_.longest() * tiling_.y.columns),
        inputs_(blocks_of(conv.x, tiling_.x.phases() == 1 || wide_vectors ? 4 : 2, conv)),
        outputs_(sooner_done(blocks_of(conv.y, 3, conv), blocks_of(conv.y, 2, conv))),
        copies_(std::min(divide_up((2 * thread_count()) - 1, outputs_.count() * inputs_.count()),
                         batches_.count())),
        sums_(conv.weight.floats(), conv.y.channels * conv.x.channels * conv.taps(), copies_),
        x_(Layout::by_panels(copies_ * planes_, longest_, conv.x.channels)),
        y_(Layout::by_rows(copies_ * outputs_.count() * tiling_.points, longest_, outputs_.longest())) {}

  void run() const {
    const Index blocks = outputs_.count() * inputs_.count();
    for (Index first = 0; first < batches_.count(); first += copies_) {
      const Index together = std::min(copies_, batches_.count() - first);
      enter(first, together);
      run_tasks(together * blocks, [&](Index task) {
        correlate(first, task / blocks, task % blocks / inputs_.count(), inputs_[task % inputs_.count()]);
      });
    }
    sums_.add_up();
  }

 private:
  /// Of this many panels, or of one if there would be too few for the threads.
  Split blocks_of(const Images& images, Index panels, const Convolution& conv) const {
    const Index tasks =
        batches_.count() * divide_up(conv.y.channels, 3 * line) * divide_up(conv.x.channels, 4 * line);
    return Split::at_most({0, images.channels}, 2 * tasks < thread_count() ? line : panels * line, line);
  }

  /// Of two ways to cut y's channels. Tall blocks are the more efficient, but may leave a thread without one.
  Split sooner_done(const Split& tall, const Split& low) const {
    const auto time = [&](const Split& outputs) {
      return divide_up(outputs.count() * inputs_.count(), thread_count()) * (outputs.longest() + line);
    };
    return time(low) < time(tall) ? low : tall;
  }

  Domain x_of(Index copy) const { return {x_.domain.plane(copy * planes_), x_.domain.plane_stride}; }
  /// Each block of y's channels lies by itself, so that a product reads it in one stream.
  Domain y_of(Index copy, Index block) const {
    return {y_.domain.plane(((copy * outputs_.count()) + block) * tiling_.points), y_.domain.plane_stride};
  }

  void enter(Index first, Index together) const {
    const Index blocks = inputs_.count() + outputs_.count();
    const Index parts = divide_up(thread_count(), together);
    run_tasks(together * parts * blocks, [&](Index task) {
      const Index copy = task / blocks / parts;
      const Range rows = batches_[first + copy];
      const Split split(rows, parts);
      if (task / blocks % parts >= split.count()) return;
      const Range some = split[task / blocks % parts];
      const Index tile = (some.begin - rows.begin) * tiling_.y.columns;
      if (const Index block = task % blocks - inputs_.count(); block >= 0) {
        to_domain(tiling_.y, some, outputs_[block], y_of(copy, block).from(tile, 0));
      } else {
        to_domain(tiling_.x, some, inputs_[task % blocks],
                  x_of(copy).from(tile, inputs_[task % blocks].begin));
      }
    });
  }

  void correlate(Index first, Index copy, Index block, Range channels) const {
    const Index height = outputs_[block].size();
    const Index columns = round_up(channels.size(), line);
    const Domain x = x_of(copy).from(0, channels.begin);
    const Domain c = Layout::by_panels(planes_, height, columns).in(DomainScratch::mine().weight);
    Filters sums = tiling_.weight;
    sums.first_taps.data = sums_[copy];
    const Domain y = y_of(copy, block);
    for (Index plane = 0; plane < planes_; ++plane) {
      if (sums.is_void(plane)) continue;
      const Panels left = y.plane(plane / tiling_.x.phases());
      const Index next = (plane + 1) % planes_;
      const std::array upcoming{
          AnyMatrix{x.plane(next).data, 1, columns * longest_, 0},
          planes_from(y, next / tiling_.x.phases(), next % tiling_.x.phases() == 0 ? 1 : 0)};
      compute(
          {.a = {left.data, height, batches_[first + copy].size() * tiling_.y.columns, 1, left.row_stride},
           .b = x.plane(plane),
           .c = c.plane(plane),
           .columns = columns,
           .upcoming = upcoming});
    }
    from_domain(sums, outputs_[block], channels, c, first > 0);
  }

  Tiling tiling_;
  Index planes_;
  Split batches_;
  Index longest_;
  Split inputs_;
  Split outputs_;
  Index copies_;
  Partials sums_;
  SharedDomain x_;
  SharedDomain y_;
};

bool winograd_pays(const Convolution& conv) {
  const Index stride = conv.vertical.stride;
  const Index kernel = conv.vertical.kernel;
  if (stride > 2 || kernel < 3 || kernel > stride + 2 || std::min(conv.x.channels, conv.y.channels) < line)
    return false;
  Index tiles = conv.y.count;
  const Index side = stride == 1 ? 6 : 5;
  for (const auto& [axis, x_length, y_length] : {std::tuple(conv.vertical, conv.x.height, conv.y.height),
                                                 std::tuple(conv.horizontal, conv.x.width, conv.y.width)}) {
    const Index count = divide_up(y_length, tile_side);
    const bool covers_x = (((count - 1) * tile_side) + side) * stride >= axis.padding + x_length;
    if (axis != Axis{kernel, stride, axis.padding} || !covers_x || y_length < 3) return false;
    tiles *= count;
  }
  // With 3 x 3 and a stride of 2 it saves so little that one tap's worth must be left to pay for the
  // transforms.
  const Index taps = kernel == stride + 2 ? conv.taps() : 8;
  // Transforming the weight takes as long as its products with about eight tiles.
  // Those stay in float32, since the transforms would magnify their rounding, while plain ones would be
  // faster.
  return (tiles + 8) * side * side * stride * stride * (conv.is_mixed ? 8 : 5) <
         conv.y.count * conv.y.pixels() * taps * 5;
}

}  // namespace

constexpr Algorithm winograd{
    .name = "cpu_kernels::winograd",
    .suits = winograd_pays,
    .compute_y = [](const Convolution& conv, const float* bias) { Filtering(conv, true, bias).run(); },
    .compute_x = [](const Convolution& conv, const float* bias) { Filtering(conv, false, bias).run(); },
    .compute_weight = [](const Convolution& conv) { Correlation(conv).run(); }};

}  // namespace cpu_kernels
