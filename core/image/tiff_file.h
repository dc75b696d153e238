// libtiff's state for a file in memory, with its errors turned into exceptions.
#pragma once

#include <tiffio.h>

#include <cstdarg>

#include "base/memory_file.h"
#include "image/image.h"

namespace graft::core {

class TiffFile {
 public:
  /// Opens the first page, and checks it against the limits. Any others must be its previews or masks.
  explicit TiffFile(std::string_view bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  TIFF* get() const { return tiff_.get(); }

  /// A tag of one value, whose type must be libtiff's; its default if it is absent, or else `otherwise`.
  template <class T>
  T field(uint32_t tag, T otherwise = 0) const {
    TIFFGetFieldDefaulted(get(), tag, &otherwise);
    return otherwise;
  }

  Size size() const { return {field<uint32_t>(TIFFTAG_IMAGEWIDTH), field<uint32_t>(TIFFTAG_IMAGELENGTH)}; }

  /// Throws unless a call that read pixels has succeeded, with no report of damage.
  void check(bool succeeded) const;

 private:
  static int note_error(TIFF* tiff, void* self, const char* module, const char* format, va_list arguments);
  static int note_warning(TIFF* tiff, void* self, const char* module, const char* format, va_list arguments);
  /// libtiff reports a tag that is wrong and goes on without it, which does the pixels no harm.
  void check_directory(bool succeeded);
  void check_pages();
  void check_blocks() const;

  MemoryFile memory_;
  std::string error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace graft::core
