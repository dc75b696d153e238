// Taking images, tile by tile, to the domain of minimal filtering and back.
//
// Vectors run along channels. So a band of an image passes through a small padded buffer in which a
// group of `line` channels lies side by side, whatever the image's own format.
#pragma once

#include "convolution/convolution.h"
#include "convolution/toom_cook.h"
#include "product/upcoming.h"

namespace cpu_kernels {

/// Tiles in the domain: a matrix of tiles by channels for each point of a tile and each phase.
struct Domain {
  Panels first;
  Index plane_stride = 0;

  Panels plane(Index index) const {
    return {first.data + (index * plane_stride), first.row_stride, first.panel_stride};
  }
  Domain from(Index tile, Index channel) const { return {first.from(tile, channel), plane_stride}; }
};

/// The points of one tile in the domain, one after the other.
class Points {
 public:
  /// They are more streams than the processor would follow by itself, so it fetches those that lie `ahead`.
  Points(float* first, Index stride, Index ahead) : at_(first), stride_(stride), ahead_(ahead) {}

  HWY_INLINE float* next() {
    float* point = at_;
    prefetch(point, ahead_);
    at_ += stride_;
    asm("" : "+r"(at_));  // Or else the compiler keeps the offset of each point, and spills them.
    return point;
  }

 private:
  float* at_;
  Index stride_;
  Index ahead_;
};

/// Some rows of tiles of one group of channels, in the buffer and in the domain.
struct TileBand {
  float* staged;
  Index staged_row;
  Index rows;
  Index columns;
  Domain domain;
  Upcoming* upcoming;  ///< It takes a step for each tile of each phase.
};

/// Images under a grid of tiles. Rows of tiles are numbered through all the images. With a stride of
/// 2, each of the four phases of the padded image, its even or odd rows and columns, has such a grid.
struct Tiles {
  Images images;
  Index rows = 1;  ///< Of tiles, in one image.
  Index columns = 1;
  Index top = 0;  ///< Padding.
  Index left = 0;
  Index stride = 1;
  Index side = 0;  ///< What a tile covers of a phase. Tiles lie `tile_side` apart.
  void (*enter)(const TileBand&) = nullptr;
  void (*leave)(const TileBand&) = nullptr;

  Index all_rows() const { return images.count * rows; }
  Index phases() const { return stride * stride; }
  bool overlap() const { return side > tile_side; }

  /// Sets the transform of a tile, whose transpose is the way back.
  template <Transform T, Index Stride>
  void use();
};

/// `channels` must begin a group. The first of `rows` and of `channels` go to the start of `domain`.
void to_domain(const Tiles& tiles, Range rows, Range channels, const Domain& domain);

/// What the images hold when tiles come back to them.
struct Landing {
  const float* bias = nullptr;
  bool after_rows = false;   ///< The row of tiles before these has already come back.
  bool before_rows = false;  ///< So has the row after these.
};

void from_domain(const Tiles& tiles, Range rows, Range channels, const Domain& domain,
                 const Landing& landing);

template <Transform T, Index Stride, bool Enters>
HWY_FLATTEN void move_tiles(const TileBand& band) {
  const Index staged_row = band.staged_row;
  const Domain domain = band.domain;
  const Index step = domain.first.row_stride;
  const Index ahead = band.rows * band.columns == 1 && step > line ? line : step;
  const auto move = [&](float* corner, float* place) {
    Points points(place, domain.plane_stride * Stride * Stride, ahead);
    const auto pixel = [&](Index i, Index j) { return corner + (((i * staged_row) + (j * line)) * Stride); };
    if constexpr (Enters) {
      transform_tile<T>([&](Index i, Index j) { return load(pixel(i, j)); },
                        [&](Index /*i*/, Index /*j*/, Vec value) { store(points.next(), value); });
    } else {
      transform_tile<T.transposed()>([&](Index /*i*/, Index /*j*/) { return load(points.next()); },
                                     [&](Index i, Index j, Vec value) {
                                       store(pixel(i, j),
                                             T.inputs > tile_side ? value + load(pixel(i, j)) : value);
                                     });
    }
  };
  for (Index phase = 0; phase < Stride * Stride; ++phase) {
    float* place = domain.plane(phase).data;
    float* origin = band.staged + (phase / 2 * staged_row) + (phase % 2 * line);
    for (Index row = 0; row < band.rows; ++row) {
      for (Index column = 0; column < band.columns; ++column, place += step) {
        band.upcoming->fetch();
        float* corner = origin + (((row * staged_row) + (column * line)) * tile_side * Stride);
        for (Index lane = 0; lane < line; lane += lanes) move(corner + lane, place + lane);
      }
    }
  }
}

template <Transform T, Index Stride>
void Tiles::use() {
  stride = Stride;
  side = T.inputs;
  enter = move_tiles<T, Stride, true>;
  leave = move_tiles<T, Stride, false>;
}

}  // namespace cpu_kernels
