// Taking images, tile by tile, to the domain of minimal filtering and back.
//
// Vectors run along channels. So a band of an image passes through a small padded buffer in which a
// group of `line` channels lies side by side, whatever the image's own format.
#pragma once

#include "convolution/convolution.h"
#include "convolution/toom_cook.h"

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

/// One tile of one group of channels, in the buffer and in the domain.
struct TilePlace {
  float* staged;
  Index staged_row;
  float* domain;
  Index point_stride;
  Index next;  ///< From here to the next tile in the domain.

  float* pixel(Index row, Index column) const { return staged + (row * staged_row) + (column * line); }
  /// A tile's points are more streams than the processor would follow by itself.
  float* point(Index index) const {
    prefetch(domain + (index * point_stride), next);
    return domain + (index * point_stride);
  }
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
  void (*enter)(const TilePlace&) = nullptr;
  void (*leave)(const TilePlace&) = nullptr;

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
  bool add = false;          ///< The images hold sums to add to.
  bool after_rows = false;   ///< The row of tiles before these has already come back.
  bool before_rows = false;  ///< So has the row after these.
};

void from_domain(const Tiles& tiles, Range rows, Range channels, const Domain& domain,
                 const Landing& landing);

// These read a place member by member. Passed by value, it would be copied in wider moves than it was written
// with, and those wait for all earlier stores, which are the last tile's and miss the cache.

template <Transform T, Index Stride>
HWY_FLATTEN void enter_tile(const TilePlace& given) {
  const TilePlace place = given;
  for (Index lane = 0; lane < line; lane += lanes) {
    transform_tile<T>(
        [&](Index i, Index j) { return load(place.pixel(i * Stride, j * Stride) + lane); },
        [&](Index i, Index j, Vec value) { store(place.point((i * T.outputs) + j) + lane, value); });
  }
}

template <Transform T, Index Stride>
HWY_FLATTEN void leave_tile(const TilePlace& given) {
  const TilePlace place = given;
  for (Index lane = 0; lane < line; lane += lanes) {
    transform_tile<T.transposed()>(
        [&](Index i, Index j) { return load(place.point((i * T.outputs) + j) + lane); },
        [&](Index i, Index j, Vec value) {
          float* pixel = place.pixel(i * Stride, j * Stride) + lane;
          store(pixel, T.inputs > tile_side ? value + load(pixel) : value);
        });
  }
}

template <Transform T, Index Stride>
void Tiles::use() {
  stride = Stride;
  side = T.inputs;
  enter = enter_tile<T, Stride>;
  leave = leave_tile<T, Stride>;
}

}  // namespace cpu_kernels
