// WebP, by libwebp. Of an animation, the first frame is read.
#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>

#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

using Demuxer = std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)>;

[[noreturn]] void fail() { throw InputError("it cannot be decoded as WebP: its data are damaged"); }

Orientation orientation_of(const Demuxer& demuxer) {
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(demuxer.get(), "EXIF", 1, &found) == 0) return {};
  const std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return exif_orientation(exif);
}

}  // namespace

StoredImage decode_webp(std::string_view bytes) {
  if (ByteReader(bytes).seek(4).u32() > bytes.size() - 8) throw Truncated();
  const WebPData data{unsigned_data(bytes), bytes.size()};
  const Demuxer demuxer(WebPDemux(&data), WebPDemuxDelete);
  if (!demuxer) fail();
  const Size size{WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH),
                  WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT)};
  check_pixel_count(size);

  WebPIterator first{};
  if (WebPDemuxGetFrame(demuxer.get(), 1, &first) == 0) fail();
  const WebPIterator frame = first;
  WebPDemuxReleaseIterator(&first);

  // The demuxer has checked that the frame lies on the canvas, but it need not cover it.
  const Image image(size, 3);
  const std::span pixels = image.pixels.as<uint8_t>();
  if (Size{frame.width, frame.height} != size) std::ranges::fill(pixels, 0);
  const std::span target = pixels.subspan(((frame.y_offset * size.width) + frame.x_offset) * 3);
  const auto stride = static_cast<int>(size.width * 3);
  if (WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size, target.data(), target.size(), stride) ==
      nullptr)
    fail();
  return {image, orientation_of(demuxer)};
}

}  // namespace graft::core
