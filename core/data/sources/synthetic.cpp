// synthetic: generated samples with something to learn in them, for smoke tests and benchmarks.
#include <cmath>
#include <cstring>
#include <numbers>

#include "data/sources/source.h"
#include "data/transforms/audio_pipeline.h"
#include "data/transforms/image_pipeline.h"

namespace graft::core {
namespace {

constexpr double turn = 2 * std::numbers::pi;

class Synthetic : public Source {
 public:
  Synthetic(const Section& section, const DataRole& role)
      : content_(section.choice("content", {"images", "audio"}, "What to generate.") == "images"
                     ? Content::images
                     : Content::audio),
        samples_(read_count(section)),
        classes_(section.integer("classes", 10, {1, 1e6}, "The number of classes.")) {
    // With one seed, the smaller set would be a part of the larger.
    const bool apart = role.validates && role.other && read_count(*role.other) != samples_;
    seed_ = read_seed(section, apart ? read_seed(*role.other, 0) ^ 1 : 0);
  }

  void expect(const ImagePipeline* images, const AudioPipeline* audio) override {
    if (images != nullptr) {
      size_ = images->size().value_or(Size{32, 32});
      channels_ = images->channels().value_or(3);
    }
    if (audio != nullptr) {
      rate_ = audio->rate().value_or(16000);
      length_ = audio->length().value_or(rate_);
    }
  }

  Content content() const override { return content_; }

  Json open(const PriorData& /*prior*/) override {
    return {{"size", samples_}, {"classes", numbered_classes(classes_)}};
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    Random random(Key(static_cast<uint64_t>(seed_)) / "synthetic" / index);
    const int64_t label = label_of(index);
    const double place = static_cast<double>(label) / static_cast<double>(classes_);
    RawSample sample{.fields = {{"label", scalar_array(label)}}};
    if (content_ == Content::images) {
      sample.image = blob(place, random);
    } else {
      sample.audio = tone(place, random);
    }
    return sample;
  }

  int64_t label_of(int64_t index) const override { return index % classes_; }

 private:
  static int64_t read_count(const Section& section) {
    return section.integer("samples", 256, Range::at_least(1), "How many there are.");
  }
  static int64_t read_seed(const Section& section, int64_t fallback) {
    return section.integer("seed", fallback, Range::at_least(0),
                           "Another seed gives other samples of the same classes.");
  }

  /// A soft spot on a dark ground. The class sets its colour, and its place on a circle.
  Image blob(double place, Random& random) const {
    const double centre_x = 0.5 + (0.25 * std::cos(turn * place)) + random.uniform(-0.05, 0.05);
    const double centre_y = 0.5 + (0.25 * std::sin(turn * place)) + random.uniform(-0.05, 0.05);
    const double radius = random.uniform(0.15, 0.3);
    std::vector<double> colour;
    colour.reserve(static_cast<size_t>(channels_));
    for (int64_t c = 0; c < channels_; ++c)
      colour.push_back(0.6 + (0.3 * std::cos(turn * (place + (static_cast<double>(c) / 3)))));

    const auto squared_distances = [](int64_t count, double centre) {
      std::vector<double> squares(static_cast<size_t>(count));
      for (size_t i = 0; i < squares.size(); ++i) {
        const double distance = ((static_cast<double>(i) + 0.5) / static_cast<double>(count)) - centre;
        squares[i] = distance * distance;
      }
      return squares;
    };
    const std::vector<double> across = squared_distances(size_.width, centre_x);

    constexpr double ground = 0.1;
    Image image(size_, channels_);
    const std::span pixels = image.pixels.as<uint8_t>();
    std::memset(pixels.data(), static_cast<int>(255 * ground), pixels.size());
    auto pixel = pixels.begin();
    for (const double down : squared_distances(size_.height, centre_y)) {
      for (const double square : across) {
        if (square + down >= radius * radius) {
          pixel += channels_;
          continue;
        }
        const double glow = 1 - ((square + down) / (radius * radius));
        for (const double level : colour) *pixel++ = static_cast<uint8_t>(255 * (ground + (glow * level)));
      }
    }
    return image;
  }

  /// A fading tone with one overtone. The class sets its pitch.
  Audio tone(double place, Random& random) const {
    const double cycles_per_sample = (0.01 + (0.1 * place)) * random.uniform(0.98, 1.02);
    const double phase = random.uniform();
    const double loudness = random.uniform(0.3, 0.6);
    Audio audio{std::vector<float>(static_cast<size_t>(length_)), rate_, 1};
    for (size_t i = 0; i < audio.samples.size(); ++i) {
      const double angle = turn * (phase + (cycles_per_sample * static_cast<double>(i)));
      const double fade = 1 - (0.7 * static_cast<double>(i) / static_cast<double>(length_));
      audio.samples[i] =
          static_cast<float>(loudness * fade * (std::sin(angle) + (0.4 * std::sin(2 * angle))));
    }
    return audio;
  }

  Content content_;
  int64_t samples_;
  int64_t classes_;
  int64_t seed_ = 0;
  Size size_;
  int64_t channels_ = 0;
  int64_t rate_ = 0;
  int64_t length_ = 0;
};

}  // namespace

std::unique_ptr<Source> make_synthetic(const Section& section, const DataRole& role) {
  return std::make_unique<Synthetic>(section.own(), role);
}

}  // namespace graft::core
