// graft::batch_norm and graft::group_norm on tensors that have their channels inside: the norm, a residual
// sum and an activation. Either norm gives each channel a mean and a deviation, for all samples or for each.
// The backward pass computes the activation's input again, so only the norm's own input is kept.
#include <cmath>
#include <numeric>

#include "elements/activations.h"
#include "norm/column_sums.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

using graft::Format;

/// What each set of rows has for each channel.
enum Coefficient : uint8_t { centre, inverse_deviation, scale, shift, coefficient_count };

class ChannelNorm {
 public:
  /// The first four arguments are the input, the weight, the bias and the residual. With 0 `groups`, each
  /// channel is normalised over all samples.
  ChannelNorm(Arguments args, Index groups, const graft_value& activation)
      : input_(args[0]),
        weight_(args[1]),
        bias_(args[2]),
        activation_(Activation::named(activation.as.string)) {
    if (!input_.usable() || !input_.has_channels_inside() || activation_ == nullptr) return;
    x_ = pixels_of(input_);
    const Index channels = x_.columns;
    sets_ = groups == 0 ? 1 : input_.shape[0];
    group_ = groups == 0 ? 1 : channels / groups;
    const Operand residual(args[3]);
    suits = channels >= 4 && x_.rows > sets_ && (groups == 0 || channels % groups == 0) &&
            weight_.is_optional_vector(channels) && bias_.is_optional_vector(channels) &&
            residual.is_optional(input_.shape);
    if (suits) residual_ = residual.in_format(Format::channels_last);
  }

  Index channels() const { return x_.columns; }
  /// How many numbers are normalised together.
  double count() const {
    const Index rows = x_.rows / sets_;
    return static_cast<double>(rows * group_);
  }

  /// For each set, the means of each channel's group and then their variances.
  std::vector<double> moments() const {
    std::vector<double> sums = RowTasks(x_, sets_).sum(
        2 * channels(), [&](Index /*set*/, Range rows, double* totals) { add_moments(x_, rows, totals); });
    average_over_groups(sums);
    for (Index set = 0; set < sets_; ++set) {
      double* means = sums.data() + (2 * set * channels());
      for (Index c = 0; c < channels(); ++c)
        means[channels() + c] = std::max(means[channels() + c] - (means[c] * means[c]), 0.0);
    }
    return sums;
  }

  Results forward(const std::vector<double>& moments, double eps) const {
    const Operand kept = Operand::make({sets_, coefficient_count, channels()});
    for (Index set = 0; set < sets_; ++set) {
      const Matrix own = coefficients(kept, set);
      const double* means = moments.data() + (2 * set * channels());
      for (Index c = 0; c < channels(); ++c) {
        own.row(centre)[c] = static_cast<float>(means[c]);
        own.row(inverse_deviation)[c] = 1 / std::sqrt(static_cast<float>(means[channels() + c] + eps));
        own.row(scale)[c] = own.row(inverse_deviation)[c] * gain(c);
        own.row(shift)[c] = bias_.present() ? bias_.data[c] : 0;
      }
    }
    const Operand y = Operand::make(input_.shape, residual_.promoted(input_.dtype), Format::channels_last);
    RowTasks(x_, sets_).run([&](Index set, Index /*part*/, Range all) {
      for_pieces(all, [&](Range rows) {
        const Numbers to = y.numbers + (rows.begin * channels());
        const Numbers normed = is_identity() ? to : room_for_piece(rows);
        normalise(x_, rows, coefficients(kept, set), residual_.numbers, normed);
        if (!is_identity()) activation_->apply(to, normed, rows.size() * channels());
      });
    });
    return {y.tensor, kept.tensor};
  }

  /// `own_statistics` is false if they did not depend on the input.
  Results backward(const Backward& back, bool own_statistics) const {
    const Operand given = back.gradient.in_format(Format::channels_last);
    const Operand of_x = Operand::make(input_.shape, input_.dtype, Format::channels_last);
    // The gradient of the activation's input, which is also the residual's.
    Operand of_sum = is_identity() ? given : of_x;
    if (!is_identity() && back.wants(3))
      of_sum = Operand::make(input_.shape, given.dtype, Format::channels_last);
    std::vector<double> sums =
        RowTasks(x_, sets_).sum(2 * channels(), [&](Index set, Range all, double* totals) {
          const Matrix own = coefficients(back.kept, set);
          float* partial = zeroed_sums(2, channels());
          for_pieces(all, [&](Range rows) {
            if (!is_identity()) {
              const Index first = rows.begin * channels();
              const Numbers normed = room_for_piece(rows);
              normalise(x_, rows, own, residual_.numbers, normed);
              activation_->differentiate(of_sum.numbers + first, given.numbers + first, normed,
                                         rows.size() * channels());
            }
            add_gradients(x_, pixels_of(of_sum), rows, own.row(centre), partial);
          });
          add_sums(totals, partial, 2, channels());
        });
    const std::array of_parameters = parameter_gradients(back, sums);
    if (back.wants(0)) {
      if (!own_statistics) std::ranges::fill(sums, 0);
      input_gradient(back.kept, sums, pixels_of(of_sum), pixels_of(of_x));
    }
    return {of_x.tensor, of_parameters[0].tensor, of_parameters[1].tensor, of_sum.tensor};
  }

  bool suits = false;

 private:
  bool is_identity() const { return activation_->name == "identity"; }
  float gain(Index channel) const { return weight_.present() ? weight_.data[channel] : 1; }
  Matrix coefficients(const Operand& kept, Index set) const {
    return {kept.data + (set * coefficient_count * channels()), coefficient_count, channels(), channels()};
  }

  /// Pieces that stay in the first-level cache.
  template <class Body>
  void for_pieces(Range rows, const Body& body) const {
    const Index most = round_up(divide_up(1024, channels()), 4);
    for (Index first = rows.begin; first < rows.end; first += most)
      body(Range{first, std::min(first + most, rows.end)});
  }

  Numbers room_for_piece(Range rows) const {
    thread_local Scratch scratch;
    return scratch.reserve(rows.size() * channels());
  }

  /// Makes each sum over a channel's rows the mean over its group.
  void average_over_groups(std::vector<double>& sums) const {
    for (auto group = sums.begin(); group != sums.end(); group += group_)
      std::fill_n(group, group_, std::accumulate(group, group + group_, 0.0) / count());
  }

  /// Adds Σx and Σx². In float32 it sums the distances from the first rows' mean, so that nothing cancels.
  HWY_FLATTEN static void add_moments(const AnyMatrix x, Range rows, double* totals) {
    const Index stride = round_up(x.columns, lanes);
    float* sums = zeroed_sums(3, x.columns);
    const Numbers pivots = sums + (2 * stride);
    const Index leading = std::min<Index>(rows.size(), 4);
    for (Index i = 0; i < leading; ++i) add_to(pivots, x.row(rows.begin + i), x.columns);
    scale_into(pivots, pivots, 1 / static_cast<float>(leading), x.columns);
    add_rows<2>(rows, x.columns, sums, [=](Index i, Index j, Index n) {
      const Vec distance = load(x.row(i) + j, n) - load(pivots + j);
      return std::array{distance, distance * distance};
    });
    for (Index j = 0; j < x.columns; ++j) {
      const double pivot = pivots[j];
      const double total = sums[j] + (static_cast<double>(rows.size()) * pivot);
      totals[j] += total;
      totals[x.columns + j] += sums[stride + j] + (pivot * (sums[j] + total));
    }
  }

  /// `to` is the first of the rows.
  HWY_FLATTEN static void normalise(const AnyMatrix x, Range rows, const Matrix by, Numbers residual,
                                    Numbers to) {
    for (Index i = rows.begin; i < rows.end; ++i, to += x.columns) {
      for_vectors(x.columns, [&](Index j, Index n) {
        const Vec normed = hn::MulAdd(load(x.row(i) + j, n) - load(by.row(centre) + j, n),
                                      load(by.row(scale) + j, n), load(by.row(shift) + j, n));
        store(to + j, residual == nullptr ? normed : normed + load(residual + (i * x.columns) + j, n), n);
      });
    }
  }

  /// Adds Σg and Σg·(x - mean).
  HWY_FLATTEN static void add_gradients(const AnyMatrix x, const AnyMatrix g, Range rows, const float* means,
                                        float* sums) {
    add_rows<2>(rows, x.columns, sums, [=](Index i, Index j, Index n) {
      const Vec gradient = load(g.row(i) + j, n);
      return std::array{gradient, gradient * (load(x.row(i) + j, n) - load(means + j, n))};
    });
  }

  /// Those of the weight and the bias. The sums become those of gain·g and gain·g·x̂.
  std::array<Operand, 2> parameter_gradients(const Backward& back, std::vector<double>& sums) const {
    std::array of{Operand::like(weight_, back.wants(1)), Operand::like(bias_, back.wants(2))};
    for (Index c = 0; c < channels(); ++c) {
      std::array<double, 2> totals{};
      for (Index set = 0; set < sets_; ++set) {
        double& plain = sums[(2 * set * channels()) + c];
        double& weighted = sums[(((2 * set) + 1) * channels()) + c];
        weighted *= coefficients(back.kept, set).row(inverse_deviation)[c];
        totals[0] += std::exchange(weighted, weighted * gain(c));
        totals[1] += std::exchange(plain, plain * gain(c));
      }
      for (const size_t i : {0, 1}) {
        if (of.at(i).present()) of.at(i).data[c] = static_cast<float>(totals.at(i));
      }
    }
    return of;
  }

  void input_gradient(const Operand& kept, std::vector<double>& sums, const AnyMatrix& g,
                      const AnyMatrix& of_x) const {
    average_over_groups(sums);
    std::vector<float> lines(sums.size());  // The offsets and slopes of what is taken away.
    for (Index set = 0; set < sets_; ++set) {
      for (Index c = 0, i = 2 * set * channels(); c < channels(); ++c, ++i) {
        const double inverse = coefficients(kept, set).row(inverse_deviation)[c];
        lines[i] = static_cast<float>(sums[i] * inverse);
        lines[i + channels()] = static_cast<float>(sums[i + channels()] * inverse * inverse);
      }
    }
    RowTasks(x_, sets_).run([&](Index set, Index /*part*/, Range rows) {
      differentiate(x_, g, of_x, rows, coefficients(kept, set), lines.data() + (2 * set * channels()));
    });
  }

  HWY_FLATTEN static void differentiate(const AnyMatrix x, const AnyMatrix g, const AnyMatrix of_x,
                                        Range rows, const Matrix by, const float* lines) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      for_vectors(x.columns, [&](Index j, Index n) {
        const Vec away = hn::MulAdd(load(x.row(i) + j, n) - load(by.row(centre) + j, n),
                                    load(lines + x.columns + j, n), load(lines + j, n));
        store(of_x.row(i) + j, hn::MulSub(load(g.row(i) + j, n), load(by.row(scale) + j, n), away), n);
      });
    }
  }

  Operand input_;
  Operand weight_;
  Operand bias_;
  Operand residual_;
  const Activation* activation_;
  AnyMatrix x_{};
  Index sets_ = 1;
  Index group_ = 1;  ///< Its channels.
};

}  // namespace

Results batch_norm_forward(Arguments args) {
  const ChannelNorm norm(args, 0, args[9]);
  const std::array running{Operand(args[4]), Operand(args[5])};
  const bool training = args[6].as.integer != 0;
  const Index channels = norm.channels();
  if (!norm.suits || !running[0].is_optional_vector(channels) || !running[1].is_optional_vector(channels) ||
      running[0].present() != running[1].present() || (!training && !running[0].present()))
    return {};
  std::vector<double> moments = training ? norm.moments() : std::vector<double>(2 * channels);
  const double momentum = number(args[7]);
  for (Index i = 0; running[0].present() && i < 2 * channels; ++i) {
    const bool is_variance = i >= channels;
    float& value = is_variance ? running[1].data[i - channels] : running[0].data[i];
    if (training) {
      const double unbiased = is_variance ? moments[i] * norm.count() / (norm.count() - 1) : moments[i];
      value = static_cast<float>((momentum * unbiased) + ((1 - momentum) * value));
    } else {
      moments[i] = value;
    }
  }
  return norm.forward(moments, number(args[8]));
}

Results batch_norm_backward(Arguments args) {
  return ChannelNorm(args, 0, args[9]).backward(Backward(args), args[6].as.integer != 0);
}

Results group_norm_forward(Arguments args) {
  if (args[4].as.integer <= 0) return {};
  const ChannelNorm norm(args, args[4].as.integer, args[6]);
  return norm.suits ? norm.forward(norm.moments(), number(args[5])) : Results();
}

Results group_norm_backward(Arguments args) {
  return ChannelNorm(args, args[4].as.integer, args[6]).backward(Backward(args), true);
}

}  // namespace cpu_kernels
