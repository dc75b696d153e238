// The endings by which a file's name says that it holds a picture or a sound.
#include <algorithm>

#include "io/audio.h"
#include "io/image.h"

namespace graft::core {
namespace {

bool has_extension(std::string_view name, const std::vector<std::string>& extensions) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  return std::ranges::count(extensions, lower_case(std::string(name.substr(dot + 1)))) > 0;
}

const std::vector<std::string>& unread_images() {
  static const std::vector<std::string> extensions = split(
      "heic heif hif jxl jxr psd tga pcx dds sgi qoi exr pbm pfm pam dcm fits "
      "dng cr2 cr3 crw nef nrw arw sr2 orf rw2 raf pef srw x3f 3fr",
      ' ');
  return extensions;
}

const std::vector<std::string>& unread_audio() {
  static const std::vector<std::string> extensions =
      split("m4a m4b aac ac3 wma amr ape wv shn spx mka weba", ' ');
  return extensions;
}

}  // namespace

bool has_image_extension(std::string_view name) {
  static const std::vector<std::string> extensions = split(
      "jpg jpeg jpe jfif jif pjpeg pjp mpo png apng webp bmp dib gif tif tiff btf tf8 pgm ppm pnm "
      "avif avifs jp2 j2k j2c jpc jpf jpx",
      ' ');
  return has_extension(name, extensions) || has_extension(name, unread_images());
}

bool has_audio_extension(std::string_view name) {
  static const std::vector<std::string> extensions = split(
      "wav wave bwf flac ogg oga opus mp3 mp2 mpga aif aiff aifc au snd caf w64 rf64 sph nist voc", ' ');
  return has_extension(name, extensions) || has_extension(name, unread_audio());
}

bool has_unread_extension(std::string_view name) {
  return has_extension(name, unread_images()) || has_extension(name, unread_audio());
}

}  // namespace graft::core
