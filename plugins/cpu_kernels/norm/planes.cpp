#include "norm/planes.h"

#include <cmath>

#include "streams.h"

namespace cpu_kernels {
namespace {

/// The planes of whole groups of channels, in all the samples that are normalised together.
struct PlaneBlock {
  Range samples;
  Range channels;
};

/// (x - mean) · scale + shift, for one channel of a block.
struct Affine {
  HWY_INLINE Vec operator()(Vec centred) const { return hn::MulAdd(centred, splat(scale), splat(shift)); }

  float mean = 0;
  float inverse_deviation = 0;
  float scale = 0;
  float shift = 0;
};

/// Each part's variance is taken about its own mean, so that nothing cancels.
struct Moments {
  void add(const Moments& part) {
    count += part.count;
    const double share = part.count / count;
    const double shift = part.mean - mean;
    mean += shift * share;
    variance += share * (part.variance - variance + ((1 - share) * shift * shift));
  }

  double count = 0;
  double mean = 0;
  double variance = 0;
};

/// Two sums.
using SumPair = std::array<double, 2>;

class Planes {
 public:
  Planes(const NormCall& call, PlaneStatistics statistics)
      : call_(&call),
        statistics_(statistics),
        samples_(call.input.shape[0]),
        channels_(call.channels()),
        pixels_(call.input.count() / (samples_ * channels_)),
        group_(call.groups == 0 ? 1 : channels_ / call.groups) {}

  /// With a row for each plane.
  AnyMatrix matrix(const Operand& all) const { return {all.numbers, samples_ * channels_, pixels_, pixels_}; }

  /// BatchNorm's are wide enough to be read from memory in long runs.
  void for_blocks(const std::function<void(const PlaneBlock&)>& body) const {
    const Index groups = call_->groups;
    if (groups == 0) {
      run_ranges(channels_, samples_ * pixels_ * 16, [&](Range part) {
        const Split blocks = Split::at_most(part, 1024 / pixels_);
        for (Index block = 0; block < blocks.count(); ++block) body({{0, samples_}, blocks[block]});
      });
      return;
    }
    run_ranges(samples_ * groups, group_ * pixels_ * 16, [&](Range part) {
      for (Index i = part.begin; i < part.end; ++i)
        body({Range{0, 1} + (i / groups), Range{0, group_} + (i % groups * group_)});
    });
  }

  template <class Number>
  HWY_FLATTEN void measure(const PlaneBlock& block, const Number* x, double eps,
                           const RunningStatistics& running) const {
    // A long block goes in parts that stay in the cache for the second pass.
    const Split parts = Split::at_most(block.samples, (64 << 10) / (block.channels.size() * pixels_));
    std::vector<Moments> moments(block.channels.size() / group_);
    for (Index index = 0; index < parts.count(); ++index) {
      const PlaneBlock part{parts[index], block.channels};
      const auto plain = [=](Index /*channel*/) {
        return [=](Index i, Index n) { return std::array{load(x + i, n)}; };
      };
      const std::vector<SumPair> means = group_means(part, sums<1>(part, plain));
      const auto squared = [&](Index channel) {
        return [x, mean = splat(static_cast<float>(means[channel][0]))](Index i, Index n) {
          return std::array{(load(x + i, n) - mean) * (load(x + i, n) - mean)};
        };
      };
      const std::vector<SumPair> variances = group_means(part, sums<1>(part, squared));
      for (Index c = 0; c < block.channels.size(); c += group_)
        moments[c / group_].add({count_in(part), means[c][0], variances[c][0]});
    }
    for (Index c = 0; const auto& [count, mean, variance] : moments) {
      statistics_.means[place_of(block, c)] = static_cast<float>(mean);
      statistics_.inverse_deviations[place_of(block, c)] = static_cast<float>(1 / std::sqrt(variance + eps));
      running.update(block.channels.begin + c, mean, variance, count);
      c += group_;
    }
  }

  template <class Number>
  HWY_FLATTEN void normalise(const PlaneBlock& block, const Number* x, Number* y, bool streams) const {
    const Writer write(streams);
    const std::vector<Affine> affines = affines_of(block);
    call_->activation.visit([&](const auto at) {
      for_planes(block, [&](Index channel, Index start) {
        for_vectors(pixels_, [=, &write, affine = affines[channel]](Index i, Index n) {
          write(y + start + i, at(affine(load(x + start + i, n) - splat(affine.mean)), splat(0)).value, n);
        });
      });
    });
  }

  /// Σ g and Σ g·x̂ for each channel, where x̂ is the normalised input and g the gradient of the activation's
  /// input, which goes to `through` unless that is null.
  template <class Number>
  HWY_FLATTEN std::vector<SumPair> gradient_sums(const PlaneBlock& block, const Number* x,
                                                 const Number* gradient, Number* through) const {
    const std::vector<Affine> affines = affines_of(block);
    std::vector<SumPair> totals;
    call_->activation.visit([&](const auto at) {
      totals = sums<2>(block, [&](Index channel) {
        return [=, affine = affines[channel]](Index i, Index n) {
          // Small planes, one sample after the other, are more than the processor would foresee.
          prefetch<2>(x, i + 512);
          prefetch<2>(gradient, i + 512);
          const Vec centred = load(x + i, n) - splat(affine.mean);
          const Vec g = at(affine(centred), load(gradient + i, n)).of_x;
          if (through != nullptr) store(through + i, g, n);
          return std::array{g, g * centred};
        };
      });
    });
    for (Index c = 0; c < block.channels.size(); ++c) totals[c][1] *= affines[c].inverse_deviation;
    return totals;
  }

  template <class Number>
  HWY_FLATTEN void differentiate(const PlaneBlock& block, std::vector<SumPair> totals, const Number* x,
                                 const Number* g, Number* of_x) const {
    const std::vector<Affine> affines = affines_of(block);
    for (Index c = 0; c < block.channels.size(); ++c) {
      for (double& total : totals[c]) total *= call_->gain(block.channels.begin + c);
    }
    const std::vector<SumPair> means = group_means(block, std::move(totals));
    for_planes(block, [&](Index channel, Index start) {
      const Affine affine = affines[channel];
      const double inverse = affine.inverse_deviation;
      const Vec offset = splat(static_cast<float>(-means[channel][0] * inverse));
      const Vec slope = splat(static_cast<float>(-means[channel][1] * inverse * inverse));
      for_vectors(pixels_, [=](Index i, Index n) {
        const Vec away = hn::MulAdd(load(x + start + i, n) - splat(affine.mean), slope, offset);
        store(of_x + start + i, hn::MulAdd(load(g + start + i, n), splat(affine.scale), away), n);
      });
    });
  }

 private:
  // From here on, channels count from the first of the block.

  double count_in(const PlaneBlock& block) const {
    return static_cast<double>(block.samples.size() * group_ * pixels_);
  }
  Index place_of(const PlaneBlock& block, Index channel) const {
    return (block.samples.begin * call_->groups) + ((block.channels.begin + channel) / group_);
  }

  std::vector<Affine> affines_of(const PlaneBlock& block) const {
    std::vector<Affine> all(block.channels.size());
    for (Index c = 0; c < block.channels.size(); ++c) {
      const float inverse = statistics_.inverse_deviations[place_of(block, c)];
      all[c] = {statistics_.means[place_of(block, c)], inverse,
                inverse * call_->gain(block.channels.begin + c), call_->shift(block.channels.begin + c)};
    }
    return all;
  }

  /// Calls `body(channel, start)`.
  template <class Body>
  HWY_INLINE void for_planes(const PlaneBlock& block, const Body& body) const {
    for (Index sample = block.samples.begin; sample < block.samples.end; ++sample) {
      const Index first = ((sample * channels_) + block.channels.begin) * pixels_;
      for (Index channel = 0; channel < block.channels.size(); ++channel)
        body(channel, first + (channel * pixels_));
    }
  }

  /// For each channel, the sums of the vectors that `terms_of(channel)(offset, count)` gives. Only short
  /// stretches are added up in float32, and small planes do not each pay for a sum across the lanes.
  template <size_t Terms, class TermsOf>
  HWY_INLINE std::vector<SumPair> sums(const PlaneBlock& block, const TermsOf& terms_of) const {
    constexpr Index stretch = 64 * lanes;
    std::vector<SumPair> totals(block.channels.size());
    const Split samples = Split::at_most(block.samples, std::min<Index>(stretch / pixels_, 16));
    for (Index part = 0; part < samples.count(); ++part) {
      const Range some = samples[part];
      for (Index channel = 0; channel < block.channels.size(); ++channel) {
        const auto terms = terms_of(channel);
        for (Index pixel = 0; pixel < pixels_; pixel += stretch) {
          std::array<Vec, Terms> sum;
          sum.fill(splat(0));
          for (Index sample = some.begin; sample < some.end; ++sample) {
            const Index start = (((sample * channels_) + block.channels.begin + channel) * pixels_) + pixel;
            for_vectors(std::min(stretch, pixels_ - pixel), [&](Index i, Index n) {
              const std::array<Vec, Terms> each = terms(start + i, n);
              unrolled<Terms>([&](auto t) {
                sum[t] += hn::IfThenElseZero(hn::FirstN(Floats(), static_cast<size_t>(n)), each[t]);
              });
            });
          }
          unrolled<Terms>([&](auto t) { totals[channel][t] += sum_of_lanes(sum[t]); });
        }
      }
    }
    return totals;
  }

  /// Makes each channel's sums the means over its group.
  std::vector<SumPair> group_means(const PlaneBlock& block, std::vector<SumPair> totals) const {
    for (auto group = totals.begin(); group != totals.end(); group += group_) {
      SumPair all{};
      for (const SumPair& own : std::span(group, group + group_)) all = {all[0] + own[0], all[1] + own[1]};
      std::fill_n(group, group_, SumPair{all[0] / count_in(block), all[1] / count_in(block)});
    }
    return totals;
  }

  const NormCall* call_;
  PlaneStatistics statistics_;
  Index samples_;
  Index channels_;
  Index pixels_;
  Index group_;  ///< Its channels.
};

}  // namespace

bool suits_planes(const NormCall& call) {
  const Operand& x = call.input;
  // Without a float32 parameter, LibTorch would keep the statistics in bfloat16.
  return call.is_valid() && x.is_contiguous() && x.count() >= 8 * x.shape[0] * x.shape[1] &&
         !call.residual.present() && (!x.is_narrow() || call.weight.present());
}

Tensor normalise_planes(const NormCall& call, double eps, PlaneStatistics statistics,
                        const RunningStatistics& running) {
  const Planes planes(call, statistics);
  const Operand y = Operand::make(call.input.shape, call.input.dtype);
  const bool streams = streaming_pays(planes.matrix(y));
  planes.for_blocks([&](const PlaneBlock& block) {
    call.input.numbers.visit([&]<class Number>(Number* x) {
      planes.measure(block, x, eps, running);
      planes.normalise(block, x, y.numbers.as<Number>(), streams);
    });
  });
  return y.tensor;
}

Results differentiate_planes(const NormCall& call, PlaneStatistics statistics, const Operand& gradient,
                             std::span<const Index> wanted) {
  const Planes planes(call, statistics);
  const Operand given = gradient.as(call.input.dtype).in_format(graft::Format::contiguous);
  const Operand of_x = wanted[0] != 0 ? Operand::make(call.input.shape, call.input.dtype) : Operand();
  const bool is_activated = call.activation.kind != Activation::identity;
  const Index channels = call.channels();
  std::vector<SumPair> totals(call.groups == 0 ? channels : call.input.shape[0] * channels);
  planes.for_blocks([&](const PlaneBlock& block) {
    call.input.numbers.visit([&]<class Number>(Number* x) {
      auto* to = of_x.numbers.as<Number>();
      std::vector<SumPair> own =
          planes.gradient_sums(block, x, given.numbers.as<Number>(), is_activated ? to : nullptr);
      std::ranges::copy(own, totals.begin() + (block.samples.begin * channels) + block.channels.begin);
      if (to != nullptr)
        planes.differentiate(block, std::move(own), x, is_activated ? to : given.numbers.as<Number>(), to);
    });
  });
  const auto over_samples = [&](size_t term) {
    const Operand result = Operand::make({channels});
    for (Index c = 0; c < channels; ++c) {
      double total = 0;
      for (Index i = c; i < std::ssize(totals); i += channels) total += totals[i][term];
      result.data[c] = static_cast<float>(total);
    }
    return result.tensor;
  };
  return {of_x.tensor, wanted[1] != 0 ? over_samples(1) : Tensor(),
          wanted[2] != 0 ? over_samples(0) : Tensor()};
}

}  // namespace cpu_kernels
