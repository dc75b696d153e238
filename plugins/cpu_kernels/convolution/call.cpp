#include "convolution/call.h"

namespace cpu_kernels {

using graft::Format;

ConvolutionCall::ConvolutionCall(Operand its_input, Operand its_weight, Arguments options, DType its_type,
                                 bool may_turn)
    : input(std::move(its_input)),
      weight(std::move(its_weight)),
      type(its_type),
      transposed(options[3].as.integer != 0),
      groups_(options[5].as.integer) {
  const Index rank = input.rank();
  if (!input.usable() || !weight.usable() || (rank != 3 && rank != 4) || weight.rank() != rank ||
      groups_ < 1 || weight.shape[0] % groups_ != 0 ||
      input.shape[1] != (transposed ? weight.shape[0] : weight.shape[1] * groups_))
    return;
  output_shape = {input.shape[0], transposed ? weight.shape[1] * groups_ : weight.shape[0]};
  for (size_t axis = 2; axis < input.shape.size(); ++axis) {
    if (!read_axis(axis, options)) return;
  }
  // LibTorch gives channels-last results if either operand looks that way, gaps or not.
  const auto looks_channels_last = [](const Operand& operand) {
    return !operand.is_contiguous() && operand.strides[1] <= operand.strides.back();
  };
  const bool channels_last = rank == 4 && looks_channels_last(input);
  if (looks_channels_last(weight) || (channels_last && !input.is_channels_last())) return;
  result_formats_.fill(channels_last ? Format::channels_last : Format::contiguous);

  choose_algorithm(may_turn && rank == 4);
  if (input.dtype != type && !is_few(in)) algorithm = nullptr;
  if (algorithm == nullptr) return;
  input = readable(in, input);
  weight = weight.in_format(Format::contiguous);
}

Groups ConvolutionCall::with(const Operand& an_input, const Operand& an_output, const Operand& a_weight,
                             const InPassing& in_passing) const {
  Convolution conv{images(in, an_input),
                   images(out, an_output),
                   a_weight.numbers,
                   axes_[0],
                   axes_[1],
                   type == DType::bf16,
                   in_passing};
  if (transposed) std::swap(conv.x, conv.y);
  return {conv, is_depthwise() ? 1 : groups_};
}

Images ConvolutionCall::images(Side side, const Operand& operand) const {
  const std::span<const Index> shape = shape_of(side);
  const bool is_planar = format_ == Format::contiguous || (is_few(side) && operand.is_contiguous());
  Images result{operand.numbers, shape[0], shape[1], shape.size() == 4 ? shape[2] : 1, shape.back()};
  result.image_stride = result.channels * result.pixels();
  result.channel_stride = is_planar ? result.pixels() : 1;
  result.pixel_stride = is_planar ? 1 : result.channels;
  if (is_planar && !operand.is_contiguous()) {
    result.image_stride = operand.strides[0];
    result.channel_stride = operand.strides[1];
  }
  // Without a kernel's reach, the rows of an image are one long row.
  if (axes_[0] == Axis() && axes_[1] == Axis()) result.width *= std::exchange(result.height, 1);
  return result;
}

Operand ConvolutionCall::readable(Side side, const Operand& given) const {
  // A part of a longer signal serves where it lies.
  const bool may_have_gaps = side == in && given.rank() == 3 && given.strides[2] == 1 &&
                             (algorithm == &unfolded || algorithm == &pointwise || algorithm == &winograd_1d);
  return may_have_gaps || (is_few(side) && given.is_contiguous()) ? given : given.in_format(format_);
}

Operand ConvolutionCall::make_images(Side side, DType result) const {
  const bool adds =
      axes_[0].kernel * axes_[1].kernel > 1 && (is_x(side) ? algorithm->adds_to_x : algorithm->adds_to_y);
  return Operand::make(shape_of(side), adds ? DType::f32 : result,
                       is_few(side) ? result_formats_.at(side) : format_);
}

Operand ConvolutionCall::finished(Side side, const Operand& images, DType result) const {
  return images.as(result).in_format(result_formats_.at(side));
}

Operand ConvolutionCall::make_weight() const {
  return Operand::make(weight.shape, algorithm->adds_to_weight || groups_ > 1 ? DType::f32 : weight.dtype);
}

void ConvolutionCall::choose_algorithm(bool may_turn) {
  const auto first_to_suit = [&](Format format, std::initializer_list<const Algorithm*> candidates) {
    format_ = format;
    const Convolution conv = with({}, {}, {}).first();
    const auto* found = std::ranges::find_if(candidates, [&](const auto* each) { return each->suits(conv); });
    algorithm = found == candidates.end() ? nullptr : *found;
    return algorithm != nullptr;
  };
  // Changing the format twice costs less than a depthwise convolution whose vectors run along rows.
  if (is_depthwise()) {
    format_ = Format::channels_last;
    algorithm = &depthwise;
    return;
  }
  if (type == DType::bf16 && !rounded_products_pay()) return;
  const bool is_channels_last = result_formats_[in] == Format::channels_last;
  if (groups_ == 1 && is_channels_last && first_to_suit(Format::channels_last, {&thin_x, &thin_y})) return;
  if (groups_ == 1 && may_turn && first_to_suit(Format::channels_last, {&thin_x})) {
    result_formats_[out] = Format::channels_last;
    return;
  }
  // A kernel as large as the image is a linear layer, whose weight would cost more to repack than the images.
  if (groups_ == 1 && axes_[1].kernel > 1 && first_to_suit(Format::contiguous, {&dense})) return;
  // Changing the format also pays for a few channels, which could not fill the rows of a product with
  // windows.
  const Convolution conv = with({}, {}, {}).first();
  first_to_suit(is_thin(conv, conv.y, conv.x) ? Format::contiguous : result_formats_[in],
                {&winograd, &winograd_1d, &dense, &pointwise, &unfolded, &windows});
}

bool ConvolutionCall::read_axis(size_t axis, Arguments options) {
  const auto entry = [&](size_t option) {
    return entry_for(axis - 2, input.shape.size() - 2, options[option]);
  };
  const Axis along{weight.shape[axis], entry(0), entry(1), entry(2)};
  const Index extra = entry(4);
  if (along.stride < 1 || along.padding < 0 || along.dilation < 1 || extra < 0 ||
      extra >= (transposed ? along.stride : 1) ||
      std::max({along.stride, along.padding, along.dilation}) > 1 << 24)
    return false;
  const Index reach = (along.dilation * (along.kernel - 1)) + 1 - (2 * along.padding);
  const Index length = input.shape[axis];
  if (!transposed && length < reach) return false;
  output_shape.push_back(transposed ? ((length - 1) * along.stride) + reach + extra
                                    : ((length - reach) / along.stride) + 1);
  axes_.at(axis + 2 - input.shape.size()) = along;
  return output_shape.back() > 0;
}

}  // namespace cpu_kernels
