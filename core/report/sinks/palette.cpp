#include "report/sinks/palette.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace graft::core {
namespace {

/// Some of the pixels, with the channel in which they differ most.
struct Box {
  std::span<uint32_t> pixels;
  size_t channel = 0;
  double mean = 0;   ///< Of that channel.
  double error = 0;  ///< Its sum of squared deviations.
  std::array<uint8_t, 3> colour{};
};

Box measure(std::span<uint32_t> pixels, std::span<const uint8_t> rgb) {
  Box box{.pixels = pixels};
  for (size_t channel = 0; channel < 3; ++channel) {
    double sum = 0;
    double squares = 0;
    for (const size_t pixel : pixels) {
      const double level = rgb[(3 * pixel) + channel];
      sum += level;
      squares += level * level;
    }
    const double mean = sum / static_cast<double>(pixels.size());
    box.colour.at(channel) = static_cast<uint8_t>(std::lround(mean));
    if (const double error = squares - (sum * mean); error > box.error)
      box = {pixels, channel, mean, error, box.colour};
  }
  return box;
}

}  // namespace

IndexedImage to_indexed(const Image& image) {
  const std::span<const uint8_t> levels = image.pixels.as<uint8_t>();
  IndexedImage result{.size = image.size()};
  if (image.channels() == 1) {
    for (size_t level = 0; level < result.palette.size(); ++level)
      result.palette.at(level).fill(static_cast<uint8_t>(level));
    result.indices.assign(levels.begin(), levels.end());
    return result;
  }

  std::vector<uint32_t> pixels(levels.size() / 3);
  std::iota(pixels.begin(), pixels.end(), 0);
  std::vector boxes{measure(pixels, levels)};
  while (boxes.size() < result.palette.size()) {
    Box& worst = *std::ranges::max_element(boxes, {}, &Box::error);
    const std::span<uint32_t> upper = std::ranges::partition(
        worst.pixels, [&](size_t pixel) { return levels[(3 * pixel) + worst.channel] <= worst.mean; });
    if (upper.empty() || upper.size() == worst.pixels.size()) break;
    worst = measure(worst.pixels.first(worst.pixels.size() - upper.size()), levels);
    boxes.push_back(measure(upper, levels));
  }

  result.indices.resize(pixels.size());
  for (size_t index = 0; index < boxes.size(); ++index) {
    result.palette.at(index) = boxes[index].colour;
    for (const uint32_t pixel : boxes[index].pixels) result.indices[pixel] = static_cast<uint8_t>(index);
  }
  return result;
}

}  // namespace graft::core
