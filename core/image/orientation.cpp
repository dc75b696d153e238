// The EXIF orientation: how a camera's pixels must be turned to stand upright.
#include <array>

#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

constexpr uint16_t orientation_tag = 0x0112;
constexpr uint16_t long_type = 4;

/// The tag's value in the first directory, or 0.
uint32_t find_tag(std::string_view tiff) {
  if (!tiff.starts_with("II") && !tiff.starts_with("MM")) return 0;
  ByteReader in(tiff, tiff.starts_with("II") ? std::endian::little : std::endian::big);
  in.seek(in.seek(4).u32());
  for (int entries = in.u16(); entries > 0; --entries) {
    const uint16_t tag = in.u16();
    const uint16_t type = in.u16();
    in.take(4);
    if (tag == orientation_tag) return type == long_type ? in.u32() : in.u16();
    in.take(4);
  }
  return 0;
}

}  // namespace

Orientation orientation_from_tag(uint32_t value) {
  static constexpr std::array<Orientation, 9> by_value{{{},
                                                        {},
                                                        {true, false, false},
                                                        {true, true, false},
                                                        {false, true, false},
                                                        {false, false, true},
                                                        {false, true, true},
                                                        {true, true, true},
                                                        {true, false, true}}};
  return value < by_value.size() ? by_value[value] : Orientation{};
}

Orientation exif_orientation(std::string_view exif) {
  if (exif.starts_with("Exif") && exif.size() >= 6) exif.remove_prefix(6);
  try {
    return orientation_from_tag(find_tag(exif));
  } catch (const Truncated&) {
    return {};
  }
}

Size upright(Size size, Orientation orientation) {
  return orientation.swap_axes ? Size{size.height, size.width} : size;
}

Image upright(const Image& image, Orientation orientation) {
  if (!orientation.reverse_x && !orientation.reverse_y && !orientation.swap_axes) return image;
  const int64_t channels = image.channels();
  const uint8_t* corner = image.row(orientation.reverse_y ? image.height() - 1 : 0) +
                          (orientation.reverse_x ? (image.width() - 1) * channels : 0);
  int64_t right = orientation.reverse_x ? -channels : channels;
  int64_t down = image.width() * (orientation.reverse_y ? -channels : channels);
  if (orientation.swap_axes) std::swap(right, down);

  Image turned(upright(image.size(), orientation), channels);
  const auto [width, height] = turned.size();
  for (int64_t y = 0; y < height; ++y) {
    uint8_t* out = turned.row(y);
    for (int64_t x = 0; x < width; ++x) {
      const uint8_t* pixel = corner + (y * down) + (x * right);
      for (int64_t c = 0; c < channels; ++c) out[(x * channels) + c] = pixel[c];
    }
  }
  return turned;
}

}  // namespace graft::core
