// The bundled losses, against their definitions written out as plain loops.
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "base/random.h"
#include "support/process.h"

namespace graft::core {
namespace {

using Reals = std::vector<double>;

/// What a slot holds, flattened. The weights have been broadcast.
struct Fields {
  Reals output;
  Reals target;
  Reals weights;
};

using Definition = std::function<double(const Fields&)>;

class RunningMean {
 public:
  void add(double value, double weight) {
    if (weight == 0) return;
    sum_ += value * weight;
    weight_ += weight;
  }
  double mean() const { return weight_ == 0 ? 0 : sum_ / weight_; }
  double weight() const { return weight_; }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

Definition elementwise(const std::function<double(double)>& penalty) {
  return [=](const Fields& f) {
    RunningMean all;
    for (size_t i = 0; i < f.output.size(); ++i) all.add(penalty(f.output[i] - f.target[i]), f.weights[i]);
    return all.mean();
  };
}

/// For planes of `height` × `width`, whose values run from `black` to 1.
Definition dissimilarity(int height, int width, int window, double sigma, double black) {
  const auto one_window = [=](const Fields& f, int corner, RunningMean& all) {
    std::array<RunningMean, 5> moments;
    for (int i = 0; i < window * window; ++i) {
      const int at = corner + (i / window * width) + (i % window);
      const double radius = std::hypot(std::floor(1.0 * i / window) - ((window - 1) / 2.0),
                                       (i % window) - ((window - 1) / 2.0));
      const double x = (f.output[at] - black) / (1 - black);
      const double y = (f.target[at] - black) / (1 - black);
      const std::array values{x, y, x * x, y * y, x * y};
      for (size_t m = 0; m < values.size(); ++m)
        moments.at(m).add(values.at(m), f.weights[at] * std::exp(-radius * radius / (2 * sigma * sigma)));
    }
    const double x = moments[0].mean();
    const double y = moments[1].mean();
    const double luminance = ((2 * x * y) + 1e-4) / ((x * x) + (y * y) + 1e-4);
    const double structure = ((2 * (moments[4].mean() - (x * y))) + 9e-4) /
                             (moments[2].mean() - (x * x) + moments[3].mean() - (y * y) + 9e-4);
    all.add(1 - (luminance * structure), moments[0].weight());
  };
  return [=](const Fields& f) {
    RunningMean all;
    for (int corner = 0; corner < std::ssize(f.output); ++corner) {
      if ((corner % width) + window <= width && (corner / width % height) + window <= height)
        one_window(f, corner, all);
    }
    return all.mean();
  };
}

struct Framing {
  int fft;
  int hop;
  int window;

  double magnitude(std::span<const double> signal, std::span<const double> weights, int centre,
                   int bin) const {
    constexpr double circle = 2 * std::numbers::pi;
    std::complex<double> sum;
    for (int j = 0; j < window; ++j) {
      const int at = centre - (fft / 2) + ((fft - window) / 2) + j;
      if (at < 0 || at >= std::ssize(signal) || weights[at] == 0) continue;
      sum += signal[at] * (1 - std::cos(circle * j / window)) / 2 * std::polar(1.0, -circle * bin * j / fft);
    }
    return std::sqrt(std::max(std::norm(sum), 1e-7));
  }
};

Definition spectral_distance(int length, const std::vector<Framing>& framings) {
  return [=](const Fields& f) {
    RunningMean all;
    for (size_t first = 0; first < f.output.size(); first += length) {
      const auto row = [&](const Reals& values) { return std::span(values).subspan(first, length); };
      const auto weights = row(f.weights);
      for (const Framing& framing : framings) {
        RunningMean error;
        RunningMean power;
        RunningMean logs;
        for (int centre = 0; centre < length; centre += framing.hop) {
          for (int bin = 0; bin <= framing.fft / 2; ++bin) {
            const double x = framing.magnitude(row(f.output), weights, centre, bin);
            const double y = framing.magnitude(row(f.target), weights, centre, bin);
            error.add((x - y) * (x - y), weights[centre]);
            power.add(y * y, weights[centre]);
            logs.add(std::abs(std::log(x) - std::log(y)), weights[centre]);
          }
        }
        all.add(std::sqrt(error.mean() / power.mean()) + logs.mean(),
                std::reduce(weights.begin(), weights.end()));
      }
    }
    return all.mean();
  };
}

/// For logits [N, alpha.size(), places], against labels or probabilities.
Definition focal_entropy(double gamma, const Reals& alpha, size_t places) {
  return [=](const Fields& f) {
    const size_t classes = alpha.size();
    const bool soft = f.target.size() == f.output.size();
    RunningMean all;
    for (size_t i = 0; i < f.output.size() / classes; ++i) {
      const auto at = [&](size_t c) { return (((i / places * classes) + c) * places) + (i % places); };
      double total = 0;
      for (size_t c = 0; c < classes; ++c) total += std::exp(f.output[at(c)]);
      double value = 0;
      for (size_t c = 0; c < classes; ++c) {
        const double p = std::exp(f.output[at(c)]) / total;
        const double share =
            soft ? f.target[at(c)] : static_cast<double>(f.target[i] == static_cast<double>(c));
        value -= share * alpha[c] * std::pow(1 - p, gamma) * std::log(p);
      }
      if (soft || f.target[i] != -100) all.add(value, f.weights[i]);
    }
    return all.mean();
  };
}

/// For logits [N, yes.size(), places] and labels like them, with a factor for each class's two answers.
Definition sigmoid_entropy(double gamma, const Reals& yes, const Reals& no, size_t places) {
  return [=](const Fields& f) {
    RunningMean all;
    for (size_t i = 0; i < f.output.size(); ++i) {
      const double p = 1 / (1 + std::exp(-f.output[i]));
      const double y = f.target[i];
      const size_t c = i / places % yes.size();
      all.add(-std::pow(std::abs(y - p), gamma) *
                  ((yes[c] * y * std::log(p)) + (no[c] * (1 - y) * std::log(1 - p))),
              f.weights[i]);
    }
    return all.mean();
  };
}

/// Of probabilities and labels that lie in runs of `places`.
double soft_dice(const Fields& f, size_t places, double smooth) {
  RunningMean all;
  for (size_t first = 0; first < f.output.size(); first += places) {
    double overlap = 0;
    double sizes = 0;
    double weight = 0;
    for (size_t i = first; i < first + places; ++i) {
      overlap += f.weights[i] * f.output[i] * f.target[i];
      sizes += f.weights[i] * (f.output[i] + f.target[i]);
      weight += f.weights[i];
    }
    all.add(1 - (((2 * overlap) + smooth) / (sizes + smooth)), weight);
  }
  return all.mean();
}

Definition sigmoid_dice(size_t places, double smooth) {
  return [=](Fields f) {
    for (double& value : f.output) value = 1 / (1 + std::exp(-value));
    return soft_dice(f, places, smooth);
  };
}

/// For logits [N, classes, places] against labels, from the class `first` on.
Definition softmax_dice(size_t classes, size_t places, size_t first) {
  return [=](const Fields& f) {
    Fields each;
    for (size_t i = 0; i < f.output.size(); ++i) {
      const size_t c = i / places % classes;
      const size_t label = (i / places / classes * places) + (i % places);
      double total = 0;
      for (size_t other = 0; other < classes; ++other)
        total += std::exp(f.output[i - (c * places) + (other * places)]);
      each.output.push_back(std::exp(f.output[i]) / total);
      each.target.push_back(static_cast<double>(f.target[label] == static_cast<double>(c)));
      each.weights.push_back(f.target[label] == -100 || c < first ? 0 : f.weights[label]);
    }
    return soft_dice(each, places, 1);
  };
}

class Losses : public Workspace {
 protected:
  /// Multiples of 1/64 in [low, high), which 16-bit floats hold exactly.
  Array draw(const Shape& shape, double low = -1, double high = 1) {
    Array array(DType::f32, shape);
    for (float& value : array.as<float>())
      value = static_cast<float>(std::floor(64 * random_.uniform(low, high)) / 64);
    return array;
  }

  Arrays pair(const Shape& shape) { return {{"output", draw(shape)}, {"target", draw(shape)}}; }

  /// Adds weights, of which about a third are 0.
  Arrays weighted(Arrays batch, const Shape& shape) {
    batch["weights"] = draw(shape, -0.5, 1);
    for (float& weight : batch["weights"].as<float>()) weight = std::max(weight, 0.0F);
    return batch;
  }

  static Array labels(const Shape& shape, const std::vector<int64_t>& values) {
    Array array(DType::i64, shape);
    std::ranges::copy(values, array.as<int64_t>().begin());
    return array;
  }

  /// `terms` is the config's `losses` section.
  Outcome probe(const std::string& terms, const Arrays& batch, const std::string& precision = "fp32") const {
    const Array zeros(DType::f32, batch.at("output").shape());
    std::ranges::fill(zeros.as<float>(), 0.0F);
    write_safetensors(here / "weights", {{"offset", zeros}});
    write_safetensors(here / "batch", batch);
    here.write("config.yaml",
               str("model: {plugin: slots, type: ", precision, "}\nlosses: ", terms,
                   "\ntrain: {steps: 1, threads: 1, loss_scale: 64, precision: ", precision, "}\n"));
    return graft({"probe", "config.yaml", "--weights", "weights", "--batch", "batch", "--out", "got"});
  }

  /// The value is the definition's, and so is the slope along a random direction.
  void expect_as_defined(const std::string& slot, const std::string& options, const Arrays& batch,
                         const Definition& definition, const std::string& precision = "fp32") {
    SCOPED_TRACE(str(options, " in ", precision, batch.contains("weights") ? " with weights" : ""));
    ASSERT_TRUE(succeeds(probe(str('{', slot, ": {", options, "}}"), batch, precision)));
    const Arrays got = read_safetensors(here / "got");
    Fields fields = flatten(batch);
    const double value = definition(fields);
    EXPECT_NEAR(got.at("loss." + slot).as<float>()[0], value, 2e-5 * value);

    constexpr double nudge = 1e-6;
    const std::vector<float> gradient = values_of(got.at("grad.model.offset"));
    double slope = 0;
    for (size_t i = 0; i < gradient.size(); ++i) {
      // It leans towards the gradient, so that the sum does not cancel, and avoids the kink of l1.
      const bool kink = fields.output.size() == fields.target.size() && fields.output[i] == fields.target[i];
      const double direction = kink ? 0 : std::copysign(random_.uniform(), gradient[i]);
      slope += direction * gradient[i];
      fields.output[i] += nudge * direction;
    }
    EXPECT_NEAR((definition(fields) - value) / nudge, slope, (precision == "fp32" ? 1e-3 : 1e-2) * slope);
  }

  /// Plain; and with weights in every precision.
  void expect_pair_loss(const std::string& options, const Shape& shape, const Shape& weights,
                        const Definition& definition) {
    const Arrays batch = pair(shape);
    expect_as_defined("pair", options, batch, definition);
    for (const char* precision : {"fp32", "bf16", "fp16"})
      expect_as_defined("pair", options, weighted(batch, weights), definition, precision);
  }

 private:
  static Reals reals(const Array& array) {
    if (array.dtype() == DType::i64) return {array.as<int64_t>().begin(), array.as<int64_t>().end()};
    return {array.as<float>().begin(), array.as<float>().end()};
  }

  /// Weights may lack trailing axes of the target, by having a 1 there.
  static Fields flatten(const Arrays& batch) {
    Fields fields{reals(batch.at("output")), reals(batch.at("target")), {}};
    const Reals weights = batch.contains("weights") ? reals(batch.at("weights")) : Reals{1};
    for (const double weight : weights)
      fields.weights.insert(fields.weights.end(), fields.target.size() / weights.size(), weight);
    return fields;
  }

  Random random_{Key(0) / "losses"};
};

TEST_F(Losses, L1AndL2) {
  expect_pair_loss("use: l1", {4, 5, 6}, {4, 5, 1}, elementwise([](double d) { return std::abs(d); }));
  expect_pair_loss("use: l2", {24}, {24}, elementwise([](double d) { return d * d; }));
}

TEST_F(Losses, Huber) {
  expect_pair_loss("use: huber, delta: 0.3", {4, 5, 6}, {4, 5, 1}, elementwise([](double d) {
                     return std::abs(d) < 0.3 ? d * d / 2 : 0.3 * (std::abs(d) - 0.15);
                   }));
}

TEST_F(Losses, Charbonnier) {
  expect_pair_loss("use: charbonnier, eps: 0.1", {4, 5, 6}, {4, 5, 6},
                   elementwise([](double d) { return std::hypot(d, 0.1); }));
}

TEST_F(Losses, Ssim) {
  expect_pair_loss("use: ssim", {2, 3, 13, 16}, {2, 3, 13, 16}, dissimilarity(13, 16, 11, 1.5, -1));
  expect_as_defined("pair", "use: ssim, window: 4, sigma: 0.8, range: [-3, 1]",
                    weighted(pair({6, 1, 5, 4}), {6, 1, 1, 1}), dissimilarity(5, 4, 4, 0.8, -3));
}

TEST_F(Losses, Stft) {
  expect_pair_loss("use: stft, fft: [16, 33], hop: [5, 8], window: [12, 33]", {2, 2, 80}, {2, 2, 80},
                   spectral_distance(80, {{16, 5, 12}, {33, 8, 33}}));
  // Signals that are shorter than the frames.
  expect_as_defined("pair", "use: stft", weighted(pair({4, 150}), {4, 1}),
                    spectral_distance(150, {{512, 128, 512}, {1024, 256, 1024}, {2048, 512, 2048}}));
}

TEST_F(Losses, FocalAndCrossEntropy) {
  const Arrays hard{{"output", draw({4, 3, 2}, -3, 3)},
                    {"target", labels({4, 2}, {0, 2, 1, -100, 2, 2, -100, 0})}};
  Arrays with_weights = hard;
  with_weights["weights"] = draw({4, 2}, 0.1, 1);
  const Arrays soft{{"output", draw({2, 3}, -3, 3)}, {"target", floats({2, 3}, {0.5, 0.25, 0.25, 0, 1, 0})}};
  for (const char* precision : {"fp32", "bf16", "fp16"}) {
    expect_as_defined("classification", "use: focal, gamma: 0.5, alpha: [1, 0.25, 3]", with_weights,
                      focal_entropy(0.5, {1, 0.25, 3}, 2), precision);
  }
  expect_as_defined("classification", "use: focal", hard, focal_entropy(2, {1, 1, 1}, 2));
  expect_as_defined("classification", "use: focal", soft, focal_entropy(2, {1, 1, 1}, 1));
  expect_as_defined("classification", "use: cross_entropy", with_weights, focal_entropy(0, {1, 1, 1}, 2));
  expect_as_defined("classification", "use: cross_entropy, class_weights: [1, 0.25, 3]", with_weights,
                    focal_entropy(0, {1, 0.25, 3}, 2));
  expect_as_defined("classification", "use: cross_entropy, class_weights: [2, 0, 3]", soft,
                    focal_entropy(0, {2, 0, 3}, 1));
  expect_as_defined("classification", "use: focal, class_weights: [2, 1, 3]", soft,
                    focal_entropy(2, {2, 1, 3}, 1));
}

TEST_F(Losses, OverSigmoids) {
  Arrays batch{{"output", draw({4, 3, 2}, -3, 3)}, {"target", draw({4, 3, 2}, 0, 1)}};
  const Reals ones{1, 1, 1};
  expect_as_defined("multi_label", "use: binary_cross_entropy, pos_weight: [1, 0.25, 3]",
                    weighted(batch, {4, 3, 2}), sigmoid_entropy(0, {1, 0.25, 3}, ones, 2), "bf16");
  for (float& label : batch["target"].as<float>()) label = std::round(label);
  expect_as_defined("multi_label", "use: cross_entropy", batch, sigmoid_entropy(0, ones, ones, 2));
  expect_as_defined("multi_label", "use: focal, alpha: 0.25, gamma: 1.5", weighted(batch, {4, 3, 1}),
                    sigmoid_entropy(1.5, {0.25}, {0.75}, 2), "fp16");
}

TEST_F(Losses, Dice) {
  const Arrays masks{{"output", draw({2, 3, 4}, -3, 3)},
                     {"target", labels({2, 4}, {0, 2, 1, 1, 2, -100, -100, 0})}};
  expect_as_defined("classification", "use: dice", masks, softmax_dice(3, 4, 0));
  expect_as_defined("classification", "use: dice, background: false", weighted(masks, {2, 4}),
                    softmax_dice(3, 4, 1), "bf16");
  const Arrays tags{{"output", draw({3, 5}, -3, 3)}, {"target", draw({3, 5}, 0, 1)}};
  expect_as_defined("multi_label", "use: dice, smooth: 0.1", tags, sigmoid_dice(5, 0.1));
}

TEST_F(Losses, PerfectOrWeightlessPredictionsCostNothing) {
  const auto expect_nothing = [&](const std::string& terms, const Arrays& batch) {
    ASSERT_TRUE(succeeds(probe(terms, batch))) << terms;
    const Arrays got = read_safetensors(here / "got");
    for (const auto& [name, array] : got) {
      if (name.starts_with("loss.") || name.starts_with("grad.")) {
        EXPECT_THAT(values_of(array), testing::Each(testing::FloatNear(0, 1e-5))) << terms << ' ' << name;
      }
    }
  };
  for (const auto& [use, shape] : std::map<std::string, Shape>{{"ssim", {1, 1, 12, 12}}, {"stft", {1, 64}}}) {
    const std::string terms = str("{pair: {use: ", use, "}, other: {use: huber, slot: pair}}");
    Arrays batch = pair(shape);
    expect_nothing(terms, {{"output", batch["target"]}, {"target", batch["target"]}});
    batch["weights"] = floats({1}, {0});
    expect_nothing(terms, batch);
  }
  expect_nothing("{classification: {use: focal, gamma: 0.5}}",
                 {{"output", floats({1, 2}, {200, -200})}, {"target", labels({1}, {0})}});
}

TEST_F(Losses, RefuseWhatTheyCannotTake) {
  const auto refuses = [&](const std::string& options, const Arrays& batch, const std::string& cause) {
    const char* slot = options.starts_with("focal") ? "classification" : "pair";
    return fails(probe(str('{', slot, ": {use: ", options, "}}"), batch), 2, cause);
  };
  EXPECT_TRUE(refuses("ssim", pair({2, 16, 48}), "images [N, C, H, W], but the slot holds [2, 16, 48]"));
  EXPECT_TRUE(refuses("ssim", pair({2, 3, 8, 16}), "set the term's window to 8 or less"));
  EXPECT_TRUE(refuses("ssim, range: [1, 0]", pair({2}), "range must be two numbers"));
  EXPECT_TRUE(refuses("stft", pair({2, 3, 8, 8}), "but the slot holds [2, 3, 8, 8]"));
  EXPECT_TRUE(refuses("stft, hop: [64]", pair({2}), "one entry for each resolution"));
  EXPECT_TRUE(refuses("stft, fft: [64], window: [65]", pair({2}), "does not fit an fft of 64"));
  EXPECT_TRUE(refuses("focal, alpha: [1, 2]", pair({2, 3}), "one for each of the 3 classes"));
  EXPECT_TRUE(refuses("focal, class_weights: [1, 2]", pair({2, 3}), "class_weights has 2 entries"));
  EXPECT_TRUE(refuses("focal, class_weights: even", pair({2, 3}), "`balanced` or a list of numbers"));
  EXPECT_TRUE(refuses("focal, class_weights: balanced", pair({2, 3}), "does not count its classes"));
  EXPECT_TRUE(refuses("focal", pair({2, 1}), "two or more classes"));
  EXPECT_TRUE(refuses("focal", {{"output", draw({2, 3})}, {"target", labels({2, 1}, {0, 1})}},
                      "logits [2, 3] and labels [2, 1]"));
}

}  // namespace
}  // namespace graft::core
