// PNG, by libpng.
#include <png.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

/// libpng's state, with its errors turned into exceptions.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, const char*) {})),
        info(png_create_info_struct(png)),
        rest_(bytes) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, this, supply);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// Runs calls to libpng. An error jumps out of them, so they must hold nothing with a destructor.
  template <class Calls>
  void call(const Calls& calls) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): libpng's way to fail.
    if (setjmp(png_jmpbuf(png)) != 0) throw_failure();
    calls();
  }

  png_structp png;
  png_infop info;

 private:
  [[noreturn]] static void fail(png_structp state, const char* message) {
    auto& kept = static_cast<PngReader*>(png_get_error_ptr(state))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(state, 1);
  }

  static void supply(png_structp state, png_bytep out, size_t count) {
    PngReader& self = *static_cast<PngReader*>(png_get_io_ptr(state));
    self.ran_out_ = count > self.rest_.size();
    if (self.ran_out_) png_error(state, "");
    std::memcpy(out, self.rest_.data(), count);
    self.rest_.remove_prefix(count);
  }

  [[noreturn]] void throw_failure() const {
    if (ran_out_) throw Truncated();
    throw InputError("it cannot be decoded as PNG: ", message_.data());
  }

  std::string_view rest_;
  std::array<char, 256> message_{};
  bool ran_out_ = false;
};

/// The eXIf chunk may follow the pixels, where libpng would insist on a flawless end of the file.
Orientation orientation_of(std::string_view bytes) {
  ByteReader in(bytes.substr(8), std::endian::big);
  while (in.left() >= 12) {
    const uint64_t length = in.u32();
    const std::string_view type = in.take(4);
    if (type == "IEND" || length + 4 > in.left()) break;
    if (type == "eXIf") return exif_orientation(in.take(length));
    in.take(length + 4);
  }
  return {};
}

/// Optimisers renumber a palette of greys, so there the levels count, and not the indices.
bool has_coloured_palette(png_structp png, png_infop info) {
  png_colorp colours = nullptr;
  int count = 0;
  png_get_PLTE(png, info, &colours, &count);
  return std::ranges::any_of(std::span(colours, static_cast<size_t>(count)), [](png_color colour) {
    return colour.red != colour.green || colour.red != colour.blue;
  });
}

StoredImage read_png(std::string_view bytes, bool keeps_numbers) {
  PngReader reader(bytes);
  png_structp png = reader.png;
  png_infop info = reader.info;
  reader.call([&] {
    // Skips profiles and texts, which are of no use here and may inflate to any size.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, info);
  });
  const Size size{png_get_image_width(png, info), png_get_image_height(png, info)};
  check_pixel_count(size);
  const int type = png_get_color_type(png, info);
  const bool as_stored =
      keeps_numbers &&
      (type == PNG_COLOR_TYPE_PALETTE ? has_coloured_palette(png, info) : (type & PNG_COLOR_MASK_COLOR) == 0);
  reader.call([&] {
    if (as_stored) {
      png_set_packing(png);
    } else {
      png_set_expand(png);
      png_set_scale_16(png);
    }
    png_set_strip_alpha(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });

  const Image image(size, png_get_channels(png, info) * png_get_bit_depth(png, info) / 8);
  std::vector<uint8_t*> rows(size.height);
  for (int64_t y = 0; y < size.height; ++y) rows[y] = image.row(y);
  reader.call([&] { png_read_image(png, rows.data()); });
  return {image, orientation_of(bytes)};
}

}  // namespace

StoredImage decode_png(std::string_view bytes) { return read_png(bytes, /*keeps_numbers=*/false); }

StoredImage decode_png_mask(std::string_view bytes) { return read_png(bytes, /*keeps_numbers=*/true); }

std::string encode_png(const Image& image) {
  if (image.channels() != 1 && image.channels() != 3) {
    throw Error("cannot write a PNG file of ", image.channels(), " channels");
  }
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<uint32_t>(image.width()),
                   .height = static_cast<uint32_t>(image.height()),
                   .format = image.channels() == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
  size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&header, bytes.data(), &size, 0, image.row(0), 0, nullptr) == 0) {
    throw Error("cannot write a PNG file of ", image.width(), 'x', image.height(),
                " pixels: ", header.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace graft::core
