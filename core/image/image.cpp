#include "image/image.h"

#include <algorithm>
#include <array>

#include "base/bounds.h"
#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view bytes, size_t offset, std::string_view text) {
  return bytes.size() >= offset && bytes.substr(offset).starts_with(text);
}

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }

bool is_tiff(std::string_view bytes) {
  return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, bytes.substr(0, 4)) > 0;
}

/// "P", one of `kinds`, and white space. A safetensors file may begin so too, but goes on with zeros.
bool is_netpbm(std::string_view bytes, std::string_view kinds) {
  return bytes.size() > 3 && bytes[0] == 'P' && kinds.find(bytes[1]) != std::string_view::npos &&
         " \t\r\n#"sv.find(bytes[2]) != std::string_view::npos && bytes[3] != '\0';
}

/// Whether it is an ISO base media file that lists this brand.
bool has_brand(std::string_view bytes, std::string_view brand) {
  if (!has_at(bytes, 4, "ftyp")) return false;
  const std::string_view box = bytes.substr(0, std::min(ByteReader(bytes, std::endian::big).u32(), 256U));
  for (size_t offset = 8; offset < box.size(); offset += 4) {
    if (has_at(box, offset, brand)) return true;
  }
  return false;
}

bool is_avif(std::string_view bytes) { return has_brand(bytes, "avif") || has_brand(bytes, "avis"); }

/// The name of a format that graft knows and cannot read, or "".
std::string_view unreadable_picture_format(std::string_view bytes) {
  struct Signature {
    size_t offset;
    std::string_view text;
    std::string_view format;
  };
  static constexpr std::array signatures = std::to_array<Signature>({
      {0, "\0\0\0\x0CJXL "sv, "JPEG XL"},
      {0, "II\xBC\x01", "JPEG XR"},
      {0, "8BPS", "Photoshop"},
      {0, "v/1\x01", "OpenEXR"},
      {0, "#?RADIANCE", "Radiance HDR"},
      {0, "qoif", "QOI"},
      {0, "DDS |", "DDS"},
      {0, "SIMPLE  =", "FITS"},
      {0, "FUJIFILMCCD-RAW", "camera raw"},
      {0, "IIRO", "camera raw"},
      {0, "IIU\0\x18"sv, "camera raw"},
      {0, "II*\0\x10\0\0\0CR"sv, "camera raw"},
      {4, "ftypcrx ", "camera raw"},
      {6, "HEAPCCDR", "camera raw"},
      {128, "DICM\x02\0"sv, "DICOM"},
  });
  for (const auto& [offset, text, format] : signatures) {
    if (has_at(bytes, offset, text)) return format;
  }
  if (is_avif(bytes)) return "";
  if (has_brand(bytes, "heic") || has_brand(bytes, "mif1") || has_brand(bytes, "msf1")) return "HEIC";
  if (bytes.starts_with("\xFF\x0A") && !has_at(bytes, 4, "\0\0\0\0"sv)) return "JPEG XL";
  if (is_netpbm(bytes, "14")) return "PBM";
  if (is_netpbm(bytes, "7")) return "PAM";
  if (is_netpbm(bytes, "Ff")) return "PFM";
  return "";
}

using Decoder = StoredImage (*)(std::string_view);

/// Null for JPEG, whose decoder also takes a hint, and for what cannot be read.
Decoder decoder_for(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) return decode_png;
  if (bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP")) return decode_webp;
  if (is_bmp(bytes)) return decode_bmp;
  if (is_avif(bytes)) return decode_avif;
  if (is_tiff(bytes)) return decode_tiff;
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return decode_gif;
  if (is_netpbm(bytes, "2356")) return decode_pnm;
  if (bytes.starts_with("\0\0\0\x0CjP  "sv) || bytes.starts_with("\xFF\x4F\xFF\x51")) return decode_jpeg2000;
  return nullptr;
}

StoredImage decode_at_full_size(std::string_view bytes) {
  if (bytes.empty()) throw InputError("it is empty");
  if (const std::string_view format = unreadable_picture_format(bytes); !format.empty()) {
    throw InputError("it is in the ", format, " format, which graft cannot read; convert it to PNG or JPEG");
  }
  if (const Decoder decode = decoder_for(bytes)) return decode(bytes);
  throw InputError("it is not a JPEG, PNG, WebP, AVIF, BMP, TIFF, GIF, PPM, PGM or JPEG 2000 image");
}

}  // namespace

void refuse_channels(int64_t count) {
  throw InputError("its ", count, " channels are not grey, colour or CMYK");
}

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
  return is_jpeg(bytes) || decoder_for(bytes) != nullptr || !unreadable_picture_format(bytes).empty();
}

Image decode_image(std::string_view bytes, const std::string& name, const ScaleHint& hint) {
  const bool jpeg = is_jpeg(bytes);
  const StoredImage stored =
      naming(name, [&] { return jpeg ? decode_jpeg(bytes, hint) : decode_at_full_size(bytes); });
  Image image = upright(stored.image, stored.orientation);
  if (hint && !jpeg) hint(image.size());
  return image;
}

Array decode_mask(std::string_view bytes, const std::string& name) {
  const Decoder usual = decoder_for(bytes);
  Image image;
  if (usual == decode_png || usual == decode_tiff) {
    const StoredImage stored =
        naming(name, [&] { return usual == decode_png ? decode_png_mask(bytes) : decode_tiff_mask(bytes); });
    image = upright(stored.image, stored.orientation);
  } else {
    image = decode_image(bytes, name);
  }
  const auto step = static_cast<size_t>(image.channels());
  const std::span<const uint8_t> pixels = image.pixels.as<uint8_t>();
  Array values(DType::i64, {step == 3 ? 3 : 1, image.height(), image.width()});
  auto out = values.as<int64_t>().begin();
  for (size_t channel = 0; std::cmp_less(channel, values.shape()[0]); ++channel) {
    for (size_t i = channel; i < pixels.size(); i += step)
      *out++ = step == 2 ? (pixels[i] << 8) | pixels[i + 1] : pixels[i];
  }
  return values;
}

bool has_unread_image_extension(std::string_view name) {
  static const std::vector<std::string> endings = split(
      "heic heif hif jxl jxr psd tga pcx dds sgi qoi exr pbm pfm pam dcm fits "
      "dng cr2 cr3 crw nef nrw arw sr2 orf rw2 raf pef srw x3f 3fr",
      ' ');
  return std::ranges::count(endings, ending_of(name)) > 0;
}

bool has_image_extension(std::string_view name) {
  static const std::vector<std::string> endings = split(
      "jpg jpeg jpe jfif jif pjpeg pjp mpo png apng webp bmp dib gif tif tiff btf tf8 pgm ppm pnm "
      "avif avifs jp2 j2k j2c jpc jpf jpx",
      ' ');
  return std::ranges::count(endings, ending_of(name)) > 0 || has_unread_image_extension(name);
}

}  // namespace graft::core
