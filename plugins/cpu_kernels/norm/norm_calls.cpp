// The operators of BatchNorm and GroupNorm, ATen's and the fused ones: reading their arguments, and choosing
// the kernel for the layout.
#include "norm/channel_norm.h"
#include "norm/planes.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

/// `sizes` are the samples, channels, pixels and groups that GroupNorm's operators are told.
bool are_sizes_of(const Operand& x, Arguments sizes) {
  return sizes[0].as.integer == x.shape[0] && sizes[1].as.integer == x.shape[1] &&
         sizes[2].as.integer == x.count() / (x.shape[0] * x.shape[1]) && sizes[3].as.integer > 0;
}

Results with_statistics(const NormCall& call, double eps, std::initializer_list<Index> shape,
                        const RunningStatistics& running) {
  const Operand mean = Operand::make(shape);
  const Operand inverse = Operand::make(shape);
  return {normalise_planes(call, eps, {mean.data, inverse.data}, running), mean.tensor, inverse.tensor};
}

/// `saved` are the means and the inverse deviations.
Results from_statistics(const NormCall& call, const Operand& gradient, Arguments saved,
                        const graft_value& wanted) {
  const Operand mean(saved[0]);
  const Operand inverse(saved[1]);
  if (!gradient.has_shape(call.input.shape) || !are_statistics(mean, inverse, statistics_count(call)))
    return {};
  return differentiate_planes(call, {mean.data, inverse.data}, gradient, integers(wanted));
}

/// The first four arguments are the input, the weight, the bias and the residual. With an unknown activation,
/// the call is not valid.
NormCall fused_norm(Arguments args, Index groups, const graft_value& activation) {
  const std::optional<Activation> known = Activation::named(activation.as.string);
  if (!known) return {};
  return {Operand(args[0]), Operand(args[1]), Operand(args[2]), Operand(args[3]), groups, *known};
}

PlaneStatistics statistics_in(const Operand& kept) { return {kept.data, kept.data + kept.shape[1]}; }

/// Without `own_statistics`, it takes the running ones.
Results fused_norm_forward(const NormCall& call, double eps, const RunningStatistics& running,
                           bool own_statistics) {
  if (suits_channels_inside(call)) return normalise_channels(call, eps, running, own_statistics);
  if (!own_statistics || !suits_planes(call)) return {};
  const Operand kept = Operand::make({2, statistics_count(call)});
  return {normalise_planes(call, eps, statistics_in(kept), running), kept.tensor};
}

Results fused_norm_backward(const NormCall& call, const Backward& back, bool own_statistics) {
  if (suits_channels_inside(call)) return differentiate_channels(call, back, own_statistics);
  Results results = differentiate_planes(call, statistics_in(back.kept), back.gradient, back.flags);
  results.emplace_back();  // For the residual.
  return results;
}

}  // namespace

Results native_batch_norm(Arguments args) {
  const NormCall call{Operand(args[0]), Operand(args[1]), Operand(args[2])};
  const RunningStatistics running{Operand(args[3]), Operand(args[4]), number(args[6])};
  if (!suits_planes(call) || args[5].as.integer == 0 || !running.fit(call.channels())) return {};
  return with_statistics(call, number(args[7]), {call.channels()}, running);
}

Results native_batch_norm_backward(Arguments args) {
  const NormCall call{Operand(args[1]), Operand(args[2])};
  if (!suits_planes(call) || args[7].as.integer == 0) return {};
  return from_statistics(call, Operand(args[0]), args.subspan(5), args[9]);
}

Results native_group_norm(Arguments args) {
  const NormCall call{Operand(args[0]), Operand(args[1]), Operand(args[2]), {}, args[6].as.integer};
  if (!suits_planes(call) || !are_sizes_of(call.input, args.subspan(3))) return {};
  return with_statistics(call, number(args[7]), {call.input.shape[0], call.groups}, {});
}

Results native_group_norm_backward(Arguments args) {
  const NormCall call{Operand(args[1]), Operand(args[4]), {}, {}, args[8].as.integer};
  if (!suits_planes(call) || !are_sizes_of(call.input, args.subspan(5))) return {};
  return from_statistics(call, Operand(args[0]), args.subspan(2), args[9]);
}

Results batch_norm_forward(Arguments args) {
  const NormCall call = fused_norm(args, 0, args[9]);
  const RunningStatistics running{Operand(args[4]), Operand(args[5]), number(args[7])};
  const bool training = args[6].as.integer != 0;
  if (!call.is_valid() || !running.fit(call.channels()) || (!training && !running.mean.present())) return {};
  return fused_norm_forward(call, number(args[8]), running, training);
}

Results batch_norm_backward(Arguments args) {
  return fused_norm_backward(fused_norm(args, 0, args[9]), Backward(args), args[6].as.integer != 0);
}

Results group_norm_forward(Arguments args) {
  if (args[4].as.integer <= 0) return {};
  return fused_norm_forward(fused_norm(args, args[4].as.integer, args[6]), number(args[5]), {}, true);
}

Results group_norm_backward(Arguments args) {
  return fused_norm_backward(fused_norm(args, args[4].as.integer, args[6]), Backward(args), true);
}

}  // namespace cpu_kernels
