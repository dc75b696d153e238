// The image decoders behind decode_image(). Their errors do not name the file.
#pragma once

#include "image/image.h"
#include "image/orientation.h"

namespace graft::core {

struct StoredImage {
  Image image;
  Orientation orientation;
};

StoredImage decode_jpeg(std::string_view bytes, const ScaleHint& hint);
StoredImage decode_png(std::string_view bytes);
StoredImage decode_webp(std::string_view bytes);
StoredImage decode_avif(std::string_view bytes);
StoredImage decode_bmp(std::string_view bytes);
StoredImage decode_gif(std::string_view bytes);
StoredImage decode_jpeg2000(std::string_view bytes);
StoredImage decode_pnm(std::string_view bytes);
StoredImage decode_tiff(std::string_view bytes);

bool is_bmp(std::string_view bytes);

[[noreturn]] void refuse_channels(int64_t count);

/// Refuses a picture without pixels, or with more than the limit.
void check_pixel_count(Size size);

}  // namespace graft::core
