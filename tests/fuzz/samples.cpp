// The parsers of training data that are graft's own, told apart by content: BMP, EXIF, IDX, and the
// code around the libraries for the other pictures, for sound and for tar. Images are also resized.
#include <algorithm>
#include <array>

#include "archive/tar.h"
#include "audio/audio.h"
#include "base/bounds.h"
#include "base/bytes.h"
#include "fuzz.h"
#include "image/codecs.h"
#include "image/resample.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

/// A few bytes can describe a huge picture that is valid, and those would take all the time.
void skip_if_slow(Size size) {
  const int64_t pixels = std::abs(size.width * size.height);
  if (pixels > 1 << 16 && pixels <= bounds::pixels) throw InputError("skipped");
}

bool is_sound(std::string_view bytes) {
  const std::array marks{"RIF",  "RF64", "riff",     "FORM", "caff", ".snd",
                         "dns.", "NIST", "Creative", "OggS", "ID3",  "\xFF"};
  return std::ranges::any_of(marks, [&](const char* mark) { return bytes.starts_with(mark); });
}

void fuzz_image(std::string_view bytes) {
  if (ByteReader in(bytes); is_bmp(bytes) && in.seek(14).u32() > 12) skip_if_slow({in.i32(), in.i32()});
  const Image image = decode_image(bytes, "input", [&](Size size) {
    skip_if_slow(size);
    return 1 / static_cast<double>(1 + (bytes.size() % 8));
  });
  const auto width = static_cast<double>(image.width());
  const auto height = static_cast<double>(image.height());
  resize(image, {width / 3, height / 7, width * 2 / 3, height * 6 / 7}, {5, 9},
         static_cast<Filter>(bytes.size() % 3));
}

}  // namespace

void fuzz(std::string_view bytes) {
  if (is_image(bytes)) {
    fuzz_image(bytes);
  } else if (bytes.starts_with("Exif")) {
    upright(Image({3, 2}, 3), exif_orientation(bytes));
  } else if (is_sound(bytes)) {
    decode_audio(bytes, "input");
  } else if (bytes.size() > 262 && bytes.substr(257, 5) == "ustar") {
    scan_tar(as_file(bytes), [&](const TarMember& member) {
      if (member.offset + member.size > bytes.size()) throw Error("a member lies outside the archive");
    });
  } else {
    read_idx(as_file(bytes));
  }
}

}  // namespace graft::core
