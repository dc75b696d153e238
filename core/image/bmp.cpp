// BMP, as Windows and OS/2 write it.
#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

constexpr size_t file_header_size = 14;
constexpr uint32_t core_header_size = 12;
constexpr uint32_t info_header_size = 40;
constexpr uint32_t os2_header_size = 64;

enum Compression : uint32_t { plain = 0, rle8 = 1, rle4 = 2, bit_fields = 3, alpha_bit_fields = 6 };

using Colour = std::array<uint8_t, 3>;

struct Header {
  uint32_t length = 0;
  uint32_t pixels_offset = 0;
  Size size;
  bool top_down = false;
  int bits = 0;
  uint32_t compression = plain;
  uint32_t colours = 0;
  std::array<uint32_t, 3> masks{};
  std::array<Colour, 256> palette{};

  bool run_length() const { return compression == rle8 || compression == rle4; }
  bool masked() const { return compression == bit_fields || compression == alpha_bit_fields; }
};

bool is_supported(const Header& header) {
  const int bits = header.bits;
  if (header.run_length()) return bits == (header.compression == rle8 ? 8 : 4);
  // OS/2 means Huffman coding by the number that Windows uses for bit fields.
  if (header.masked()) return header.length != os2_header_size && (bits == 16 || bits == 24 || bits == 32);
  return header.compression == plain &&
         (bits == 24 || (bits <= 32 && std::has_single_bit(static_cast<unsigned>(bits))));
}

void read_palette(ByteReader& in, Header& header) {
  const size_t entry_size = header.length == core_header_size ? 3 : 4;
  size_t count = size_t{1} << header.bits;
  if (header.colours != 0) count = std::min<size_t>(count, header.colours);
  in.seek(file_header_size + header.length);
  // Some writers leave the offset at 0, or point it at the palette.
  if (header.pixels_offset <= in.position()) header.pixels_offset = in.position() + (count * entry_size);
  count = std::min(count, (header.pixels_offset - in.position()) / entry_size);
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* entry = unsigned_data(in.take(entry_size));
    header.palette[i] = {entry[2], entry[1], entry[0]};
  }
}

void read_masks(ByteReader& in, Header& header) {
  header.masks = header.bits == 16 ? std::array<uint32_t, 3>{0x7C00, 0x03E0, 0x001F}
                                   : std::array<uint32_t, 3>{0xFF0000, 0xFF00, 0xFF};
  if (header.masked()) {
    in.seek(file_header_size + info_header_size);
    for (uint32_t& mask : header.masks) mask = in.u32();
  }
  if (header.pixels_offset == 0) {
    header.pixels_offset = std::max(in.position(), file_header_size + header.length);
  }
}

Header read_header(std::string_view bytes) {
  ByteReader in(bytes);
  Header header;
  header.pixels_offset = in.seek(10).u32();
  header.length = in.u32();
  header.size = header.length == core_header_size ? Size{in.u16(), in.u16()} : Size{in.i32(), in.i32()};
  header.top_down = header.size.height < 0;
  header.size.height = std::abs(header.size.height);
  check_pixel_count(header.size);
  in.take(2);
  header.bits = in.u16();
  if (header.length >= info_header_size) {
    header.compression = in.u32();
    header.colours = in.seek(file_header_size + 32).u32();
  }
  if (!is_supported(header)) {
    throw InputError("BMP with ", header.bits, " bits a pixel and compression ", header.compression,
                     " is not supported; convert it to PNG");
  }
  if (header.bits <= 8) {
    read_palette(in, header);
  } else {
    read_masks(in, header);
  }
  return header;
}

uint8_t* stored_row(const Image& image, const Header& header, int64_t y) {
  return image.row(header.top_down ? y : image.height() - 1 - y);
}

/// Entry `x` of numbers of 1 to 8 bits, packed from the top of each byte.
uint8_t packed_index(const uint8_t* packed, int64_t x, int bits) {
  const int64_t bit = x * bits;
  return (packed[bit / 8] >> (8 - bits - (bit % 8))) & ((1 << bits) - 1);
}

/// The bits under the mask, stretched to 0..255.
uint8_t field(uint32_t pixel, uint32_t mask) {
  if (mask == 0) return 0;
  const int shift = std::countr_zero(mask);
  const uint64_t value = (pixel & mask) >> shift;
  return static_cast<uint8_t>(mask >> shift == 255 ? value : value * 255 / (mask >> shift));
}

void decode_row(const Header& header, std::string_view row, uint8_t* out) {
  ByteReader in(row);
  for (int64_t x = 0; x < header.size.width; ++x) {
    if (header.bits <= 8) {
      out = std::ranges::copy(header.palette[packed_index(unsigned_data(row), x, header.bits)], out).out;
    } else {
      const auto pixel = static_cast<uint32_t>(in.number(header.bits / 8));
      for (const uint32_t mask : header.masks) *out++ = field(pixel, mask);
    }
  }
}

Image decode_rows(const Header& header, std::string_view data) {
  const auto used = static_cast<size_t>(((header.size.width * header.bits) + 7) / 8);
  const size_t stride = (used + 3) / 4 * 4;
  if (data.size() < (stride * (header.size.height - 1)) + used) throw Truncated();
  Image image(header.size, 3);
  for (int64_t y = 0; y < header.size.height; ++y) {
    decode_row(header, data.substr(y * stride, used), stored_row(image, header, y));
  }
  return image;
}

/// Calls `put(x, y, index)` for each pixel that the run-length codes set.
template <class Put>
void follow_runs(const Header& header, std::string_view data, const Put& put) {
  enum Escape : uint8_t { end_of_row, end_of_picture, jump };
  ByteReader in(data);
  const auto [width, height] = header.size;
  int64_t x = 0;
  int64_t y = 0;
  while (y < height && (y < height - 1 || x < width)) {
    const uint8_t count = in.u8();
    const uint8_t code = in.u8();
    if (count > 0) {
      for (uint8_t i = 0; i < count && x < width; ++i) {
        put(x++, y, packed_index(&code, i % (8 / header.bits), header.bits));
      }
    } else if (code == end_of_row) {
      x = 0;
      ++y;
    } else if (code == end_of_picture) {
      return;
    } else if (code == jump) {
      x += in.u8();
      y += in.u8();
    } else {
      const size_t words = ((code * header.bits) + 15) / 16;
      const uint8_t* literal = unsigned_data(in.take(2 * words));
      for (uint8_t i = 0; i < code && x < width; ++i) put(x++, y, packed_index(literal, i, header.bits));
    }
  }
}

Image decode_runs(const Header& header, std::string_view data) {
  follow_runs(header, data, [](int64_t, int64_t, uint8_t) {});  // Finds a cut before memory is taken.
  Image image(header.size, 3);
  // Pixels that the codes skip have the first colour.
  const std::span pixels = image.pixels.as<uint8_t>();
  for (size_t i = 0; i < pixels.size(); i += 3) std::ranges::copy(header.palette[0], &pixels[i]);
  follow_runs(header, data, [&](int64_t x, int64_t y, uint8_t index) {
    std::ranges::copy(header.palette[index], stored_row(image, header, y) + (3 * x));
  });
  return image;
}

}  // namespace

bool is_bmp(std::string_view bytes) {
  // Two letters alone would claim text files too.
  constexpr std::array<uint32_t, 8> header_sizes{12, 16, 40, 52, 56, 64, 108, 124};
  return bytes.starts_with("BM") && bytes.size() >= file_header_size + 4 &&
         std::ranges::count(header_sizes, ByteReader(bytes).seek(file_header_size).u32()) > 0;
}

StoredImage decode_bmp(std::string_view bytes) {
  const Header header = read_header(bytes);
  const std::string_view data = ByteReader(bytes).seek(header.pixels_offset).rest();
  return {header.run_length() ? decode_runs(header, data) : decode_rows(header, data), {}};
}

}  // namespace graft::core
