#include "io/image.h"

#include "io/bounds.h"
#include "io/bytes.h"
#include "io/codecs.h"

namespace graft::core {
namespace {

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }

bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG\r\n\x1A\n"); }

bool is_webp(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP";
}

StoredImage decode_at_full_size(std::string_view bytes) {
  if (is_png(bytes)) return decode_png(bytes);
  if (is_webp(bytes)) return decode_webp(bytes);
  if (is_bmp(bytes)) return decode_bmp(bytes);
  throw InputError(bytes.empty() ? "it is empty" : "it is not a JPEG, PNG, WebP or BMP image");
}

}  // namespace

void check_pixel_count(Size size) {
  if (size.width <= 0 || size.height <= 0) {
    throw InputError("its size of ", size.width, 'x', size.height, " pixels is impossible");
  }
  if (size.width > bounds::pixels / size.height) {
    throw InputError("its ", size.width, 'x', size.height, " pixels are past the limit of ",
                     with_commas(bounds::pixels));
  }
}

bool is_image(std::string_view bytes) {
  return is_jpeg(bytes) || is_png(bytes) || is_webp(bytes) || is_bmp(bytes);
}

Image decode_image(std::string_view bytes, const std::string& name, const ScaleHint& hint) {
  const bool jpeg = is_jpeg(bytes);
  const StoredImage stored =
      naming(name, [&] { return jpeg ? decode_jpeg(bytes, hint) : decode_at_full_size(bytes); });
  Image image = upright(stored.image, stored.orientation);
  if (hint && !jpeg) hint(image.size());
  return image;
}

}  // namespace graft::core
