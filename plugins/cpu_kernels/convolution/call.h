// Reading the arguments of a convolution, and choosing its algorithm and layout.
#pragma once

#include "convolution/groups.h"

namespace cpu_kernels {

/// What the operators of both passes are told. The weight of a bfloat16 input may be float32.
class ConvolutionCall {
 public:
  enum Side : uint8_t { in, out };

  /// `options` are stride, padding, dilation, transposed, output_padding and groups. The output has the type
  /// `type`, and unless `may_turn`, the format that LibTorch would give it.
  ConvolutionCall(Operand its_input, Operand its_weight, Arguments options, DType its_type, bool may_turn);

  /// The convolution over these arrays, which have the shapes of the input, output and weight.
  Groups with(const Operand& an_input, const Operand& an_output, const Operand& a_weight,
              const InPassing& in_passing = {}) const;
  Images images(Side side, const Operand& operand) const;

  /// Whether the output is y, and the algorithm gets all of it at once.
  bool can_work_in_passing() const { return !transposed && groups_ == 1; }

  /// Itself, or a copy in a layout that the algorithm reads.
  Operand readable(Side side, const Operand& given) const;
  /// Memory for the algorithm to write, which `finished` makes a result of this type.
  Operand make_images(Side side, DType result) const;
  Operand finished(Side side, const Operand& images, DType result) const;
  Operand make_weight() const;

  Operand input;
  Operand weight;
  DType type;
  bool transposed;
  Shape output_shape;
  const Algorithm* algorithm = nullptr;  ///< Null if the call is declined.

 private:
  std::span<const Index> shape_of(Side side) const { return side == in ? input.shape : output_shape; }
  bool is_x(Side side) const { return (side == in) != transposed; }
  bool is_depthwise() const { return groups_ > 1 && input.shape[1] == groups_ && output_shape[1] == groups_; }
  /// Whether these are the few channels of a thin algorithm, which takes them in either layout.
  bool is_few(Side side) const { return algorithm == (is_x(side) ? &thin_x : &thin_y); }

  bool read_axis(size_t axis, Arguments options);
  void choose_algorithm(bool may_turn);

  Index groups_;
  std::array<Axis, 2> axes_;
  graft::Format format_ = graft::Format::contiguous;  ///< The one that the algorithm works in.
  std::array<graft::Format, 2> result_formats_{};
};

}  // namespace cpu_kernels
