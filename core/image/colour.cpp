// Conversions of samples and colours that several image decoders need.
#include <algorithm>
#include <cmath>

#include "image/codecs.h"

namespace graft::core {

Image rgb_from_cmyk(const Image& cmyk, bool inverted) {
  Image rgb(cmyk.size(), 3);
  const int invert = inverted ? 0 : 255;
  const uint8_t* in = cmyk.row(0);
  uint8_t* out = rgb.row(0);
  for (int64_t left = cmyk.width() * cmyk.height(); left > 0; --left, in += 4, out += 3) {
    for (int c = 0; c < 3; ++c) {
      out[c] = static_cast<uint8_t>((((in[c] ^ invert) * (in[3] ^ invert)) + 127) / 255);
    }
  }
  return rgb;
}

void convert_ycc_to_rgb(const Image& image) {
  const auto clipped = [](double value) {
    return static_cast<uint8_t>(std::clamp(std::lround(value), 0L, 255L));
  };
  uint8_t* pixel = image.row(0);
  for (int64_t left = image.width() * image.height(); left > 0; --left, pixel += 3) {
    const double luma = pixel[0];
    const double blue = pixel[1] - 128;
    const double red = pixel[2] - 128;
    pixel[0] = clipped(luma + (1.402 * red));
    pixel[1] = clipped(luma - (0.344136 * blue) - (0.714136 * red));
    pixel[2] = clipped(luma + (1.772 * blue));
  }
}

Image without_premultiplied_alpha(const Image& image) {
  const int64_t colours = image.channels() - 1;
  Image result(image.size(), colours);
  const uint8_t* in = image.row(0);
  auto out = result.pixels.as<uint8_t>().begin();
  for (int64_t left = image.width() * image.height(); left > 0; --left, in += colours + 1) {
    const int alpha = in[colours];
    for (int64_t c = 0; c < colours; ++c) {
      *out++ = static_cast<uint8_t>(alpha == 0 ? 0 : std::min(in[c] * 255 / alpha, 255));
    }
  }
  return result;
}

}  // namespace graft::core
