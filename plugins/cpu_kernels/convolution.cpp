// convolution and convolution_backward: reading their arguments, and choosing an algorithm.
#include "convolution.h"

#include "operators.h"

namespace cpu_kernels {
namespace {

using graft::Format;

/// What both operators are told.
class ConvolutionCall {
 public:
  /// `options` are stride, padding, dilation, transposed, output_padding and groups.
  ConvolutionCall(const graft_value& its_input, const graft_value& its_weight, Arguments options)
      : input(its_input), weight(its_weight), transposed(options[3].as.integer != 0) {
    const Index rank = input.rank();
    if (!input.usable() || !weight.usable() || (rank != 3 && rank != 4) || weight.rank() != rank ||
        options[5].as.integer != 1 || input.shape[1] != weight.shape[transposed ? 0 : 1])
      return;
    output_shape = {input.shape[0], weight.shape[transposed ? 1 : 0]};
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

    choose_algorithm(result_format);
    // For a small convolution, LibTorch's fixed costs exceed those of changing the format twice.
    if (algorithm == nullptr && with(nullptr, nullptr, nullptr).work() <= 1 << 23)
      choose_algorithm(Format::contiguous);
    if (algorithm == nullptr) return;
    input = input.in_format(format);
    weight = weight.in_format(Format::contiguous);
  }

  /// The convolution over these arrays, which have the shapes of the input, output and weight.
  Convolution with(float* input_data, float* output_data, float* weight_data) const {
    Convolution conv{images(input.shape, input_data), images(output_shape, output_data), nullptr, axes_[0],
                     axes_[1]};
    conv.weight = weight_data;
    if (transposed) std::swap(conv.x, conv.y);
    return conv;
  }

  Images images(std::span<const Index> shape, float* data) const {
    Images result{nullptr, shape[0], shape[1], shape.size() == 4 ? shape[2] : 1, shape.back()};
    result.data = data;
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
  void choose_algorithm(Format its_format) {
    format = its_format;
    for (const Algorithm* candidate : {&winograd, &dense, &unfolded}) {
      if (algorithm == nullptr && candidate->suits(with(nullptr, nullptr, nullptr))) algorithm = candidate;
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

  std::array<Axis, 2> axes_;
};

/// Sums in float32 only over short stretches.
void sum_by_channel(const Images& images, float* sums) {
  const Index pixels = images.count * images.pixels();
  run_ranges(divide_up(images.channels, lanes), pixels * lanes * 8, [&](Range vectors) {
    const Range channels{vectors.begin * lanes, std::min(vectors.end * lanes, images.channels)};
    std::vector<double> totals(static_cast<size_t>(channels.size()));
    for (Index image = 0; image < images.count; ++image) {
      for (Index channel = channels.begin; images.pixel_stride == 1 && channel < channels.end; ++channel) {
        totals[static_cast<size_t>(channel - channels.begin)] +=
            sum(images.at(image, channel), images.pixels());
      }
      for (Index pixel = 0; images.pixel_stride != 1 && pixel < images.pixels(); ++pixel) {
        std::ranges::transform(totals, std::span(images.at(image, channels.begin, pixel), totals.size()),
                               totals.begin(), std::plus());
      }
    }
    std::ranges::copy(totals, sums + channels.begin);
  });
}

}  // namespace

Results convolution(Arguments args) {
  const ConvolutionCall call(args[0], args[1], args.subspan(3));
  const Operand bias(args[2]);
  if (call.algorithm == nullptr || !bias.is_optional_vector(call.output_shape[1])) return {};
  const Operand output = Operand::make(call.output_shape, call.format);
  const auto pass = call.transposed ? call.algorithm->compute_x : call.algorithm->compute_y;
  pass(call.with(call.input.data, output.data, call.weight.data), bias.data);
  return {output.in_format(call.result_format).tensor};
}

Results convolution_backward(Arguments args) {
  const ConvolutionCall call(args[1], args[2], args.subspan(4));
  if (call.algorithm == nullptr || !Operand(args[0]).has_shape(call.output_shape)) return {};
  const Operand gradient = Operand(args[0]).in_format(call.format);
  const std::span<const Index> wanted = integers(args[10]);
  Results results(3);
  if (wanted[0] != 0) {
    const Operand of_input = Operand::make(call.input.shape, call.format);
    const auto pass = call.transposed ? call.algorithm->compute_y : call.algorithm->compute_x;
    pass(call.with(of_input.data, gradient.data, call.weight.data), nullptr);
    results[0] = of_input.in_format(call.result_format).tensor;
  }
  if (wanted[1] != 0) {
    const Operand of_weight = Operand::make(call.weight.shape);
    call.algorithm->compute_weight(call.with(call.input.data, gradient.data, of_weight.data));
    results[1] = of_weight.tensor;
  }
  if (wanted[2] != 0) {
    const Operand of_bias = Operand::make({call.output_shape[1]});
    sum_by_channel(call.images(call.output_shape, gradient.data), of_bias.data);
    results[2] = of_bias.tensor;
  }
  return results;
}

}  // namespace cpu_kernels
