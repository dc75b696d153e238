// rand_augment (Cubuk et al., arXiv:1909.13719) and trivial_augment (Müller and Hutter, arXiv:2103.10158):
// random picks among fourteen operations, with torchvision's scales of magnitude.
#include <numbers>

#include "color.h"
#include "warp.h"

namespace transforms {
namespace {

enum class Operation : uint8_t {
  identity,
  shear_x,
  shear_y,
  translate_x,
  translate_y,
  rotate,
  brightness,
  color,
  contrast,
  sharpness,
  posterize,
  solarize,
  auto_contrast,
  equalize,
};

constexpr std::array operation_names{"identity",  "shear_x",    "shear_y",       "translate_x", "translate_y",
                                     "rotate",    "brightness", "color",         "contrast",    "sharpness",
                                     "posterize", "solarize",   "auto_contrast", "equalize"};

/// So that torchvision's spelling, ShearX, names shear_x.
std::string plain_letters(std::string name) {
  std::erase(name, '_');
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name;
}

std::vector<Operation> read_operations(const Options& options) {
  std::string all;
  for (const char* name : operation_names) all += graft::str(all.empty() ? "" : ", ", name);
  std::vector<std::string> names =
      options.texts("operations", graft::str("Those to pick from; by default all: ", all, '.').c_str());
  if (names.empty()) names.assign(operation_names.begin(), operation_names.end());
  std::vector<Operation> operations;
  for (const std::string& name : names) {
    const auto* const found = std::ranges::find(operation_names, plain_letters(name), plain_letters);
    if (found == operation_names.end())
      throw InputError("operations has '", name, "', which is none of ", all, '.');
    operations.push_back(static_cast<Operation>(found - operation_names.begin()));
  }
  return operations;
}

/// One of `count` evenly spaced magnitudes.
struct Bin {
  int64_t index;
  int64_t count;

  /// Rounded as torch.linspace rounds it, which decides whole shifts and thresholds.
  double between(double first, double last) const {
    const auto from = static_cast<float>(first);
    const auto to = static_cast<float>(last);
    const float step = (to - from) / static_cast<float>(count - 1);
    return index < count / 2 ? std::fma(step, static_cast<float>(index), from)
                             : std::fma(-step, static_cast<float>(count - 1 - index), to);
  }
};

/// What the operations do at the highest magnitude.
struct Limits {
  double shear;  ///< As a slope.
  double shift_pixels;
  double shift_share;  ///< Of the picture's side, in addition.
  double degrees;
  double factor;  ///< Its distance from 1.
  double fewest_bits;
};

class Policy {
 public:
  static constexpr int64_t draws_for_each = 2;

  Policy(const Options& options, Limits limits)
      : bins(options.integer("num_magnitude_bins", 31, {2, 1e6}, "The number of magnitudes.")),
        limits_(limits),
        operations_(read_operations(options)),
        warp_(options, {}),
        probability_(read_probability(options)) {}

  void open(const MapView& data) { warp_.open(data); }

  /// Takes one number of `chance`. Pictures that some operation would refuse are refused at once.
  bool is_due(Chance& chance, const MapView& sample) const {
    if (std::ranges::max(operations_) > Operation::rotate) picture_of(sample);
    return chance.happens(probability_);
  }

  /// Applies a random operation, in a random direction.
  void apply_one(Chance& chance, const Map& sample, int64_t magnitude) const {
    const Operation operation = operations_[chance.below(std::ssize(operations_))];
    const double sign = chance.happens(0.5) ? -1 : 1;
    const Bin bin{magnitude, bins};
    if (operation == Operation::identity) return;
    if (operation <= Operation::rotate) {
      warp_(sample, motion(operation, bin, sign, sample["image"]));
    } else {
      sample.set("image", recolored(operation, bin, sign, picture_of(sample)).planes());
    }
  }

  int64_t bins;

 private:
  Motion motion(Operation operation, Bin bin, double sign, const Tensor& image) const {
    const Point size{to_double(image.size(2)), to_double(image.size(1))};
    const Point corner{-size.x / 2, -size.y / 2};
    const double lean = std::atan(sign * bin.between(0, limits_.shear)) * 180 / std::numbers::pi;
    const auto shift = [&](double side) {
      return sign * std::floor(bin.between(0, limits_.shift_pixels + (limits_.shift_share * side)));
    };
    switch (operation) {
      case Operation::shear_x:
        return {.centre = corner, .shear = {lean, 0}};
      case Operation::shear_y:
        return {.centre = corner, .shear = {0, lean}};
      case Operation::translate_x:
        return {.shift = {shift(size.x), 0}};
      case Operation::translate_y:
        return {.shift = {0, shift(size.y)}};
      default:
        return {.degrees = -sign * bin.between(0, limits_.degrees)};
    }
  }

  Picture recolored(Operation operation, Bin bin, double sign, const Picture& picture) const {
    const double factor = 1 + (sign * bin.between(0, limits_.factor));
    switch (operation) {
      case Operation::brightness:
        return adjust_brightness(picture, factor);
      case Operation::color:
        return adjust_saturation(picture, factor);
      case Operation::contrast:
        return adjust_contrast(picture, factor);
      case Operation::sharpness:
        return adjust_sharpness(picture, factor);
      case Operation::posterize:
        return posterize(picture, std::llrint(bin.between(8, limits_.fewest_bits)));
      case Operation::solarize:
        return solarize(picture, 255 * bin.between(1, 0));
      case Operation::auto_contrast:
        return autocontrast(picture);
      default:
        return equalize(picture);
    }
  }

  Limits limits_;
  std::vector<Operation> operations_;
  Warp warp_;
  double probability_;
};

class RandAugment {
 public:
  explicit RandAugment(const Options& options)
      : count_(options.integer("num_ops", 2, {0, 100}, "How many operations a picture gets.")),
        magnitude_(options.integer("magnitude", 9, Range::at_least(0),
                                   "Their strength, from 0 to one less than num_magnitude_bins.")),
        policy_(options,
                {.shear = 0.3, .shift_share = 150.0 / 331, .degrees = 30, .factor = 0.9, .fewest_bits = 4}) {
    if (magnitude_ >= policy_.bins)
      throw InputError("magnitude must be below num_magnitude_bins, which is ", policy_.bins, '.');
  }

  void open(const Map& data) { policy_.open(data); }

  void on_sample(const Context& context, const Map& sample) const {
    Chance chance(context, 1 + (count_ * Policy::draws_for_each));
    if (!policy_.is_due(chance, sample)) return;
    for (int64_t i = 0; i < count_; ++i) policy_.apply_one(chance, sample, magnitude_);
  }

 private:
  int64_t count_;
  int64_t magnitude_;
  Policy policy_;
};

class TrivialAugment {
 public:
  explicit TrivialAugment(const Options& options)
      : policy_(options,
                {.shear = 0.99, .shift_pixels = 32, .degrees = 135, .factor = 0.99, .fewest_bits = 2}) {}

  void open(const Map& data) { policy_.open(data); }

  void on_sample(const Context& context, const Map& sample) const {
    Chance chance(context, 2 + Policy::draws_for_each);
    if (policy_.is_due(chance, sample)) policy_.apply_one(chance, sample, chance.below(policy_.bins));
  }

 private:
  Policy policy_;
};

}  // namespace

GRAFT_TRANSFORM(rand_augment, RandAugment,
                "RandAugment: a few random changes of a picture's geometry or colours, all of one strength.");
GRAFT_TRANSFORM(
    trivial_augment, TrivialAugment,
    "TrivialAugment, wide: one random change of a picture's geometry or colours, of any strength.");

}  // namespace transforms
