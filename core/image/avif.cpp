// AVIF, by libavif. Of an animation, the first frame is read.
#include <avif/avif.h>

#include <algorithm>
#include <array>

#include "base/bounds.h"
#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

using AvifDecoder = std::unique_ptr<avifDecoder, decltype(&avifDecoderDestroy)>;

/// The picture is turned anticlockwise, and then mirrored.
Orientation orientation_of(const avifImage& picture) {
  constexpr std::array<uint32_t, 4> by_quarter_turns{1, 8, 3, 6};
  const bool turned = (picture.transformFlags & AVIF_TRANSFORM_IROT) != 0;
  Orientation orientation = orientation_from_tag(by_quarter_turns[turned ? picture.irot.angle % 4 : 0]);
  if ((picture.transformFlags & AVIF_TRANSFORM_IMIR) != 0) {
    const bool left_and_right = picture.imir.axis == 1;
    bool& reversed = left_and_right != orientation.swap_axes ? orientation.reverse_x : orientation.reverse_y;
    reversed = !reversed;
  }
  return orientation;
}

}  // namespace

StoredImage decode_avif(std::string_view bytes) {
  const AvifDecoder decoder(avifDecoderCreate(), avifDecoderDestroy);
  if (!decoder) throw std::bad_alloc();
  const auto check = [&](avifResult result) {
    if (result == AVIF_RESULT_TRUNCATED_DATA) throw Truncated();
    if (result == AVIF_RESULT_OK) return;
    const std::string_view detail = decoder->diag.error;
    throw InputError("it cannot be decoded as AVIF: ", detail.empty() ? avifResultToString(result) : detail);
  };
  decoder->imageSizeLimit = bounds::pixels;
  decoder->strictFlags = AVIF_STRICT_DISABLED;  // Older encoders leave out properties that are not needed.
  decoder->ignoreExif = AVIF_TRUE;
  decoder->ignoreXMP = AVIF_TRUE;
  check(avifDecoderSetIOMemory(decoder.get(), unsigned_data(bytes), bytes.size()));
  check(avifDecoderParse(decoder.get()));
  check(avifDecoderNextImage(decoder.get()));

  const avifImage& picture = *decoder->image;
  const Size size{picture.width, picture.height};
  check_pixel_count(size);
  const Image image(size, picture.yuvFormat == AVIF_PIXEL_FORMAT_YUV400 ? 1 : 3);
  // Without room for alpha, libavif would blend it in.
  const Image with_alpha(size, 4);
  avifRGBImage rgb{};
  avifRGBImageSetDefaults(&rgb, &picture);
  rgb.depth = 8;
  rgb.format = AVIF_RGB_FORMAT_RGBA;
  rgb.pixels = with_alpha.row(0);
  rgb.rowBytes = picture.width * 4;
  check(avifImageYUVToRGB(&picture, &rgb));
  const int64_t channels = image.channels();
  uint8_t* const pixels = image.row(0);
  for (int64_t i = 0; i < size.width * size.height; ++i)
    std::copy_n(rgb.pixels + (4 * i), channels, &pixels[i * channels]);
  return {image, orientation_of(picture)};
}

}  // namespace graft::core
