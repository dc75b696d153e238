#include "quantizers.h"

#include "scores.h"

namespace vqgan {
namespace {

/// Usage is counted code by code, so there is a limit even where the codes are not stored.
constexpr int64_t most_bits = 22;
constexpr int64_t most_codes = int64_t{1} << most_bits;

/// Exactly `value`, with the gradient going to `source`.
Tensor straight_through(const Tensor& value, const Tensor& source) {
  return value.detach() + (source - source.detach());
}

Tensor unit_rows(const Tensor& rows) { return rows / linalg_vector_norm(rows, 2, 1, true).clamp_min(1e-12); }

double read_temperature(const Options& options) {
  return options.real("quantizer.entropy_temperature", 0.01, Range::positive(),
                      "Divides the scores in the entropy loss.");
}

/// A quantizer with a table of codes, which picks the code of the highest score.
class Codebook : public Quantizer {
 public:
  explicit Codebook(const Options& options) {
    traits_ = {
        .size = options.integer("quantizer.codebook_size", 1024, {1, most_codes}, "The number of codes."),
        .dim = options.integer("quantizer.codebook_dim", 256, channel_counts, "The length of a code."),
        .trains_codes = true};
    temperature_ = read_temperature(options);
  }

  void build(const Scope& scope) override {
    table_ = (scope / "codebook").parameter("weight", small_codes());
  }

  Quantized quantize(const Tensor& z) const override {
    const Tensor all = codes();
    const Scores ranking = scores(z, all);
    const Tensor indices = best_codes(ranking);
    const Tensor chosen = embedding(all, indices);
    return {pass_on(chosen, z, ranking), chosen, indices};
  }
  Tensor look_up(const Tensor& indices) const override { return embedding(codes(), indices); }
  Tensor entropy(const Tensor& z) const override { return entropy_loss(scores(z, codes()), temperature_); }

 protected:
  Tensor small_codes() const {
    const double bound = 1 / static_cast<double>(traits_.size);
    return graft::empty({traits_.size, traits_.dim}).uniform_(-bound, bound);
  }

  virtual Tensor codes() const { return table_; }
  /// Minus the squared distance, but for ‖z‖², which is the same for all codes.
  virtual Scores scores(const Tensor& z, const Tensor& all) const {
    return {z, all * 2, -square(all).sum(1)};
  }
  virtual Tensor pass_on(const Tensor& chosen, const Tensor& z, const Scores& /*ranking*/) const {
    return straight_through(chosen, z);
  }

  Tensor table_;

 private:
  double temperature_;
};

/// The nearest code (van den Oord et al., arXiv:1711.00937), optionally on the unit sphere (Yu et al.,
/// arXiv:2110.04627). The codes learn by gradient, or are moving averages of the vectors that chose them.
class Vq : public Codebook {
 public:
  explicit Vq(const Options& options)
      : Codebook(options),
        normalises_(
            options.flag("quantizer.l2_normalize", false, "Compare directions only; codes have length 1.")),
        averages_(options.flag("quantizer.ema_update", false,
                               "Learn the codes as moving averages, not by gradient.")),
        decay_(options.real("quantizer.ema_decay", 0.99, Range::fraction(), "Of those averages.")) {
    traits_.trains_codes = !averages_;
  }

  void build(const Scope& scope) override {
    if (!averages_) {
      Codebook::build(scope);
      return;
    }
    table_ = (scope / "codebook").buffer("weight", small_codes());
    // Both start empty, so that their quotient is a true mean from a code's first use on.
    sums_ = scope.buffer("ema_sumz", zeros_like(table_));
    counts_ = scope.buffer("ema_sumn", graft::zeros(traits_.size));
    tally_ = scope.transient().buffer("tally", graft::zeros({traits_.size, traits_.dim + 1}));
  }

  void observe(const Tensor& z, const Tensor& indices) override {
    if (averages_) tally_.index_add_(0, indices, pad(z.detach(), {0, 1}, "constant", 1));
  }

  void after_update(const Context& context) override {
    if (!averages_) return;
    context.all_reduce(tally_);
    const Tensor counts = tally_.select(1, traits_.dim);
    sums_.lerp_(tally_.narrow(1, 0, traits_.dim), 1 - decay_);
    counts_.lerp_(counts, 1 - decay_);
    table_.copy_(where(counts.unsqueeze(1) > 0, sums_ / counts_.unsqueeze(1), table_));
    tally_.zero_();
  }

 protected:
  Tensor codes() const override { return normalises_ ? unit_rows(table_) : table_; }
  /// Only the search sees z scaled: the published weights were trained with the losses on z itself.
  Scores scores(const Tensor& z, const Tensor& all) const override {
    return Codebook::scores(normalises_ ? unit_rows(z) : z, all);
  }

 private:
  bool normalises_;
  bool averages_;
  double decay_;
  Tensor sums_;
  Tensor counts_;
  Tensor tally_;  ///< [K, d + 1]: by code, the sum and the number of this step's vectors on this rank.
};

/// Frozen random codes behind a linear layer, so that every code moves (Zhu et al., arXiv:2411.02038).
class SimVq : public Codebook {
 public:
  using Codebook::Codebook;

  void build(const Scope& scope) override {
    const Tensor initial = graft::empty({traits_.size, traits_.dim}).normal_(0, 1 / std::sqrt(traits_.dim));
    table_ = (scope / "codebook").frozen().parameter("weight", initial);
    projection_ = nn::Linear(scope / "codebook_proj", traits_.dim, traits_.dim);
  }

 protected:
  Tensor codes() const override { return projection_(table_); }

 private:
  nn::Linear projection_;
};

/// The greatest inner product, with gradients through the softmax over all codes (Shi et al.,
/// arXiv:2412.02692).
class Ibq : public Codebook {
 public:
  explicit Ibq(const Options& options) : Codebook(options) { traits_.needs_entropy = true; }

  Tensor codebook_loss(const Tensor& z, const Quantized& result) const override {
    return Codebook::codebook_loss(z, result) + mse_loss(result.values, z);
  }

 protected:
  Scores scores(const Tensor& z, const Tensor& all) const override {
    return {z, all, graft::zeros(traits_.size)};
  }
  Tensor pass_on(const Tensor& chosen, const Tensor& /*z*/, const Scores& ranking) const override {
    return chosen + softmax_gradient_path(ranking, table_);
  }
};

/// The sign of each channel (Yu et al., arXiv:2310.05737). Zero counts as negative.
class Lfq : public Quantizer {
 public:
  explicit Lfq(const Options& options) {
    const int64_t bits =
        options.integer("quantizer.bits", 9, {1, most_bits}, "Channels; there are 2^bits codes.");
    traits_ = {.size = int64_t{1} << bits, .dim = bits, .needs_entropy = true};
    temperature_ = read_temperature(options);
  }

  Quantized quantize(const Tensor& z) const override {
    const Tensor indices = bitwise_left_shift((z > 0).to(DType::i64), graft::arange(traits_.dim)).sum(1);
    const Tensor signs = look_up(indices);
    return {straight_through(signs, z), signs, indices};
  }
  Tensor look_up(const Tensor& indices) const override { return signs_of(indices, traits_.dim); }
  Tensor entropy(const Tensor& z) const override { return sign_entropy_loss(z, temperature_); }

 private:
  double temperature_;
};

/// Each channel is bounded and rounded to one of a few levels (Mentzer et al., arXiv:2309.15505).
class Fsq : public Quantizer {
 public:
  /// With more than 1000 levels, the bound's margin would reach a further integer.
  explicit Fsq(const Options& options)
      : level_counts_(options.integers("quantizer.levels", {8, 8, 8}, {2, 1000},
                                       "Each channel's levels; their product is the number of codes.")) {
    traits_ = {.size = 1, .dim = std::ssize(level_counts_), .commits = false, .has_entropy = false};
    for (const int64_t count : level_counts_) traits_.size = std::min(traits_.size * count, most_codes + 1);
    if (level_counts_.empty() || traits_.size > most_codes) {
      throw InputError("model.quantizer.levels must multiply to between 2 and ", most_codes,
                       " codes, but it is ", graft::to_string(level_counts_), ".");
    }
  }

  void build(const Scope& /*scope*/) override {
    levels_ = Tensor::from(level_counts_);
    places_ = floor_divide(levels_.cumprod(0), levels_);
    middle_ = floor_divide(levels_, 2).to(DType::f32);
    reach_ = (levels_ - 1).to(DType::f32) * 1.001 / 2;
    offset_ = (1 - levels_ % 2).to(DType::f32) / 2;
    shift_ = atanh(offset_ / reach_);
  }

  Quantized quantize(const Tensor& z) const override {
    const Tensor bounded = tanh(z + shift_) * reach_ - offset_;
    const Tensor rounded = bounded.detach().round();
    // An overflow must still give a valid index: the host skips that step afterwards.
    const Tensor digits = (rounded + middle_).nan_to_num().to(DType::i64);
    const Tensor values = straight_through(rounded, bounded) / middle_;
    return {values, values, (digits * places_).sum(1)};
  }
  Tensor look_up(const Tensor& indices) const override {
    return (floor_divide(indices.unsqueeze(1), places_) % levels_ - middle_) / middle_;
  }

 private:
  Shape level_counts_;
  Tensor levels_;
  Tensor places_;  ///< What a step in each channel adds to the index.
  Tensor middle_;  ///< The digit that stands for 0.
  Tensor reach_;
  Tensor offset_;  ///< Puts an even number of levels on the integers.
  Tensor shift_;   ///< Keeps z = 0 at 0 in spite of the offset.
};

}  // namespace

std::unique_ptr<Quantizer> read_quantizer(const Options& options) {
  const std::string kind =
      options.choice("quantizer.use", {"vq", "simvq", "ibq", "lfq", "fsq"}, "The quantizer.");
  if (kind == "vq") return std::make_unique<Vq>(options);
  if (kind == "simvq") return std::make_unique<SimVq>(options);
  if (kind == "ibq") return std::make_unique<Ibq>(options);
  if (kind == "lfq") return std::make_unique<Lfq>(options);
  return std::make_unique<Fsq>(options);
}

}  // namespace vqgan
