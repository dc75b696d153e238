// A dense row-major array in main memory. It lets the parts of the host that only move numbers
// (files, data, checkpoints, reports) do without LibTorch.
#pragma once

#include <graft/abi/value.h>

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace graft::core {

enum class DType : uint8_t {
  boolean = GRAFT_DTYPE_BOOL,
  u8 = GRAFT_DTYPE_U8,
  i8 = GRAFT_DTYPE_I8,
  i16 = GRAFT_DTYPE_I16,
  i32 = GRAFT_DTYPE_I32,
  i64 = GRAFT_DTYPE_I64,
  f16 = GRAFT_DTYPE_F16,
  bf16 = GRAFT_DTYPE_BF16,
  f32 = GRAFT_DTYPE_F32,
  f64 = GRAFT_DTYPE_F64,
  c64 = GRAFT_DTYPE_C64,
  c128 = GRAFT_DTYPE_C128,
};

using Shape = std::vector<int64_t>;

size_t element_size(DType dtype);
/// PyTorch's name, such as "float32".
std::string dtype_name(DType dtype);

/// The bytes that such an array takes. A negative or overflowing shape is an InputError.
size_t byte_count(DType dtype, const Shape& shape);

/// Copies share the memory.
class Array {
 public:
  Array() = default;
  /// Uninitialised, and aligned as LibTorch aligns its tensors.
  Array(DType dtype, Shape shape);
  /// Memory that something else provides and `data` keeps alive.
  Array(DType dtype, Shape shape, std::shared_ptr<void> data);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  size_t bytes() const { return bytes_; }
  size_t size() const { return bytes_ / element_size(dtype_); }
  void* data() const { return data_.get(); }
  template <class T>
  std::span<T> as() const {
    return {static_cast<T*>(data()), bytes_ / sizeof(T)};
  }

  /// A view of entry `index` of the first axis.
  Array operator[](int64_t index) const;

 private:
  DType dtype_ = DType::u8;
  Shape shape_{0};
  size_t bytes_ = 0;
  std::shared_ptr<void> data_;
};

/// Arrays by name: a sample, a batch, or the content of a weights file.
using Arrays = std::map<std::string, Array>;

/// Pictures in a quarter of the bytes that their normalised floats take.
struct PackedPixels {
  Array bytes;   ///< uint8 [N, H, W, C]
  Array levels;  ///< float32 [C, 256]: what each byte stands for.
};

/// Provides the memory of a batch's field.
using ArrayAllocator = std::function<Array(DType, const Shape&)>;

/// An int64 array of rank 0.
Array scalar_array(int64_t value);

}  // namespace graft::core
