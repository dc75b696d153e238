// A sample's tensors as plain memory. Transforms on samples loop over that themselves: it is several times as
// fast as operators on one picture, and starts no threads beside the loader's.
#pragma once

#include "common.h"

// Clang fails to emit the templates that such clones use.
#if defined(__x86_64__) && !defined(__clang__)
#define ALSO_FOR_AVX2 __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define ALSO_FOR_AVX2
#endif

namespace transforms {

/// The elements of a contiguous tensor of Ts in main memory.
template <class T>
std::span<T> elements_of(const Tensor& tensor) {
  auto info = graft::detail::sized<graft_tensor_info>();
  graft::detail::check(graft::host().tensor_describe(tensor.handle(), &info));
  return {static_cast<T*>(info.data), static_cast<size_t>(tensor.numel())};
}

/// Rows from the top, with the channels of a pixel side by side, as the host keeps its pictures.
template <class T>
struct Raster {
  /// From [H, W, C].
  explicit Raster(const Tensor& interleaved)
      : tensor(interleaved.contiguous()),
        data(elements_of<T>(tensor).data()),
        height(tensor.size(0)),
        width(tensor.size(1)),
        channels(tensor.size(2)) {}

  /// Another of this kind, uninitialised.
  Raster blank(int64_t rows, int64_t columns) const {
    return Raster(tensor.new_empty({rows, columns, channels}));
  }
  Raster blank() const { return blank(height, width); }
  /// A view [C, H, W].
  Tensor planes() const { return tensor.permute({2, 0, 1}); }
  int64_t row_length() const { return width * channels; }
  T* row(int64_t y) const { return data + (y * row_length()); }

  Tensor tensor;
  T* data;
  int64_t height;
  int64_t width;
  int64_t channels;
};

/// The nearest T to a value that lies within its range.
template <class T>
[[gnu::always_inline]] inline T rounded_to(float value) {
  return static_cast<T>(std::floating_point<T> ? value : std::rint(value));
}

/// Passes a field [..., H, W] of any type through `change`, as a Raster of uint8_t, float or int64_t.
template <class Change>
Tensor through_raster(const Tensor& field, const Change& change) {
  const Tensor pixels = field.reshape({-1, field.size(-2), field.size(-1)}).permute({1, 2, 0});
  Tensor planes;
  if (field.dtype() == DType::u8) {
    planes = change(Raster<uint8_t>(pixels)).planes();
  } else if (holds_reals(field)) {
    planes = change(Raster<float>(pixels.to(DType::f32))).planes();
  } else {
    planes = change(Raster<int64_t>(pixels.to(DType::i64))).planes();
  }
  Shape shape = field.shape();
  shape.end()[-2] = planes.size(1);
  shape.back() = planes.size(2);
  return planes.to(field.dtype()).reshape(shape);
}

}  // namespace transforms
