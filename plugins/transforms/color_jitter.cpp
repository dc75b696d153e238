// color_jitter: brightness, contrast, saturation and hue, changed in a random order.
#include "color.h"

namespace transforms {
namespace {

class ColorJitter {
 public:
  explicit ColorJitter(const Options& options) {
    const auto add = [&](const char* name, Adjust adjust, const char* help) {
      const std::vector<double> given = options.reals(name, {}, {0, 100}, help);
      const Interval factors = interval_around(1, given, name);
      if (!given.empty()) changes_.push_back({adjust, {std::max(factors.low, 0.0), factors.high}});
    };
    add("brightness", adjust_brightness,
        "The range of its factor, or how far that is from 1 at most. If this, contrast, saturation and hue "
        "are all absent, the first three are 0.4.");
    add("contrast", adjust_contrast, "The range of its factor, or how far that is from 1 at most.");
    add("saturation", adjust_saturation, "The range of its factor, or how far that is from 1 at most.");
    const std::vector<double> hue =
        options.reals("hue", {}, {-0.5, 0.5},
                      "The range of its turn as a share of the circle, or the greatest either way.");
    if (!hue.empty()) changes_.push_back({adjust_hue, interval_around(0, hue, "hue")});
    if (changes_.empty()) {
      for (const Adjust adjust : {adjust_brightness, adjust_contrast, adjust_saturation})
        changes_.push_back({adjust, {0.6, 1.4}});
    }
    probability_ = read_probability(options);
  }

  static void open(const Map& data) { picture_shape(data); }

  void on_sample(const Context& context, const Map& sample) const {
    Picture picture = picture_of(sample);
    Chance chance(context, 1 + (2 * std::ssize(changes_)));
    if (!chance.happens(probability_)) return;
    for (std::vector<Change> left = changes_; !left.empty();) {
      const auto next = left.begin() + chance.below(std::ssize(left));
      picture = next->adjust(picture, chance.in(next->amounts));
      left.erase(next);
    }
    sample.set("image", picture.planes());
  }

 private:
  using Adjust = Picture (*)(const Picture&, double);

  struct Change {
    Adjust adjust;
    Interval amounts;
  };

  std::vector<Change> changes_;
  double probability_;
};

}  // namespace

GRAFT_TRANSFORM(color_jitter, ColorJitter,
                "Changes a picture's brightness, contrast, saturation and hue, in a random order.");

}  // namespace transforms
