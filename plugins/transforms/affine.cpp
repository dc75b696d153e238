// rotation and affine: random motions of a picture and its masks.
#include "warp.h"

namespace transforms {
namespace {

/// What both have, apart from the motion itself.
class RandomMotion {
 public:
  explicit RandomMotion(const Options& options)
      : warp_(options, {0}),
        centre_(
            options.reals("center", {}, {-1e9, 1e9},
                          "[x, y] of the point that stays, in pixels from the top left corner. By default "
                          "it is the middle.")),
        probability_(read_probability(options)) {
    if (!centre_.empty() && centre_.size() != 2) throw InputError("center must be two numbers, [x, y].");
  }

  void open(const MapView& data) { warp_.open(data); }

  void maybe_apply(Chance& chance, const Map& sample, Motion motion) const {
    if (!chance.happens(probability_)) return;
    if (!centre_.empty()) {
      const Tensor image = sample["image"];
      motion.centre = {centre_[0] - (to_double(image.size(2)) / 2),
                       centre_[1] - (to_double(image.size(1)) / 2)};
    }
    warp_(sample, motion);
  }

 private:
  Warp warp_;
  std::vector<double> centre_;
  double probability_;
};

class Rotation {
 public:
  explicit Rotation(const Options& options)
      : degrees_(interval_around(
            0,
            options.reals("degrees", 15, {-360, 360},
                          "The range of the angle, anticlockwise, or the greatest one either way."),
            "degrees")),
        motion_(options) {}

  void open(const Map& data) { motion_.open(data); }

  void on_sample(const Context& context, const Map& sample) const {
    Chance chance(context, 2);
    motion_.maybe_apply(chance, sample, {.degrees = -chance.in(degrees_)});
  }

 private:
  Interval degrees_;
  RandomMotion motion_;
};

class Affine {
 public:
  explicit Affine(const Options& options) : motion_(options) {
    const std::vector<double> degrees = options.reals(
        "degrees", {}, {-360, 360},
        "The range of the angle, clockwise, or the greatest one either way. If this, translate, scale and "
        "shear are all absent, the first three are 15, 0.1 and [0.9, 1.1].");
    const std::vector<double> translate = options.reals(
        "translate", {}, {0, 1}, "The longest shifts [across, down], as shares of the width and the height.");
    const std::vector<double> scale =
        options.reals("scale", {}, {1e-3, 1e3}, "The range of the magnification.");
    const std::vector<double> shear =
        options.reals("shear", {}, {-89, 89},
                      "In degrees: the range of the shear across, or the greatest one either way. Two more "
                      "numbers are the range of the shear down.");
    if (degrees.empty() && translate.empty() && scale.empty() && shear.empty()) return;
    if (translate.size() > 2) throw InputError("translate must be one number, or two: [across, down].");
    if (shear.size() == 3 || shear.size() > 4) throw InputError("shear must be one, two or four numbers.");

    const size_t across = std::min<size_t>(shear.size(), 2);
    degrees_ = interval_around(0, degrees, "degrees");
    reach_ = translate.empty() ? Point() : Point{translate.front(), translate.back()};
    scale_ = scale.empty() ? Interval{1, 1} : interval_of(scale, "scale");
    shear_x_ = interval_around(0, std::span(shear).first(across), "shear");
    shear_y_ = interval_around(0, std::span(shear).subspan(across), "shear");
  }

  void open(const Map& data) { motion_.open(data); }

  void on_sample(const Context& context, const Map& sample) const {
    Chance chance(context, 7);
    const Tensor image = sample["image"];
    const auto shift = [&](double share, int64_t length) {
      return std::rint(chance.in({-share, share}) * to_double(length));
    };
    motion_.maybe_apply(chance, sample,
                        {.shear = {chance.in(shear_x_), chance.in(shear_y_)},
                         .degrees = chance.in(degrees_),
                         .scale = chance.in(scale_),
                         .shift = {shift(reach_.x, image.size(2)), shift(reach_.y, image.size(1))}});
  }

 private:
  Interval degrees_{-15, 15};
  Point reach_{0.1, 0.1};
  Interval scale_{0.9, 1.1};
  Interval shear_x_;
  Interval shear_y_;
  RandomMotion motion_;
};

}  // namespace

GRAFT_TRANSFORM(rotation, Rotation, "Turns a picture and its masks by a random angle.");
GRAFT_TRANSFORM(affine, Affine, "Turns, shifts, scales and shears a picture and its masks at random.");

}  // namespace transforms
