#include "norm/channel_norm.h"

#include <cmath>
#include <numeric>

#include "norm/column_sums.h"
#include "streams.h"

namespace cpu_kernels {
namespace {

using graft::Format;

/// What each set of rows has for each channel.
enum Coefficient : uint8_t { centre, inverse_deviation, scale, shift, coefficient_count };

/// The passes over some rows of one set. Each is a single loop, since they all wait for memory.
template <class Number>
struct NormRows {
  /// Adds Σx and Σx². In float32 it sums the distances from the first rows' mean, so that nothing cancels.
  HWY_FLATTEN void add_moments(Range rows, double* totals) const {
    const Index stride = round_up(columns, lanes);
    float* sums = zeroed_sums(3, columns);
    float* pivots = sums + (2 * stride);  // NOLINT(misc-const-correctness): Numbers writes to it.
    const Index leading = std::min<Index>(rows.size(), 4);
    for (Index i = 0; i < leading; ++i) add_to(pivots, x + ((rows.begin + i) * columns), columns);
    scale_into(pivots, pivots, 1 / static_cast<float>(leading), columns);
    add_rows<2>(rows, columns, sums, [*this, pivots](Index i, Index j, Index n) {
      const Vec distance = load(x + (i * columns) + j, n) - load(pivots + j);
      return std::array{distance, distance * distance};
    });
    for (Index j = 0; j < columns; ++j) {
      const double pivot = pivots[j];
      const double total = sums[j] + (static_cast<double>(rows.size()) * pivot);
      totals[j] += total;
      totals[columns + j] += sums[stride + j] + (pivot * (sums[j] + total));
    }
  }

  HWY_FLATTEN void normalise(Range rows, Activation activation, Number* y, bool streams) const {
    const Writer write(streams);
    activation.visit([&, *this](const auto at) {
      for (Index row = rows.begin * columns; row < rows.end * columns; row += columns) {
        for_vectors(columns,
                    [&](Index j, Index n) { write(y + row + j, at(summed(row, j, n), splat(0)).value, n); });
      }
    });
  }

  /// Adds Σg and Σg·(x - mean) to `sums`. g is the gradient of the activation's input, and goes to `through`
  /// unless that is null. Unlike `add_rows`, it keeps to the order of memory, as streaming needs.
  HWY_FLATTEN void add_gradients(Range rows, Activation activation, const Number* gradient, Number* through,
                                 bool streams, float* sums) const {
    const Writer write(streams);
    activation.visit([&, *this](const auto at) {
      for (Index row = rows.begin * columns; row < rows.end * columns; row += columns) {
        for_vectors(columns, [&](Index j, Index n) {
          const Vec deviation = centred(row, j, n);
          const Vec g = at(summed(row, j, n), load(gradient + row + j, n)).of_x;
          if (through != nullptr) write(through + row + j, g, n);
          float* weighted = sums + round_up(columns, lanes) + j;
          store(sums + j, load(sums + j) + g);
          store(weighted, hn::MulAdd(g, deviation, load(weighted)));
        });
      }
    });
  }

  /// `lines` are the offsets and then the slopes of what is taken away from the scaled gradient.
  HWY_FLATTEN void differentiate(Range rows, Activation activation, const Number* gradient,
                                 const float* lines, Number* of_x, bool streams) const {
    const Writer write(streams);
    activation.visit([&, *this](const auto at) {
      for (Index row = rows.begin * columns; row < rows.end * columns; row += columns) {
        for_vectors(columns, [&](Index j, Index n) {
          const Vec g = at(summed(row, j, n), load(gradient + row + j, n)).of_x;
          const Vec away = hn::MulAdd(centred(row, j, n), load(lines + columns + j, n), load(lines + j, n));
          write(of_x + row + j, hn::MulSub(g, coefficient(scale, j, n), away), n);
        });
      }
    });
  }

  HWY_INLINE Vec coefficient(Coefficient which, Index j, Index n) const {
    return load(coefficients + (which * columns) + j, n);
  }
  HWY_INLINE Vec centred(Index row, Index j, Index n) const {
    return load(x + row + j, n) - coefficient(centre, j, n);
  }
  /// The activation's input.
  HWY_INLINE Vec summed(Index row, Index j, Index n) const {
    const Vec normed = hn::MulAdd(centred(row, j, n), coefficient(scale, j, n), coefficient(shift, j, n));
    return residual == nullptr ? normed : normed + load(residual + row + j, n);
  }

  Index columns;
  const Number* x;
  const Number* residual;
  const float* coefficients;
};

class ChannelNorm {
 public:
  /// An input and a residual of different types are rare, and both become float32.
  ChannelNorm(const NormCall& call, const Operand& kept)
      : call_(&call),
        input_(call.input.as(call.residual.promoted(call.input.dtype))),
        residual_(call.residual.as(input_.dtype).in_format(Format::channels_last)),
        sets_(call.groups == 0 ? 1 : input_.shape[0]),
        group_(call.groups == 0 ? 1 : channels() / call.groups),
        kept_(kept.present() ? kept : Operand::make({sets_, coefficient_count, channels()})),
        tasks_(pixels_of(input_), sets_) {}

  Index channels() const { return input_.shape[1]; }
  /// How many numbers are normalised together.
  double count() const {
    const Index rows = pixels_of(input_).rows / sets_;
    return static_cast<double>(rows * group_);
  }

  /// For each set, the means of each channel's group and then their variances.
  std::vector<double> moments() const {
    std::vector<double> sums = tasks_.sum(2 * channels(), [&](Index set, Range rows, double* totals) {
      with_rows(set, [&](const auto& own) { own.add_moments(rows, totals); });
    });
    average_over_groups(sums);
    for (Index set = 0; set < sets_; ++set) {
      double* means = sums.data() + (2 * set * channels());
      for (Index c = 0; c < channels(); ++c)
        means[channels() + c] = std::max(means[channels() + c] - (means[c] * means[c]), 0.0);
    }
    return sums;
  }

  Results forward(const std::vector<double>& moments, double eps) const {
    for (Index set = 0; set < sets_; ++set) {
      const Matrix own = coefficients(set);
      const double* means = moments.data() + (2 * set * channels());
      for (Index c = 0; c < channels(); ++c) {
        own.row(centre)[c] = static_cast<float>(means[c]);
        own.row(inverse_deviation)[c] = 1 / std::sqrt(static_cast<float>(means[channels() + c] + eps));
        own.row(scale)[c] = own.row(inverse_deviation)[c] * call_->gain(c);
        own.row(shift)[c] = call_->shift(c);
      }
    }
    const Operand y = make_images();
    const bool streams = streaming_pays(pixels_of(y));
    tasks_.run([&](Index set, Range rows) {
      with_rows(set, [&]<class Number>(const NormRows<Number>& own) {
        own.normalise(rows, call_->activation, y.numbers.as<Number>(), streams);
      });
    });
    return {y.tensor, kept_.tensor};
  }

  /// `own_statistics` is false if they did not depend on the input.
  Results backward(const Backward& back, bool own_statistics) const {
    const Operand given = back.gradient.as(input_.dtype).in_format(Format::channels_last);
    // The gradient of the activation's input is written only if it is also the residual's.
    const bool is_activated = call_->activation.kind != Activation::identity;
    const Operand through = is_activated && back.wants(3) ? make_images() : Operand();
    const bool streams = through.present() && streaming_pays(pixels_of(through));
    std::vector<double> sums = tasks_.sum(2 * channels(), [&](Index set, Range rows, double* totals) {
      float* partial = zeroed_sums(2, channels());
      with_rows(set, [&]<class Number>(const NormRows<Number>& own) {
        own.add_gradients(rows, call_->activation, given.numbers.as<Number>(), through.numbers.as<Number>(),
                          streams, partial);
      });
      add_sums(totals, partial, 2, channels());
    });
    const std::array of_parameters = parameter_gradients(back, sums);
    if (!own_statistics) std::ranges::fill(sums, 0);
    const Operand& of_sum = through.present() ? through : given;
    const Operand of_x =
        back.wants(0) ? input_gradient(sums, of_sum, through.present() ? Activation() : call_->activation)
                      : Operand();
    return {of_x.as(call_->input.dtype).tensor, of_parameters[0].tensor, of_parameters[1].tensor,
            of_sum.tensor};
  }

 private:
  Operand make_images() const { return Operand::make(input_.shape, input_.dtype, Format::channels_last); }
  Matrix coefficients(Index set) const {
    return {kept_.data + (set * coefficient_count * channels()), coefficient_count, channels(), channels()};
  }

  template <class Body>
  void with_rows(Index set, const Body& body) const {
    input_.numbers.visit([&]<class Number>(Number* x) {
      body(NormRows<Number>{channels(), x, residual_.numbers.as<Number>(), coefficients(set).data});
    });
  }

  /// Makes each sum over a channel's rows the mean over its group.
  void average_over_groups(std::vector<double>& sums) const {
    const double share = 1 / count();
    for (auto group = sums.begin(); group != sums.end(); group += group_)
      std::fill_n(group, group_, std::accumulate(group, group + group_, 0.0) * share);
  }

  /// Those of the weight and the bias. The sums become those of gain·g and gain·g·x̂.
  std::array<Operand, 2> parameter_gradients(const Backward& back, std::vector<double>& sums) const {
    std::array of{Operand::like(call_->weight, back.wants(1)), Operand::like(call_->bias, back.wants(2))};
    for (Index c = 0; c < channels(); ++c) {
      std::array<double, 2> totals{};
      for (Index set = 0; set < sets_; ++set) {
        double& plain = sums[(2 * set * channels()) + c];
        double& weighted = sums[(((2 * set) + 1) * channels()) + c];
        weighted *= coefficients(set).row(inverse_deviation)[c];
        totals[0] += std::exchange(weighted, weighted * call_->gain(c));
        totals[1] += std::exchange(plain, plain * call_->gain(c));
      }
      for (const size_t i : {0, 1}) {
        if (of.at(i).data != nullptr) of.at(i).data[c] = static_cast<float>(totals.at(i));
      }
    }
    return of;
  }

  /// `gradient` is that of the result of `activation`.
  Operand input_gradient(std::vector<double>& sums, const Operand& gradient, Activation activation) const {
    average_over_groups(sums);
    std::vector<float> lines(sums.size());
    for (Index set = 0; set < sets_; ++set) {
      for (Index c = 0, i = 2 * set * channels(); c < channels(); ++c, ++i) {
        const double inverse = coefficients(set).row(inverse_deviation)[c];
        lines[i] = static_cast<float>(sums[i] * inverse);
        lines[i + channels()] = static_cast<float>(sums[i + channels()] * inverse * inverse);
      }
    }
    Operand of_x = make_images();
    const bool streams = streaming_pays(pixels_of(of_x));
    tasks_.run([&](Index set, Range rows) {
      with_rows(set, [&]<class Number>(const NormRows<Number>& own) {
        own.differentiate(rows, activation, gradient.numbers.as<Number>(),
                          lines.data() + (2 * set * channels()), of_x.numbers.as<Number>(), streams);
      });
    });
    return of_x;
  }

  const NormCall* call_;
  Operand input_;
  Operand residual_;
  Index sets_;
  Index group_;  ///< Its channels.
  Operand kept_;
  RowTasks tasks_;
};

}  // namespace

bool suits_channels_inside(const NormCall& call) {
  return call.is_valid() && call.input.has_channels_inside() && call.channels() >= 4 &&
         pixels_of(call.input).rows > (call.groups == 0 ? 1 : call.input.shape[0]);
}

Results normalise_channels(const NormCall& call, double eps, const RunningStatistics& running,
                           bool own_statistics) {
  const ChannelNorm norm(call, {});
  const Index channels = call.channels();
  std::vector<double> moments;
  if (own_statistics) {
    moments = norm.moments();
    const double count = norm.count();
    for (Index c = 0; c < channels; ++c) running.update(c, moments[c], moments[channels + c], count);
  } else {
    moments.assign(running.mean.data, running.mean.data + channels);
    moments.insert(moments.end(), running.variance.data, running.variance.data + channels);
  }
  return norm.forward(moments, eps);
}

Results differentiate_channels(const NormCall& call, const Backward& back, bool own_statistics) {
  return ChannelNorm(call, back.kept).backward(back, own_statistics);
}

}  // namespace cpu_kernels
