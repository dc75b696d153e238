#include "image/encode_mask.h"

#include <png.h>

#include <array>

#include "base/error.h"

namespace graft::core {
namespace {

constexpr uint32_t mask_colours = 256;

/// PASCAL VOC's: a class's bits go in turn to red, green and blue, from their highest bit down.
constexpr auto mask_palette = [] {
  std::array<uint8_t, size_t{3} * mask_colours> levels{};
  for (size_t index = 0; index < mask_colours; ++index) {
    for (size_t bit = 0; bit < 8; ++bit)
      levels[(3 * index) + (bit % 3)] |= static_cast<uint8_t>(((index >> bit) & 1) << (7 - (bit / 3)));
  }
  return levels;
}();

std::string write_mask(const void* classes, Size size, uint32_t format) {
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<uint32_t>(size.width),
                   .height = static_cast<uint32_t>(size.height),
                   .format = format,
                   .flags = PNG_IMAGE_FLAG_FAST,
                   .colormap_entries = mask_colours};
  size_t length = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string bytes(length, '\0');
  if (png_image_write_to_memory(&header, bytes.data(), &length, 0, classes, 0, mask_palette.data()) == 0)
    throw Error("cannot write a mask of ", size.width, 'x', size.height, " pixels: ", header.message);
  bytes.resize(length);
  return bytes;
}

}  // namespace

std::string encode_mask(std::span<const uint8_t> classes, Size size) {
  return write_mask(classes.data(), size, PNG_FORMAT_RGB_COLORMAP);
}

std::string encode_mask(std::span<const uint16_t> classes, Size size) {
  return write_mask(classes.data(), size, PNG_FORMAT_LINEAR_Y);
}

}  // namespace graft::core
