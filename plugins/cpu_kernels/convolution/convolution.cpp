// convolution, convolution_backward and graft::convolution.
#include "convolution/call.h"
#include "elements/activations.h"
#include "norm/column_sums.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

using Side = ConvolutionCall::Side;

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

/// Calls `pass` of the rectifier on whole tensors that have one layout.
void in_own_pass(const Rectifier& rectifier, decltype(&Rectifier::apply) pass, const Operand& to,
                 const Operand& from) {
  const bool streams = to.numbers != from.numbers && streaming_pays({to.numbers, 1, to.count(), 0});
  run_ranges(divide_up(to.count(), 2 * line), 16 * line, [&](Range part) {
    const Range stretch{part.begin * 2 * line, std::min(part.end * 2 * line, to.count())};
    (rectifier.*pass)(stretch, to.numbers + stretch.begin, from.numbers + stretch.begin, Writer(streams));
  });
}

bool takes_bias(const ConvolutionCall& call, const Operand& bias) {
  return !bias.present() || (bias.dtype == call.weight.dtype && bias.has_shape({&call.output_shape[1], 1}));
}

/// rectifier(convolution + bias) + residual
Tensor output_of(const ConvolutionCall& call, const Operand& given_bias, const Rectifier& rectifier = {},
                 const Operand& residual = {}) {
  const Operand bias = given_bias.as(DType::f32).in_format(graft::Format::contiguous);
  const bool rectifies = call.can_work_in_passing() && call.algorithm->rectifies;
  const bool adds = call.can_work_in_passing() && call.algorithm->adds_residual && !rectifier;
  const Operand summand = adds ? call.readable(Side::out, residual) : Operand();
  const DType type = summand.promoted(call.type);
  const Operand output = call.make_images(Side::out, type);
  const auto pass = call.transposed ? &Groups::compute_x : &Groups::compute_y;
  (call.with(call.input, output, call.weight, {summand.numbers, rectifies ? rectifier : Rectifier()}).*pass)(
      *call.algorithm, bias.data);
  if (rectifier && !rectifies) in_own_pass(rectifier, &Rectifier::apply, output, output);
  Tensor y = call.finished(Side::out, output, type).tensor;
  if (!residual.present() || adds) return y;
  return residual.promoted(type) == type ? y.add_(residual.tensor) : y + residual.tensor;
}

/// Those of the input, the weight and the bias.
Results gradients_of(const ConvolutionCall& call, const Operand& of_output, std::span<const Index> wanted,
                     const Rectifier& rectifier = {}) {
  Operand gradient = call.readable(Side::out, of_output);
  InPassing in_passing;
  if (call.can_work_in_passing() && call.algorithm->rectifies) {
    in_passing.rectifier = rectifier;
  } else if (rectifier) {
    // The signs lie as the output did.
    const Operand through = call.make_images(Side::out, call.type);
    const graft::Format format =
        through.is_contiguous() ? graft::Format::contiguous : graft::Format::channels_last;
    in_own_pass(rectifier, &Rectifier::differentiate, through, gradient.in_format(format));
    gradient = through.as(call.type);
  }

  Results results(3);
  if (wanted[0] != 0) {
    const Operand of_input = call.make_images(Side::in, call.input.dtype);
    const auto pass = call.transposed ? &Groups::compute_y : &Groups::compute_x;
    (call.with(of_input, gradient, call.weight, in_passing).*pass)(*call.algorithm, nullptr);
    results[0] = call.finished(Side::in, of_input, call.input.dtype).tensor;
  }
  const Operand of_bias = wanted[2] != 0 ? Operand::make({call.output_shape[1]}) : Operand();
  // Only the pass for the weight sums a gradient that is rectified in passing.
  if (wanted[1] != 0 || (of_bias.present() && in_passing.rectifier)) {
    if (call.can_work_in_passing() && call.algorithm->sums_y) in_passing.sums = of_bias.data;
    const Operand of_weight = call.make_weight();
    call.with(call.input, gradient, of_weight, in_passing).compute_weight(*call.algorithm);
    results[1] = of_weight.as(call.weight.dtype).tensor;
  }
  if (of_bias.present() && in_passing.sums == nullptr)
    sum_by_channel(call.images(Side::out, gradient), of_bias.data);
  results[2] = of_bias.as(call.weight.dtype).tensor;
  return results;
}

/// That of one of ATen's operators, whose input and weight are the first of `args`.
std::optional<ConvolutionCall> plain_call(Arguments args, Arguments options) {
  const Operand input(args[0]);
  const Operand weight(args[1]);
  if (input.dtype != weight.dtype) return {};
  ConvolutionCall call(input, weight, options, input.dtype, false);
  return call.algorithm != nullptr ? std::optional(std::move(call)) : std::nullopt;
}

/// The arguments of graft::convolution are the input, weight, bias, residual, stride, padding, dilation,
/// groups and activation.
ConvolutionCall fused_call(Arguments args) {
  static constexpr Index none = 0;
  const std::array options{args[4],
                           args[5],
                           args[6],
                           graft_value{GRAFT_VALUE_BOOL, 0, {.integer = 0}},
                           graft_value{GRAFT_VALUE_INTS, 1, {.integers = &none}},
                           args[7]};
  return {Operand(args[0]), Operand(args[1]), options, product_type(is_mixed(args)), true};
}

}  // namespace

Results convolution(Arguments args) {
  const auto call = plain_call(args, args.subspan(3));
  const Operand bias(args[2]);
  return call && takes_bias(*call, bias) ? Results{output_of(*call, bias)} : Results();
}

Results convolution_backward(Arguments args) {
  const auto call = plain_call(args.subspan(1), args.subspan(4));
  const Operand gradient(args[0]);
  if (!call || !gradient.has_shape(call->output_shape) || gradient.dtype != call->type) return {};
  return gradients_of(*call, gradient, integers(args[10]));
}

/// It keeps the signs that its activation saw.
Results fused_convolution_forward(Arguments args) {
  const std::optional<Activation> activation = Activation::named(args[8].as.string);
  if (!activation || !activation->needs_only_signs() || !Operand(args[1]).is_float32() ||
      (is_mixed(args) ? !takes_bfloat16() : !Operand(args[0]).is_float32()))
    return {};
  const ConvolutionCall call = fused_call(args);
  const Operand bias(args[2]);
  const Operand residual(args[3]);
  if (call.algorithm == nullptr || !takes_bias(call, bias) || !residual.is_optional(call.output_shape))
    return {};
  const Operand signs = activation->kind == Activation::identity
                            ? Operand()
                            : Operand::make({Rectifier::bytes_for(count_of(call.output_shape))}, DType::u8);
  return {output_of(call, bias, {activation->slope, signs.memory}, residual), signs.tensor};
}

Results fused_convolution_backward(Arguments args) {
  const Backward back(args);
  const ConvolutionCall call = fused_call(args);
  const float slope = Activation::named(args[8].as.string).value_or(Activation()).slope;
  Results results = gradients_of(call, back.gradient.as(call.type), back.flags, {slope, back.kept.memory});
  results.push_back(back.gradient.tensor);
  return results;
}

}  // namespace cpu_kernels
