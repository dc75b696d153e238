// Images as 8-bit pixels, and the file formats that hold them.
#pragma once

#include <functional>

#include "base/text.h"
#include "tensor/array.h"

namespace graft::core {

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const Size&) const = default;
};

/// Rows from the top, with the channels of a pixel side by side. Copies share the pixels.
struct Image {
  Array pixels;  ///< uint8 [height, width, channels]

  Image() = default;
  explicit Image(Array array) : pixels(std::move(array)) {}
  /// Uninitialised.
  Image(Size size, int64_t channels) : pixels(DType::u8, {size.height, size.width, channels}) {}

  int64_t height() const { return pixels.shape()[0]; }
  int64_t width() const { return pixels.shape()[1]; }
  int64_t channels() const { return pixels.shape()[2]; }
  Size size() const { return {width(), height()}; }
  uint8_t* row(int64_t y) const { return pixels.as<uint8_t>().data() + (y * width() * channels()); }
};

/// Is told a picture's full upright size, and returns the least factor in (0, 1] by which it may be
/// shrunk while it is decoded.
using ScaleHint = std::function<double(Size)>;

/// Whether the bytes begin like a picture file, even one of a format that cannot be read.
bool is_image(std::string_view bytes);

/// Decodes by content, to upright grey (1 channel) or RGB (3); alpha is dropped. `hint` is called
/// once, for every format, but only JPEG makes use of its answer. A file that cannot be read in
/// full is an InputError that starts with `name`.
Image decode_image(std::string_view bytes, const std::string& name, const ScaleHint& hint = {});

/// The numbers that a mask stores, unscaled, as upright int64 [C, H, W]: grey values or the indices of a
/// palette of colours with C = 1, and colours with C = 3. Errors are as above.
Array decode_mask(std::string_view bytes, const std::string& name);

/// A PNG file of a grey or RGB image.
std::string encode_png(const Image& image);

/// Whether the name ends, in any letter case, like a picture's. The second is for formats that graft cannot
/// read, such as .heic. The first includes them, so that such a file is reported and not passed over.
bool has_image_extension(std::string_view name);
bool has_unread_image_extension(std::string_view name);

}  // namespace graft::core
