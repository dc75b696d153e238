// Tensors as kernels see them: memory, shape and strides.
#pragma once

#include <graft/cpp/tensor.hpp>

#include "numbers.h"

namespace cpu_kernels {

using graft::DType;
using graft::Shape;
using graft::Tensor;
using Arguments = std::span<const graft_value>;
using Results = std::vector<Tensor>;

/// Of a fused operator's forward pass.
inline bool needs_y(Arguments args) { return args.back().as.integer != 0; }
/// Of either pass of a fused operator: whether it runs under autocast to bfloat16.
inline bool is_mixed(Arguments args) {
  const bool is_backward = args.back().kind == GRAFT_VALUE_INTS;
  return args[args.size() - (is_backward ? 4 : 2)].as.integer != 0;
}

/// The elements of a tensor of this shape.
Index count_of(std::span<const Index> shape);

struct Operand {
  /// An absent tensor.
  Operand() = default;
  explicit Operand(Tensor from);
  /// A tensor argument, which may be absent.
  explicit Operand(const graft_value& argument);
  /// A new tensor with undefined contents.
  static Operand make(std::span<const Index> shape, DType type = DType::f32,
                      graft::Format format = graft::Format::contiguous);
  static Operand make(std::initializer_list<Index> shape, DType type = DType::f32) {
    return make(std::span(shape), type);
  }
  /// The same with the shape and type of `other`, and its axes in the same order in memory. Absent unless
  /// `wanted`.
  static Operand like(const Operand& other, bool wanted = true);

  bool present() const { return tensor.defined(); }
  /// Whether it has elements, of a type that `numbers` can stand for. Kernels decline all other tensors.
  bool usable() const { return numbers != nullptr; }
  /// Whether it is usable and float32, as parameters and statistics must be.
  bool is_float32() const { return data != nullptr; }
  bool is_narrow() const { return numbers.is_narrow(); }
  /// The type of its sum with a tensor of `other`, which is also the result if it is absent.
  DType promoted(DType other) const { return is_float32() ? DType::f32 : other; }
  /// Whether it is usable and has this shape.
  bool has_shape(std::span<const Index> wanted) const {
    return usable() && std::ranges::equal(shape, wanted);
  }
  /// Whether it is absent, or a float32 vector of this length with no gaps.
  bool is_optional_vector(Index length) const;
  /// Whether it is absent, or usable and of this shape.
  bool is_optional(std::span<const Index> wanted) const { return !present() || has_shape(wanted); }
  Index rank() const { return std::ssize(shape); }
  Index count() const { return count_of(shape); }
  bool is_contiguous() const;
  /// Whether it has rank 4, no gaps, and its channels side by side.
  bool is_channels_last() const;
  /// The same for any rank from 2 on.
  bool has_channels_inside() const;
  /// Itself if it has that format, or else a copy that has. Channels-last also applies to rank 3.
  Operand in_format(graft::Format format) const;
  /// Likewise for a type.
  Operand as(DType type) const;

  Tensor tensor;
  Numbers numbers;
  float* data = nullptr;  ///< The same, if it is float32.
  DType dtype = DType::f32;
  void* memory = nullptr;  ///< Whatever the dtype.
  std::span<const Index> shape;
  std::span<const Index> strides;
};

inline std::span<const Index> integers(const graft_value& list) { return {list.as.integers, list.count}; }

/// The entry for one of `axes` in a list that has one for each, or one for all. -1 if it has neither.
inline Index entry_for(size_t axis, size_t axes, const graft_value& list) {
  if (list.count == 1) return integers(list)[0];
  return list.count == axes ? integers(list)[axis] : -1;
}

/// The last three arguments of a chain's backward operator.
struct Backward {
  explicit Backward(Arguments args)
      : kept(args[args.size() - 3]), gradient(args[args.size() - 2]), flags(integers(args.back())) {}

  bool wants(size_t argument) const { return flags[argument] != 0; }

  Operand kept;
  Operand gradient;
  std::span<const Index> flags;
};

/// The tensors of a list argument.
std::vector<Operand> operands(const graft_value& list);

/// Whether these are what a norm's forward pass saved for `count` sets of elements.
bool are_statistics(const Operand& mean, const Operand& inverse, Index count);

/// The value of a Scalar or float argument; NaN if it is complex.
double number(const graft_value& argument);

}  // namespace cpu_kernels
