// mixup (Zhang et al., arXiv:1710.09412) and cutmix (Yun et al., arXiv:1905.04899). Each sample is mixed with
// the one before it in the global batch. All choices are tensors, so that nothing waits for the device.
#include "common.h"

namespace transforms {
namespace {

constexpr Range alpha_range{1e-3, 1e4};

/// Beta(alpha, alpha), as a table of its quantiles.
class SymmetricBeta {
 public:
  SymmetricBeta() = default;
  explicit SymmetricBeta(double alpha) {
    // The logit t of such a number has a smooth density, cosh(t / 2)^(-2 alpha) up to a factor. It is summed
    // from 0 to where it has fallen by e^20 or more.
    constexpr int64_t steps = 1 << 15;
    const double step = ((20 / alpha) + std::sqrt(80 / alpha)) / steps;
    std::vector<double> mass(steps + 1);
    for (int64_t i = 0; i < steps; ++i) {
      const double t = (to_double(i) + 0.5) * step;
      mass[i + 1] = mass[i] + std::exp(-alpha * (t + (2 * std::log((1 + std::exp(-t)) / 2))));
    }
    std::vector<float> quantiles(count);
    for (int64_t i = 0; i < count / 2; ++i) {
      const double wanted = mass.back() * to_double((2 * i) + 1) / count;
      const int64_t cell = std::ranges::upper_bound(mass, wanted) - mass.begin() - 1;
      const double t = step * (to_double(cell) + ((wanted - mass[cell]) / (mass[cell + 1] - mass[cell])));
      quantiles[i] = static_cast<float>(1 / (1 + std::exp(t)));
      quantiles[count - 1 - i] = 1 - quantiles[i];
    }
    quantiles_ = Tensor::from(quantiles);
  }

  /// From a uniform scalar in [0, 1).
  Tensor operator()(const Tensor& uniform) const {
    return quantiles_.index_select(0, (uniform * count).to(DType::i64).view({1}))[0];
  }

 private:
  static constexpr int64_t count = 4096;

  Tensor quantiles_;
};

/// CutMix's box along one axis of the picture. The part of it that lies outside is lost.
struct BoxSide {
  BoxSide(const Tensor& uniform, const Tensor& area, int64_t its_pixels) : pixels(its_pixels) {
    const Tensor centre = floor(uniform * pixels);
    const Tensor half = floor(sqrt(area) * (to_double(pixels) / 2));
    start = centre - half;
    end = centre + half;
  }

  /// For a grid with so many cells along this axis: whether each one's centre is in the box.
  Tensor covers(int64_t cells) const {
    return between((graft::arange(cells, DType::f32) + 0.5) * (to_double(pixels) / to_double(cells)), start,
                   end);
  }
  Tensor share() const { return covers(pixels).sum(DType::f32) / pixels; }

  int64_t pixels;
  Tensor start;
  Tensor end;
};

/// The samples before these. Ranks pass on only their last one, where all_gather would move the whole batch.
Tensor partners_of(const Context& context, const Tensor& own) {
  if (context.share() == 1) return own.roll(1, 0);
  const int ranks = context.world_size();
  const int64_t count = own.size(0);
  Shape shape = own.shape();
  shape[0] = ranks;
  const Tensor lasts = graft::zeros(shape, holds_reals(own) ? own.dtype() : DType::i64);
  lasts[(context.rank() + 1) % ranks].copy_(own[count - 1]);
  context.all_reduce(lasts);
  return graft::cat({lasts.narrow(0, context.rank(), 1).to(own.dtype()), own.narrow(0, 0, count - 1)});
}

/// With two products and a sum, each element is rounded alike wherever it lies in the batch.
Tensor blended(const Tensor& own, const Tensor& partner, const Tensor& partner_share) {
  return (own * (1 - partner_share)).add_(partner * partner_share);
}

class Mixer {
 public:
  /// An alpha of 0 leaves that method out.
  struct Methods {
    double mixup_alpha = 0;
    double cutmix_alpha = 0;
    double cutmix_probability = 0;
  };

  Mixer(const Options& options, Methods methods)
      : methods_(methods),
        probability_(options.real("p", 1, {0, 1}, "The probability that a batch is mixed.")),
        classes_(options.integer("num_classes", 0, {0, 1 << 24},
                                 "The length of the probabilities that 'label' becomes; 0 counts the data's "
                                 "classes.")),
        named_targets_(options.texts("targets", "Fields of real numbers that are mixed as 'label' is.")),
        kept_(options.texts("keep", "Fields that are left as they are.")) {}

  void open(const Map& data) {
    sort_fields(data);
    if (std::ranges::count(targets_, "label") > 0 && data.integers("shape.label").empty()) {
      const int64_t named = data.has("classes") ? std::ssize(data.texts("classes")) : 0;
      if (classes_ > 0 && classes_ < named)
        throw InputError("num_classes is ", classes_, ", but the data has ", named, " classes.");
      label_length_ = std::max(classes_, named);
      if (label_length_ > 0) data.set("shape.label", Shape{label_length_});
    }
    if (blends()) blend_shares_ = SymmetricBeta(methods_.mixup_alpha);
    if (pastes()) box_areas_ = SymmetricBeta(methods_.cutmix_alpha);
  }

  void on_batch(const Context& context, const Map& batch) const {
    const std::vector<Tensor> chance = context.shared_uniform("chance", {5}).unbind(0);
    const Tensor mixes = chance[0] < probability_;
    const Tensor cuts = chance[1] < methods_.cutmix_probability;
    // The partner's share in each pixel, and in the targets.
    const Tensor blend = blends() ? blend_shares_(chance[2]) * (mixes & ~cuts) : zeros_like(chance[2]);
    Tensor share = blend;
    std::vector<BoxSide> box;
    if (pastes()) {
      const Tensor area = box_areas_(chance[2]) * (mixes & cuts);
      box = {{chance[3], area, batch["image"].size(2)}, {chance[4], area, batch["image"].size(3)}};
      share = share + (box[0].share() * box[1].share());
    }

    for (const Grid& grid : grids_) {
      Tensor own = grid.of(batch);
      if (blends() && !holds_reals(own)) {
        throw InputError("Mixup cannot blend the integers of '", grid.name,
                         "'. Use cutmix, which moves masks along.");
      }
      const Tensor partner = partners_of(context, own);
      if (pastes())
        own = where(box[0].covers(own.size(-2)).unsqueeze(1) & box[1].covers(own.size(-1)), partner, own);
      grid.set(batch, blends() ? blended(own, partner, blend) : own);
    }
    for (const std::string& name : targets_) {
      const Tensor own = target(batch, name);
      batch.set(name, blended(own, partners_of(context, own), share));
    }
  }

 private:
  bool blends() const { return methods_.mixup_alpha > 0; }
  bool pastes() const { return methods_.cutmix_alpha > 0; }

  /// Every field must be mixed or be named in `keep`: one that is neither may be the model's target.
  void sort_fields(const MapView& data) {
    const std::vector<std::string> fields = data.section("shape").keys();
    for (const auto& [option, names] : {std::pair("targets", named_targets_), std::pair("keep", kept_)}) {
      for (const std::string& name : names) {
        if (std::ranges::count(fields, name) == 0)
          throw InputError(option, " has '", name, "', which is no field.");
      }
    }
    std::vector<Grid> inputs{{"audio"}, {"mel"}};
    const bool has_clips = data.has("shape.audio") || data.has("shape.mel");
    if (data.has("shape.image") || !has_clips || pastes()) {
      inputs = masks_of(data);
      inputs.push_back({"image"});
    }

    grids_.clear();
    targets_.clear();
    for (const std::string& name : fields) {
      if (std::ranges::count(kept_, name) > 0) continue;
      if (const Shape shape = data.integers("shape." + name); !shape.empty() && shape.back() < 0) {
        throw InputError("it cannot mix '", name,
                         "', whose length varies. Set the data's length, or name the "
                         "field in keep.");
      }
      if (const auto input = std::ranges::find(inputs, name, &Grid::name); input != inputs.end()) {
        grids_.push_back(*input);
      } else if (name == "label" || std::ranges::count(named_targets_, name) > 0) {
        targets_.push_back(name);
      } else {
        throw InputError("it does not know how to mix '", name, "'. Name it in targets if it holds real ",
                         "numbers that are to be mixed as labels are, or in keep to leave it as it is.");
      }
    }
  }

  /// Class numbers [N] become probabilities [N, classes]. A negative one, which losses ignore, gives zeros.
  Tensor target(const MapView& batch, const std::string& name) const {
    Tensor values = batch[name];
    const bool are_classes = name == "label" && label_length_ > 0;
    if (are_classes && !holds_reals(values))
      return (values.unsqueeze(1) == graft::arange(label_length_)).to(DType::f32);
    if (are_classes) throw InputError("'label' holds real numbers and no classes, so num_classes must be 0.");
    if (holds_reals(values)) return values;
    throw InputError("it cannot mix the integers of '", name, "'. ",
                     name == "label" && values.dim() == 1 ? "Set num_classes" : "Store them as real numbers",
                     ", or name the field in keep.");
  }

  Methods methods_;
  double probability_;
  int64_t classes_;
  std::vector<std::string> named_targets_;
  std::vector<std::string> kept_;
  std::vector<std::string> targets_;
  std::vector<Grid> grids_;   ///< The inputs and their masks.
  int64_t label_length_ = 0;  ///< 0 unless "label" holds class numbers.
  SymmetricBeta blend_shares_;
  SymmetricBeta box_areas_;
};

struct Mixup : Mixer {
  explicit Mixup(const Options& options) : Mixer(options, read_methods(options)) {}

  static Methods read_methods(const Options& options) {
    Methods methods{
        options.real("alpha", 1, alpha_range, "A batch's shares are drawn from Beta(alpha, alpha)."),
        options.real("cutmix_alpha", 0, {0, alpha_range.max},
                     "Above 0, some batches get CutMix with this alpha in the place of Mixup, as in timm."),
        options.real("switch_prob", 0.5, {0, 1}, "With cutmix_alpha: the probability of CutMix.")};
    if (methods.cutmix_alpha == 0) {
      methods.cutmix_probability = 0;
    } else {
      methods.cutmix_alpha = std::max(methods.cutmix_alpha, alpha_range.min);
    }
    return methods;
  }
};

struct CutMix : Mixer {
  explicit CutMix(const Options& options)
      : Mixer(options,
              {.cutmix_alpha = options.real("alpha", 1, alpha_range,
                                            "The box's share of the area is drawn from Beta(alpha, alpha)."),
               .cutmix_probability = 1}) {}
};

}  // namespace

GRAFT_TRANSFORM(mixup, Mixup, "Mixup: blends each picture or clip of a batch, and its label, with another.");
GRAFT_TRANSFORM(
    cutmix, CutMix,
    "CutMix: pastes a box of another picture into each of a batch, and mixes masks and labels to match.");

}  // namespace transforms
