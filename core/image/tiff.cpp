// TIFF, by libtiff. Its RGBA interface blends alpha in and refuses floats, so grey, palette, RGB and
// CMYK pictures are put together from their samples, and only YCbCr goes through it.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/bounds.h"
#include "base/bytes.h"
#include "image/codecs.h"
#include "image/tiff_file.h"

namespace graft::core {
namespace {

/// The samples of a page, in strips or tiles, with the channels side by side or in planes.
class Samples {
 public:
  /// A part of a row of one channel: the samples `first`, `first + step`, ... of `row`.
  struct Run {
    const uint8_t* row;
    int64_t first;
    int64_t step;
    int64_t count;
  };

  explicit Samples(const TiffFile& tiff)
      : tiff_(tiff),
        size_(tiff.size()),
        tiled_(TIFFIsTiled(tiff.get()) != 0),
        planar_(tiff.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
        step_(planar_ ? 1 : tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
        block_(tiled_
                   ? Size{tiff.field<uint32_t>(TIFFTAG_TILEWIDTH), tiff.field<uint32_t>(TIFFTAG_TILELENGTH)}
                   : Size{size_.width,
                          std::min<int64_t>(tiff.field<uint32_t>(TIFFTAG_ROWSPERSTRIP), size_.height)}),
        block_bytes_(tiled_ ? TIFFTileSize(tiff.get()) : TIFFStripSize(tiff.get())),
        row_bytes_(((block_.width * step_ * tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE)) + 7) / 8) {
    check_pixel_count(block_);
    // Tiles are decoded whole, however little of them the picture covers.
    check_pixel_count({std::max(size_.width, block_.width), std::max(size_.height, block_.height)});
    tiff.check(block_bytes_ > 0);
    if (block_bytes_ > bounds::tiff_block) {
      throw InputError("its strips or tiles are past the limit of ", bounds::tiff_block >> 30, " GiB each");
    }
  }

  /// Calls `visit(run, offset)` for all of the first `channels`. The offset is that of the run's first
  /// sample in an image of so many channels.
  template <class Visit>
  void for_each_run(int64_t channels, const Visit& visit) const {
    const Array buffer(DType::u8, {block_bytes_});
    for (int64_t top = 0; top < size_.height; top += block_.height) {
      const int64_t rows = std::min(block_.height, size_.height - top);
      for (int64_t left = 0; left < size_.width; left += block_.width) {
        const int64_t columns = std::min(block_.width, size_.width - left);
        for (int64_t channel = 0; channel < channels; ++channel) {
          if (planar_ || channel == 0)
            tiff_.check(decode_block(left, top, channel, buffer) >= rows * row_bytes_);
          for (int64_t y = 0; y < rows; ++y) {
            visit(Run{buffer.as<uint8_t>().data() + (y * row_bytes_), planar_ ? 0 : channel, step_, columns},
                  ((((top + y) * size_.width) + left) * channels) + channel);
          }
        }
      }
    }
  }

 private:
  /// Returns the bytes that it has filled.
  int64_t decode_block(int64_t left, int64_t top, int64_t plane, const Array& buffer) const {
    TIFF* tiff = tiff_.get();
    if (tiled_) {
      return TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), buffer.data(),
                                 block_bytes_);
    }
    return TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), buffer.data(), block_bytes_);
  }

  const TiffFile& tiff_;
  Size size_;
  bool tiled_;
  bool planar_;
  int64_t step_;
  Size block_;
  int64_t block_bytes_;
  int64_t row_bytes_;
};

template <class T>
T sample_at(const uint8_t* row, int64_t index) {
  T sample;
  std::memcpy(&sample, row + (index * sizeof(T)), sizeof(T));
  return sample;
}

/// Depths other than 8 and 16 are packed, with the highest bit first.
unsigned unsigned_at(const uint8_t* row, int64_t index, int bits) {
  if (bits == 8) return row[index];
  if (bits == 16) return sample_at<uint16_t>(row, index);
  unsigned sample = 0;
  for (int64_t bit = index * bits; bit < (index + 1) * bits; ++bit) {
    sample = (sample << 1) | ((row[bit / 8] >> (7 - (bit % 8))) & 1);
  }
  return sample;
}

/// `convert(row, index)` gives a sample's 8 bits.
template <class Convert>
Image assemble(const TiffFile& tiff, int64_t channels, const Convert& convert) {
  const Samples samples(tiff);
  Image image(tiff.size(), channels);
  uint8_t* pixels = image.row(0);
  samples.for_each_run(channels, [&](Samples::Run run, int64_t offset) {
    for (int64_t i = 0; i < run.count; ++i)
      pixels[offset + (i * channels)] = convert(run.row, run.first + (i * run.step));
  });
  return image;
}

/// Floats, and signed or 32-bit integers, do not say which value is white. Two ranges leave no doubt.
template <class T>
Image read_by_range(const TiffFile& tiff, int64_t channels) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  bool whole = true;
  Samples(tiff).for_each_run(channels, [&](Samples::Run run, int64_t /*offset*/) {
    for (int64_t i = 0; i < run.count; ++i) {
      const auto value = static_cast<double>(sample_at<T>(run.row, run.first + (i * run.step)));
      if (!std::isfinite(value)) throw InputError("it has samples that are NaN or infinite");
      least = std::min(least, value);
      most = std::max(most, value);
      whole = whole && value == std::floor(value);
    }
  });
  const bool unit = std::is_floating_point_v<T> && least * 255 > -0.5 && most * 255 < 255.5;
  if (!unit && (!whole || least < 0 || most > 255)) {
    throw InputError(
        "its samples run from ", least, " to ", most,
        ", so their scale is unknown; save it with 8 or 16 unsigned bits, or as floats from 0 to 1");
  }
  return assemble(tiff, channels, [scale = unit ? 255.0 : 1.0](const uint8_t* row, int64_t index) {
    return static_cast<uint8_t>(std::lround(static_cast<double>(sample_at<T>(row, index)) * scale));
  });
}

Image read_channels(const TiffFile& tiff, int64_t channels) {
  const int bits = tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int format = tiff.field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if (format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID) {
    if (bits == 8) return assemble(tiff, channels, sample_at<uint8_t>);
    if (bits >= 1 && bits <= 16) {
      return assemble(tiff, channels, [bits](const uint8_t* row, int64_t index) {
        return to_8_bits(unsigned_at(row, index, bits), (1U << bits) - 1);
      });
    }
    if (bits == 32) return read_by_range<uint32_t>(tiff, channels);
  }
  if (format == SAMPLEFORMAT_INT && bits == 16) return read_by_range<int16_t>(tiff, channels);
  if (format == SAMPLEFORMAT_INT && bits == 32) return read_by_range<int32_t>(tiff, channels);
  if (format == SAMPLEFORMAT_INT && bits == 64) return read_by_range<int64_t>(tiff, channels);
  if (format == SAMPLEFORMAT_IEEEFP && bits == 32) return read_by_range<float>(tiff, channels);
  if (format == SAMPLEFORMAT_IEEEFP && bits == 64) return read_by_range<double>(tiff, channels);
  throw InputError("its ", bits, "-bit samples of TIFF format ", format,
                   " are not supported; save it with 8 or 16 unsigned bits, or as float32");
}

/// Checks that the samples of a pixel are `colours` and what may be dropped: alpha, or after RGB and
/// CMYK also the spare channels that editors add. Returns whether the colours are premultiplied.
bool check_channels(const TiffFile& tiff, int colours) {
  const int channels = tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  const int first_extra = count > 0 && channels > colours ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;
  const int after_grey = first_extra == EXTRASAMPLE_UNSPECIFIED ? 0 : 1;
  if (channels < colours || channels > colours + (colours == 1 ? after_grey : 3)) refuse_channels(channels);
  return first_extra == EXTRASAMPLE_ASSOCALPHA;
}

Image read_colours(const TiffFile& tiff, int colours) {
  if (check_channels(tiff, colours)) return without_premultiplied_alpha(read_channels(tiff, colours + 1));
  return read_channels(tiff, colours);
}

Image read_with_palette(const TiffFile& tiff) {
  check_channels(tiff, 1);
  const int bits = tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  if (bits > 8) throw InputError("its palette of ", bits, " bits is not supported");
  const uint16_t* red = nullptr;
  const uint16_t* green = nullptr;
  const uint16_t* blue = nullptr;
  tiff.check(TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
  const Image indices = assemble(tiff, 1, [bits](const uint8_t* row, int64_t index) {
    return static_cast<uint8_t>(unsigned_at(row, index, bits));
  });
  Image image(indices.size(), 3);
  auto out = image.pixels.as<uint8_t>().begin();
  for (const uint8_t index : indices.pixels.as<uint8_t>()) {
    for (const uint16_t* levels : {red, green, blue}) *out++ = static_cast<uint8_t>(levels[index] >> 8);
  }
  return image;
}

Image read_ycbcr(const TiffFile& tiff) {
  const Samples within_limits(tiff);
  std::array<char, 1024> reason{};
  if (TIFFRGBAImageOK(tiff.get(), reason.data()) == 0)
    throw InputError("it cannot be decoded as TIFF: ", reason.data());
  const auto [width, height] = tiff.size();
  const Array packed(DType::i32, {height, width});
  // Asking for the file's own orientation leaves the rows as they are stored.
  tiff.check(TIFFReadRGBAImageOriented(tiff.get(), width, height, packed.as<uint32_t>().data(),
                                       tiff.field<uint16_t>(TIFFTAG_ORIENTATION), /*stop=*/1) != 0);
  Image image(tiff.size(), 3);
  auto out = image.pixels.as<uint8_t>().begin();
  for (const uint32_t pixel : packed.as<uint32_t>()) {
    for (const uint32_t level : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)})
      *out++ = static_cast<uint8_t>(level);
  }
  return image;
}

Image read_page(const TiffFile& tiff) {
  constexpr uint16_t linear_raw = 34892;
  const uint16_t unnamed =
      tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB;
  switch (tiff.field<uint16_t>(TIFFTAG_PHOTOMETRIC, unnamed)) {
    case PHOTOMETRIC_MINISBLACK:
      return read_colours(tiff, 1);
    case PHOTOMETRIC_MINISWHITE: {
      Image image = read_colours(tiff, 1);
      for (uint8_t& level : image.pixels.as<uint8_t>()) level ^= 0xFF;
      return image;
    }
    case PHOTOMETRIC_RGB:
      return read_colours(tiff, 3);
    case PHOTOMETRIC_PALETTE:
      return read_with_palette(tiff);
    case PHOTOMETRIC_SEPARATED:
      return rgb_from_cmyk(read_colours(tiff, 4), false);
    case PHOTOMETRIC_CFA:
    case linear_raw:
      throw InputError("it is in the camera raw format, which graft cannot read; convert it to PNG or JPEG");
    case PHOTOMETRIC_YCBCR:
      return read_ycbcr(tiff);
    default:
      throw InputError("its colour space is Lab or another that graft cannot read; convert it to RGB");
  }
}

}  // namespace

StoredImage decode_tiff(std::string_view bytes) {
  const TiffFile tiff(bytes);
  if (const auto depth = tiff.field<uint32_t>(TIFFTAG_IMAGEDEPTH); depth > 1) {
    throw InputError("it is a volume of ", depth,
                     " slices, and a sample is one picture; save each as a file");
  }
  return {read_page(tiff), orientation_from_tag(tiff.field<uint16_t>(TIFFTAG_ORIENTATION))};
}

StoredImage decode_tiff_mask(std::string_view bytes) {
  StoredImage stored = decode_tiff(bytes);
  const TiffFile tiff(bytes);
  const int bits = tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int colours = tiff.field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  if (bits > 16 || tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > 2 ||
      (colours != PHOTOMETRIC_MINISBLACK && colours != PHOTOMETRIC_PALETTE))
    return stored;
  stored.image = Image(tiff.size(), 2);
  uint8_t* pixels = stored.image.row(0);
  Samples(tiff).for_each_run(1, [&](Samples::Run run, int64_t offset) {
    for (int64_t i = 0; i < run.count; ++i) {
      const unsigned value = unsigned_at(run.row, run.first + (i * run.step), bits);
      pixels[2 * (offset + i)] = static_cast<uint8_t>(value >> 8);
      pixels[(2 * (offset + i)) + 1] = static_cast<uint8_t>(value);
    }
  });
  return stored;
}

}  // namespace graft::core
