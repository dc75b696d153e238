// The image decoders behind decode_image(), and what they share. Their errors do not name the file.
#pragma once

#include "image/image.h"

namespace graft::core {

/// A sample from 0 to `largest`, rounded to the scale of 0 to 255.
inline uint8_t to_8_bits(uint64_t sample, uint64_t largest) {
  return static_cast<uint8_t>(((sample * 255) + (largest / 2)) / largest);
}

/// From four channels of ink, or if `inverted` of the light that each ink lets through.
Image rgb_from_cmyk(const Image& cmyk, bool inverted);

/// In place, from the full-range YCbCr of JPEG and sYCC.
void convert_ycc_to_rgb(const Image& image);

/// Divides premultiplied colours by the last channel, and drops that.
Image without_premultiplied_alpha(const Image& image);

struct Orientation {
  bool reverse_x = false;  ///< Of the stored pixels, as is the next.
  bool reverse_y = false;
  bool swap_axes = false;
};

/// From the value of the tag in TIFF and EXIF, 1 to 8. Any other counts as upright.
Orientation orientation_from_tag(uint32_t value);

/// Reads a TIFF structure, with or without "Exif\0\0" before it. Damaged metadata is common and
/// does not spoil the pixels, so it counts as upright.
Orientation exif_orientation(std::string_view exif);

Size upright(Size size, Orientation orientation);
Image upright(const Image& image, Orientation orientation);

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

/// These two keep the stored numbers. One of 16 bits takes two channels, the high byte first.
StoredImage decode_png_mask(std::string_view bytes);
StoredImage decode_tiff_mask(std::string_view bytes);

bool is_bmp(std::string_view bytes);

[[noreturn]] void refuse_channels(int64_t count);

/// Refuses a picture without pixels, or with more than the limit.
void check_pixel_count(Size size);

}  // namespace graft::core
