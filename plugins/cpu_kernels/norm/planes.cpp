// BatchNorm in training, and GroupNorm, on contiguous tensors. Both work plane by plane, a plane being
// one channel of one sample, and finish a set of planes while it is still in the cache.
#include <cmath>

#include "operators.h"
#include "tasks.h"

namespace cpu_kernels {
namespace {

/// A mean and the squared deviations from it, merged stretch by stretch so that nothing cancels.
struct Moments {
  void add(Numbers values, Index length) {
    for (Index start = 0; start < length; start += 2048) {
      const Index size = std::min<Index>(length - start, 2048);
      const auto more = static_cast<double>(size);
      const double its_mean = sum(values + start, size) / more;
      const Vec centre = splat(static_cast<float>(its_mean));
      squares += sum_over(size, [&](Index i, Index n) {
        const Vec deviation = load(values + start + i, n) - centre;
        return deviation * deviation;
      });
      const double shift = its_mean - mean;
      const double share = more / (count + more);
      squares += shift * shift * count * share;
      mean += shift * share;
      count += more;
    }
  }
  float inverse_deviation(double eps) const {
    return static_cast<float>(1 / std::sqrt((squares / count) + eps));
  }

  double count = 0;
  double mean = 0;
  double squares = 0;
};

/// Σ g and Σ g·x̂, where g is a gradient and x̂ the normalised input.
struct GradientSums {
  void add(const GradientSums& other, double factor = 1) {
    plain += factor * other.plain;
    weighted += factor * other.weighted;
  }

  double plain = 0;
  double weighted = 0;
};

struct Statistics {
  float mean;
  float inverse_deviation;
};

/// An input [samples, channels, pixels...] with the weight of its channels.
struct Planes {
  Planes(const graft_value& input, const graft_value& its_weight) : x(input), weight(its_weight) {
    if (!x.usable() || x.rank() < 3 || !x.is_contiguous() || !weight.is_optional_vector(x.shape[1])) return;
    // Without a float32 parameter, LibTorch would keep the statistics in bfloat16.
    if (x.is_narrow() && !weight.present()) return;
    samples = x.shape[0];
    channels = x.shape[1];
    pixels = x.count() / (samples * channels);
  }

  bool suit() const { return pixels >= 8; }
  Index offset(Index sample, Index channel) const { return ((sample * channels) + channel) * pixels; }
  float gain(Index channel) const { return weight.present() ? weight.data[channel] : 1; }

  void normalise(Index sample, Index channel, Statistics by, const Operand& bias, const Operand& y) const {
    const Numbers from = x.numbers + offset(sample, channel);
    const Numbers to = y.numbers + offset(sample, channel);
    const Vec mean = splat(by.mean);
    const Vec scale = splat(by.inverse_deviation * gain(channel));
    const Vec shift = splat(bias.present() ? bias.data[channel] : 0);
    for_vectors(pixels, [&](Index i, Index n) {
      store(to + i, hn::MulAdd(load(from + i, n) - mean, scale, shift), n);
    });
  }

  GradientSums sums(Index sample, Index channel, Statistics by, const Operand& gradient) const {
    const Numbers from = x.numbers + offset(sample, channel);
    const Numbers g = gradient.numbers + offset(sample, channel);
    const Vec mean = splat(by.mean);
    const double centred =
        sum_over(pixels, [&](Index i, Index n) { return load(g + i, n) * (load(from + i, n) - mean); });
    return {sum(g, pixels), centred * by.inverse_deviation};
  }

  /// `means` are those of gain·g and gain·g·x̂ over all that was normalised together.
  void differentiate(Index sample, Index channel, Statistics by, GradientSums means, const Operand& gradient,
                     const Operand& of_x) const {
    const Numbers from = x.numbers + offset(sample, channel);
    const Numbers g = gradient.numbers + offset(sample, channel);
    const Numbers to = of_x.numbers + offset(sample, channel);
    const double inverse = by.inverse_deviation;
    const Vec mean = splat(by.mean);
    const Vec scale = splat(by.inverse_deviation * gain(channel));
    const Vec slope = splat(static_cast<float>(-means.weighted * inverse * inverse));
    const Vec shift = splat(static_cast<float>(-means.plain * inverse));
    for_vectors(pixels, [&](Index i, Index n) {
      store(to + i, hn::MulAdd(load(g + i, n), scale, hn::MulAdd(load(from + i, n) - mean, slope, shift)), n);
    });
  }

  /// Calls `body` on blocks of channels that are wide enough to be read from memory in long runs.
  void for_channel_blocks(const std::function<void(Range)>& body) const {
    run_ranges(channels, samples * pixels * 16, [&](Range part) {
      const Split blocks = Split::at_most(part, 1024 / pixels);
      for (Index block = 0; block < blocks.count(); ++block) body(blocks[block]);
    });
  }

  template <class Body>
  void for_planes(Range block, const Body& body) const {
    for (Index sample = 0; sample < samples; ++sample) {
      for (Index channel = block.begin; channel < block.end; ++channel) body(sample, channel);
    }
  }

  /// The three results of a backward operator, from the sums of each channel.
  Results gradients(const Operand& of_x, const std::vector<GradientSums>& totals,
                    std::span<const Index> wanted) const {
    const auto vector_of = [&](double GradientSums::* member) {
      const Operand result = Operand::make({channels});
      std::ranges::transform(totals, result.data, member);
      return result.tensor;
    };
    return {of_x.tensor, wanted[1] != 0 ? vector_of(&GradientSums::weighted) : Tensor(),
            wanted[2] != 0 ? vector_of(&GradientSums::plain) : Tensor()};
  }

  Operand x;
  Operand weight;
  Index samples = 0;
  Index channels = 0;
  Index pixels = 0;
};

/// `sizes` are the samples, channels, pixels and groups that GroupNorm's operators are told.
bool can_group(const Planes& planes, Arguments sizes) {
  return planes.suit() && sizes[0].as.integer == planes.samples && sizes[1].as.integer == planes.channels &&
         sizes[2].as.integer == planes.pixels && sizes[3].as.integer > 0 &&
         planes.channels % sizes[3].as.integer == 0;
}

}  // namespace

Results native_batch_norm(Arguments args) {
  const Planes planes(args[0], args[1]);
  const Operand bias(args[2]);
  const Operand running_mean(args[3]);
  const Operand running_variance(args[4]);
  const Index channels = planes.channels;
  if (!planes.suit() || args[5].as.integer == 0 || !bias.is_optional_vector(channels) ||
      !running_mean.is_optional_vector(channels) || !running_variance.is_optional_vector(channels) ||
      running_mean.present() != running_variance.present())
    return {};
  const Operand y = Operand::make(planes.x.shape, planes.x.dtype);
  const Operand mean = Operand::make({channels});
  const Operand inverse = Operand::make({channels});
  const auto blend = [momentum = number(args[6])](float& running, double value) {
    running = static_cast<float>((momentum * value) + ((1 - momentum) * running));
  };
  std::vector<Moments> moments(channels);
  planes.for_channel_blocks([&](Range block) {
    planes.for_planes(block, [&](Index n, Index c) {
      moments[c].add(planes.x.numbers + planes.offset(n, c), planes.pixels);
    });
    for (Index c = block.begin; c < block.end; ++c) {
      mean.data[c] = static_cast<float>(moments[c].mean);
      inverse.data[c] = moments[c].inverse_deviation(number(args[7]));
      if (!running_mean.present()) continue;
      blend(running_mean.data[c], moments[c].mean);
      blend(running_variance.data[c], moments[c].squares / (moments[c].count - 1));
    }
    planes.for_planes(
        block, [&](Index n, Index c) { planes.normalise(n, c, {mean.data[c], inverse.data[c]}, bias, y); });
  });
  return {y.tensor, mean.tensor, inverse.tensor};
}

Results native_batch_norm_backward(Arguments args) {
  const Planes planes(args[1], args[2]);
  const Operand mean(args[5]);
  const Operand inverse(args[6]);
  if (!planes.suit() || args[7].as.integer == 0 || !Operand(args[0]).has_shape(planes.x.shape) ||
      !are_statistics(mean, inverse, planes.channels))
    return {};
  const Operand gradient = Operand(args[0]).in_format(graft::Format::contiguous);
  const Operand of_x = integers(args[9])[0] != 0 ? Operand::make(planes.x.shape, planes.x.dtype) : Operand();
  const double share = 1 / static_cast<double>(planes.samples * planes.pixels);
  std::vector<GradientSums> totals(planes.channels);
  planes.for_channel_blocks([&](Range block) {
    planes.for_planes(block, [&](Index n, Index c) {
      totals[c].add(planes.sums(n, c, {mean.data[c], inverse.data[c]}, gradient));
    });
    if (!of_x.present()) return;
    planes.for_planes(block, [&](Index n, Index c) {
      GradientSums means;
      means.add(totals[c], planes.gain(c) * share);
      planes.differentiate(n, c, {mean.data[c], inverse.data[c]}, means, gradient, of_x);
    });
  });
  return planes.gradients(of_x, totals, integers(args[9]));
}

Results native_group_norm(Arguments args) {
  const Planes planes(args[0], args[1]);
  const Operand bias(args[2]);
  if (!can_group(planes, args.subspan(3)) || !bias.is_optional_vector(planes.channels)) return {};
  const Index groups = args[6].as.integer;
  const Index width = planes.channels / groups;
  const Operand y = Operand::make(planes.x.shape, planes.x.dtype);
  const Operand mean = Operand::make({planes.samples, groups});
  const Operand inverse = Operand::make({planes.samples, groups});
  run_ranges(planes.samples * groups, width * planes.pixels * 16, [&](Range part) {
    for (Index i = part.begin; i < part.end; ++i) {
      Moments moments;
      moments.add(planes.x.numbers + (i * width * planes.pixels), width * planes.pixels);
      mean.data[i] = static_cast<float>(moments.mean);
      inverse.data[i] = moments.inverse_deviation(number(args[7]));
      const Index first = i % groups * width;
      for (Index c = first; c < first + width; ++c)
        planes.normalise(i / groups, c, {mean.data[i], inverse.data[i]}, bias, y);
    }
  });
  return {y.tensor, mean.tensor, inverse.tensor};
}

Results native_group_norm_backward(Arguments args) {
  const Planes planes(args[1], args[4]);
  const Operand mean(args[2]);
  const Operand inverse(args[3]);
  const Index groups = args[8].as.integer;
  if (!can_group(planes, args.subspan(5)) || !Operand(args[0]).has_shape(planes.x.shape) ||
      !are_statistics(mean, inverse, planes.samples * groups))
    return {};
  const Operand gradient = Operand(args[0]).in_format(graft::Format::contiguous);
  const Operand of_x = integers(args[9])[0] != 0 ? Operand::make(planes.x.shape, planes.x.dtype) : Operand();
  const Index width = planes.channels / groups;
  const double share = 1 / static_cast<double>(width * planes.pixels);
  std::vector<GradientSums> by_plane(planes.samples * planes.channels);
  run_ranges(planes.samples * groups, width * planes.pixels * 16, [&](Range part) {
    for (Index i = part.begin; i < part.end; ++i) {
      const Statistics by{mean.data[i], inverse.data[i]};
      const Index n = i / groups;
      const Index first = i % groups * width;
      GradientSums means;
      for (Index c = first; c < first + width; ++c) {
        means.add(by_plane[(n * planes.channels) + c] = planes.sums(n, c, by, gradient),
                  planes.gain(c) * share);
      }
      for (Index c = first; of_x.present() && c < first + width; ++c)
        planes.differentiate(n, c, by, means, gradient, of_x);
    }
  });
  std::vector<GradientSums> totals(planes.channels);
  planes.for_planes({0, planes.channels},
                    [&](Index n, Index c) { totals[c].add(by_plane[(n * planes.channels) + c]); });
  return planes.gradients(of_x, totals, integers(args[9]));
}

}  // namespace cpu_kernels
