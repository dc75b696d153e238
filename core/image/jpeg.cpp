// JPEG, by libjpeg-turbo.
#include <array>
#include <csetjmp>
#include <cstdio>

// These need <cstdio> before them, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/bounds.h"
#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

/// Whether the pixels are all there and right in spite of the warning.
bool is_harmless(int warning) {
  return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_JFIF_MAJOR || warning == JWRN_ADOBE_XFORM ||
         warning == JWRN_NOT_SEQUENTIAL || warning == JWRN_BOGUS_PROGRESSION;
}

/// libjpeg's state, with its errors turned into exceptions.
class Decompressor {
 public:
  Decompressor() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = warn;
    progress_.progress_monitor = count_scans;
    call([&] { jpeg_create_decompress(&info); });
    info.progress = &progress_;
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&info); }

  /// Runs calls to libjpeg. An error jumps out of them, so they must hold nothing with a destructor.
  template <class Calls>
  void call(const Calls& calls) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): libjpeg's way to fail.
    if (setjmp(exit_) != 0) throw_failure();
    calls();
  }

  jpeg_decompress_struct info{};
  /// Whether a cut in the data draws a warning of its own, so that the end marker need not be there.
  bool end_is_optional = false;

 private:
  static Decompressor& owner(j_common_ptr common) { return *static_cast<Decompressor*>(common->client_data); }

  [[noreturn]] static void fail(j_common_ptr common) {
    std::longjmp(owner(common).exit_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp): libjpeg's way to fail.
  }

  static void warn(j_common_ptr common, int level) {
    if (level >= 0 || is_harmless(common->err->msg_code)) return;
    if (common->err->msg_code == JWRN_JPEG_EOF) {
      owner(common).ran_out_ = true;
      if (owner(common).end_is_optional) return;
    }
    fail(common);
  }

  static void count_scans(j_common_ptr common) {
    if (owner(common).info.input_scan_number > bounds::jpeg_scans) fail(common);
  }

  [[noreturn]] void throw_failure() {
    if (ran_out_) throw Truncated();
    if (info.input_scan_number > bounds::jpeg_scans) {
      throw InputError("its scans are past the limit of ", bounds::jpeg_scans);
    }
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message.data());
    throw InputError("it cannot be decoded as JPEG: ", message.data());
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf exit_{};
  bool ran_out_ = false;
};

Orientation orientation_of(const jpeg_decompress_struct& info) {
  for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (content.starts_with("Exif")) return exif_orientation(content);
  }
  return {};
}

/// libjpeg scales by any number of eighths, but only these have SIMD code and so save time.
unsigned reduction_for(double least_factor) {
  unsigned reduction = 1;
  while (reduction < 8 && least_factor * reduction * 2 <= 1) reduction *= 2;
  return reduction;
}

}  // namespace

StoredImage decode_jpeg(std::string_view bytes, const ScaleHint& hint) {
  Decompressor jpeg;
  jpeg_decompress_struct& info = jpeg.info;
  jpeg.call([&] {
    jpeg_mem_src(&info, unsigned_data(bytes), bytes.size());
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&info, TRUE);
    jpeg.end_is_optional = jpeg_has_multiple_scans(&info) == FALSE && info.arith_code == FALSE;
  });
  const Size size{info.image_width, info.image_height};
  check_pixel_count(size);
  if (info.out_color_space == JCS_UNKNOWN) refuse_channels(info.num_components);
  const Orientation orientation = orientation_of(info);
  info.scale_num = 1;
  info.scale_denom = hint ? reduction_for(hint(upright(size, orientation))) : 1;
  jpeg.call([&] { jpeg_start_decompress(&info); });

  const Image image({info.output_width, info.output_height}, info.output_components);
  std::vector<uint8_t*> rows(info.output_height);
  for (int64_t y = 0; y < image.height(); ++y) rows[y] = image.row(y);
  jpeg.call([&] {
    while (info.output_scanline < info.output_height) {
      jpeg_read_scanlines(&info, &rows[info.output_scanline], info.output_height - info.output_scanline);
    }
  });
  // Adobe's files store the light that each ink lets through, and others the ink.
  return {info.out_color_space == JCS_CMYK ? rgb_from_cmyk(image, info.saw_Adobe_marker == TRUE) : image,
          orientation};
}

}  // namespace graft::core
