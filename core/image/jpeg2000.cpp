// JPEG 2000, as a JP2 file or a bare codestream, by OpenJPEG.
#include <openjpeg.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/memory_file.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

using Codec = std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)>;
using Stream = std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)>;
using Picture = std::unique_ptr<opj_image_t, decltype(&opj_image_destroy)>;

constexpr uint32_t most_components = 5;  // CMYK and alpha.

bool is_codestream(std::string_view bytes) { return bytes.starts_with('\xFF'); }

/// OpenJPEG leaves the missing tiles black if a file is cut between two.
void check_end(std::string_view bytes) {
  std::string_view codestream = is_codestream(bytes) ? bytes : "";
  for (ByteReader in(bytes, std::endian::big); codestream.empty();) {
    const size_t start = in.position();
    uint64_t length = in.u32();
    const std::string_view type = in.take(4);
    if (length == 1) length = in.u64();
    const std::string_view content = in.take(length == 0 ? in.left() : length - (in.position() - start));
    if (type == "jp2c") codestream = content;
  }
  // Zeros may pad it.
  if (!codestream.substr(0, codestream.find_last_not_of('\0') + 1).ends_with("\xFF\xD9")) throw Truncated();
}

Stream open_stream(MemoryFile& memory) {
  Stream stream(opj_stream_create(1 << 16, OPJ_TRUE), opj_stream_destroy);
  if (!stream) throw std::bad_alloc();
  opj_stream_set_user_data(stream.get(), &memory, nullptr);
  opj_stream_set_user_data_length(stream.get(), memory.bytes.size());
  opj_stream_set_read_function(stream.get(), [](void* out, OPJ_SIZE_T count, void* file) {
    const int64_t got = MemoryFile::at(file).read(out, static_cast<int64_t>(count));
    return static_cast<OPJ_SIZE_T>(got > 0 ? got : -1);
  });
  opj_stream_set_skip_function(stream.get(), [](OPJ_OFF_T count, void* file) -> OPJ_OFF_T {
    return MemoryFile::at(file).seek(count, SEEK_CUR) < 0 ? -1 : count;
  });
  opj_stream_set_seek_function(stream.get(), [](OPJ_OFF_T position, void* file) {
    return MemoryFile::at(file).seek(position, SEEK_SET) < 0 ? OPJ_FALSE : OPJ_TRUE;
  });
  return stream;
}

Size size_of(const opj_image_t& picture) {
  return {int64_t{picture.x1} - picture.x0, int64_t{picture.y1} - picture.y0};
}

/// Grey, RGB or CMYK, each of which alpha may follow.
int64_t colours_of(const opj_image_t& picture) {
  const bool cmyk = picture.color_space == OPJ_CLRSPC_CMYK;
  const uint32_t screen_colours = picture.numcomps < 3 ? 1 : 3;
  const uint32_t colours = cmyk ? 4 : screen_colours;
  if (picture.numcomps < colours || picture.numcomps > colours + 1) {
    refuse_channels(picture.numcomps);
  }
  return colours;
}

Picture decode_components(std::string_view bytes) {
  std::string reason;
  MemoryFile memory{bytes};
  const Stream stream = open_stream(memory);
  const Codec codec(opj_create_decompress(is_codestream(bytes) ? OPJ_CODEC_J2K : OPJ_CODEC_JP2),
                    opj_destroy_codec);
  if (!codec) throw std::bad_alloc();
  const auto keep_first = [](const char* message, void* kept) {
    std::string& text = *static_cast<std::string*>(kept);
    if (text.empty()) text = split(message, '\n').at(0);
  };
  opj_set_error_handler(codec.get(), keep_first, &reason);
  const auto check = [&](OPJ_BOOL succeeded) {
    if (succeeded == OPJ_FALSE) throw InputError("it cannot be decoded as JPEG 2000: ", reason);
  };

  opj_dparameters_t parameters{};
  opj_set_default_decoder_parameters(&parameters);
  check(opj_setup_decoder(codec.get(), &parameters));
  opj_image_t* header = nullptr;
  const OPJ_BOOL has_header = opj_read_header(stream.get(), codec.get(), &header);
  Picture picture(header, opj_image_destroy);
  check(has_header);
  check_pixel_count(size_of(*picture));
  if (picture->numcomps > most_components) refuse_channels(picture->numcomps);
  check(opj_decode(codec.get(), stream.get(), picture.get()));
  check(opj_end_decompress(codec.get(), stream.get()));
  return picture;
}

/// The samples of a subsampled component are repeated.
void copy_component(const opj_image_comp_t& component, const Image& image, int64_t channel) {
  if (component.data == nullptr || component.w == 0 || component.h == 0 || component.prec < 1 ||
      component.prec > 31) {
    throw InputError("it cannot be decoded as JPEG 2000: its data are damaged");
  }
  const int64_t largest = (int64_t{1} << component.prec) - 1;
  const int64_t shift = component.sgnd != 0 ? (largest + 1) / 2 : 0;
  const auto [width, height] = image.size();
  const int64_t channels = image.channels();
  for (int64_t y = 0; y < height; ++y) {
    const int32_t* in = component.data + (std::min<int64_t>(y / component.dy, component.h - 1) * component.w);
    uint8_t* out = image.row(y) + channel;
    for (int64_t x = 0; x < width; ++x) {
      const int64_t sample = in[std::min<int64_t>(x / component.dx, component.w - 1)] + shift;
      out[x * channels] = to_8_bits(std::clamp<int64_t>(sample, 0, largest), largest);
    }
  }
}

/// A bare codestream names no colour space, but only chroma is ever subsampled.
bool is_ycc(const opj_image_t& picture) {
  return picture.color_space == OPJ_CLRSPC_SYCC || picture.comps[1].dx != picture.comps[0].dx;
}

}  // namespace

StoredImage decode_jpeg2000(std::string_view bytes) {
  check_end(bytes);
  const Picture picture = decode_components(bytes);
  if (picture->color_space == OPJ_CLRSPC_EYCC) throw InputError("its colour space e-sYCC is not supported");
  const Image image(size_of(*picture), colours_of(*picture));
  for (int64_t c = 0; c < image.channels(); ++c) copy_component(picture->comps[c], image, c);
  if (image.channels() == 3 && is_ycc(*picture)) convert_ycc_to_rgb(image);
  return {image.channels() == 4 ? rgb_from_cmyk(image, false) : image, {}};
}

}  // namespace graft::core
