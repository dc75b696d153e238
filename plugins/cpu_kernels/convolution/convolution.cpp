// convolution, convolution_backward and graft::conv2d: reading their arguments, and choosing an algorithm.
#include "convolution/convolution.h"

#include "convolution/groups.h"
#include "norm/column_sums.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

using graft::Format;

/// What the operators of both passes are told. The weight of a bfloat16 input may be float32.
class ConvolutionCall {
 public:
  /// `options` are stride, padding, dilation, transposed, output_padding and groups.
  ConvolutionCall(const graft_value& its_input, const graft_value& its_weight, Arguments options)
      : input(its_input),
        weight(its_weight),
        transposed(options[3].as.integer != 0),
        groups_(options[5].as.integer) {
    const Index rank = input.rank();
    if (!input.usable() || !weight.usable() || (weight.is_narrow() && !input.is_narrow()) ||
        (rank != 3 && rank != 4) || weight.rank() != rank || groups_ < 1 || weight.shape[0] % groups_ != 0 ||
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
    result_format = channels_last ? Format::channels_last : Format::contiguous;

    choose_algorithm();
    if (algorithm == nullptr) return;
    // A part of a longer signal serves where it lies.
    const bool may_have_gaps =
        rank == 3 && input.strides[2] == 1 && (algorithm == &unfolded || algorithm == &winograd_1d);
    if (!may_have_gaps) input = input.in_format(format);
    weight = weight.in_format(Format::contiguous);
  }

  /// The convolution over these arrays, which have the shapes of the input, output and weight.
  Groups with(const Operand& an_input, const Operand& an_output, const Operand& a_weight) const {
    Convolution conv{images(input.shape, an_input.numbers),
                     images(output_shape, an_output.numbers),
                     a_weight.numbers,
                     axes_[0],
                     axes_[1],
                     input.is_narrow()};
    if (an_input.rank() == 3 && format == Format::contiguous && !an_input.is_contiguous()) {
      conv.x.image_stride = an_input.strides[0];
      conv.x.channel_stride = an_input.strides[1];
    }
    if (transposed) std::swap(conv.x, conv.y);
    return {conv, is_depthwise() ? 1 : groups_};
  }

  Operand make_images(std::span<const Index> shape, bool is_x) const {
    const bool adds =
        axes_[0].kernel * axes_[1].kernel > 1 && (is_x ? algorithm->adds_to_x : algorithm->adds_to_y);
    return Operand::make(shape, adds ? DType::f32 : input.dtype, format);
  }
  Operand make_weight() const {
    return Operand::make(weight.shape, algorithm->adds_to_weight || groups_ > 1 ? DType::f32 : weight.dtype);
  }
  Tensor finished(const Operand& images) const {
    return images.as(input.dtype).in_format(result_format).tensor;
  }

  Images images(std::span<const Index> shape, Numbers data) const {
    Images result{data, shape[0], shape[1], shape.size() == 4 ? shape[2] : 1, shape.back()};
    result.image_stride = result.channels * result.pixels();
    result.channel_stride = format == Format::contiguous ? result.pixels() : 1;
    result.pixel_stride = format == Format::contiguous ? 1 : result.channels;
    // Without a kernel's reach, the rows of an image are one long row.
    if (axes_[0] == Axis() && axes_[1] == Axis()) result.width *= std::exchange(result.height, 1);
    return result;
  }

  Operand input;
  Operand weight;
  bool transposed;
  Shape output_shape;
  Format format = Format::contiguous;  ///< The one that the algorithm works in.
  Format result_format = Format::contiguous;
  const Algorithm* algorithm = nullptr;  ///< Null if the call is declined.

 private:
  bool is_depthwise() const { return groups_ > 1 && input.shape[1] == groups_ && output_shape[1] == groups_; }

  void choose_algorithm() {
    // Changing the format twice costs less than a depthwise convolution whose vectors run along rows.
    format = is_depthwise() ? Format::channels_last : result_format;
    if (is_depthwise()) {
      algorithm = &depthwise;
      return;
    }
    if (input.is_narrow() && !rounded_products_pay()) return;
    // So it does for a few channels, which could not fill the rows of a product with windows.
    if (const Convolution conv = with({}, {}, {}).first(); is_thin(conv, conv.y, conv.x))
      format = Format::contiguous;
    for (const Algorithm* candidate :
         {&winograd, &winograd_widened, &winograd_1d, &dense, &unfolded, &windows}) {
      if (algorithm == nullptr && candidate->suits(with({}, {}, {}).first())) algorithm = candidate;
    }
  }

  bool read_axis(size_t axis, Arguments options) {
    const auto entry = [&](size_t option) {
      const std::span<const Index> list = integers(options[option]);
      if (list.size() == 1) return list[0];
      return list.size() + 2 == input.shape.size() ? list[axis - 2] : -1;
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

  Index groups_;
  std::array<Axis, 2> axes_;
};

void sum_by_channel(const Images& images, float* sums) {
  if (images.pixel_stride > 1) {
    std::ranges::copy(
        column_sums({images.data, images.count * images.pixels(), images.channels, images.channels}), sums);
    return;
  }
  run_ranges(images.channels, 8 * images.count * images.pixels(), [&](Range channels) {
    for (Index channel = channels.begin; channel < channels.end; ++channel) {
      double total = 0;
      for (Index image = 0; image < images.count; ++image)
        total += sum(images.at(image, channel), images.pixels());
      sums[channel] = static_cast<float>(total);
    }
  });
}

/// Undefined if it is declined.
Tensor output_of(const ConvolutionCall& call, const Operand& given_bias) {
  if (call.algorithm == nullptr || (given_bias.present() && given_bias.dtype != call.weight.dtype)) return {};
  const Operand bias = given_bias.as(DType::f32);
  if (!bias.is_optional_vector(call.output_shape[1])) return {};
  const Operand output = call.make_images(call.output_shape, call.transposed);
  const auto pass = call.transposed ? &Groups::compute_x : &Groups::compute_y;
  (call.with(call.input, output, call.weight).*pass)(*call.algorithm, bias.data);
  return call.finished(output);
}

/// Those of the input, the weight and the bias.
Results gradients_of(const ConvolutionCall& call, const Operand& of_output, std::span<const Index> wanted) {
  if (call.algorithm == nullptr || !of_output.has_shape(call.output_shape) ||
      of_output.dtype != call.input.dtype)
    return {};
  const Operand gradient = of_output.in_format(call.format);
  Results results(3);
  if (wanted[0] != 0) {
    const Operand of_input = call.make_images(call.input.shape, !call.transposed);
    const auto pass = call.transposed ? &Groups::compute_y : &Groups::compute_x;
    (call.with(of_input, gradient, call.weight).*pass)(*call.algorithm, nullptr);
    results[0] = call.finished(of_input);
  }
  if (wanted[1] != 0) {
    const Operand of_weight = call.make_weight();
    call.with(call.input, gradient, of_weight).compute_weight(*call.algorithm);
    results[1] = of_weight.as(call.weight.dtype).tensor;
  }
  if (wanted[2] != 0) {
    const Operand of_bias = Operand::make({call.output_shape[1]});
    sum_by_channel(call.images(call.output_shape, gradient.numbers), of_bias.data);
    results[2] = of_bias.as(call.weight.dtype).tensor;
  }
  return results;
}

/// The arguments of graft::conv2d are the input, weight, bias, stride, padding, dilation and groups.
ConvolutionCall conv2d_call(Arguments args) {
  static constexpr Index none = 0;
  const std::array options{args[3],
                           args[4],
                           args[5],
                           graft_value{GRAFT_VALUE_BOOL, 0, {.integer = 0}},
                           graft_value{GRAFT_VALUE_INTS, 1, {.integers = &none}},
                           args[6]};
  return {args[0], args[1], options};
}

}  // namespace

Results convolution(Arguments args) {
  const ConvolutionCall call(args[0], args[1], args.subspan(3));
  const Tensor output = call.input.dtype == call.weight.dtype ? output_of(call, Operand(args[2])) : Tensor();
  return output.defined() ? Results{output} : Results();
}

Results convolution_backward(Arguments args) {
  const ConvolutionCall call(args[1], args[2], args.subspan(4));
  return call.input.dtype == call.weight.dtype ? gradients_of(call, Operand(args[0]), integers(args[10]))
                                               : Results();
}

/// All that it saves is casting the weight and its gradient, so it takes no other calls.
Results conv2d_forward(Arguments args) {
  if (const Operand x(args[0]);
      !is_mixed(args) || !x.is_narrow() || x.rank() != 4 || !Operand(args[1]).is_float32())
    return {};
  return {output_of(conv2d_call(args), Operand(args[2])), Tensor()};
}

Results conv2d_backward(Arguments args) {
  const Backward back(args);
  return gradients_of(conv2d_call(args), back.gradient, back.flags);
}

}  // namespace cpu_kernels
