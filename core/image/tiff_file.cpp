#include "image/tiff_file.h"

#include <array>

#include "base/bounds.h"
#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {

TiffFile::TiffFile(std::string_view bytes) : memory_{bytes} {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), note_warning, this);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), bounds::tiff_block);
  const auto read = [](thandle_t file, void* out, tmsize_t count) -> tmsize_t {
    return MemoryFile::at(file).read(out, count);
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto seek = [](thandle_t file, toff_t offset, int whence) {
    return static_cast<toff_t>(MemoryFile::at(file).seek(static_cast<int64_t>(offset), whence));
  };
  const auto close = [](thandle_t) { return 0; };
  const auto length = [](thandle_t file) -> toff_t { return MemoryFile::at(file).bytes.size(); };
  tiff_.reset(TIFFClientOpenExt("TIFF", "rm", &memory_, read, write, seek, close, length, nullptr, nullptr,
                                options.get()));
  check_directory(tiff_ != nullptr);
  check_pages();
  check_pixel_count(size());
  check_blocks();
}

void TiffFile::check(bool succeeded) const {
  if (memory_.ran_out) throw Truncated();
  if (!succeeded || !error_.empty()) {
    throw InputError("it cannot be decoded as TIFF: ", error_.empty() ? "its data are damaged" : error_);
  }
}

int TiffFile::note_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                         va_list arguments) {
  std::array<char, 256> message{};
  std::vsnprintf(message.data(), message.size(), format, arguments);
  std::string& first = static_cast<TiffFile*>(self)->error_;
  if (first.empty()) first = message.data();
  return 1;  // So that libtiff does not print it.
}

// The JPEG and fax decoders only warn when data are missing, and make the pixels up.
int TiffFile::note_warning(TIFF* tiff, void* self, const char* module, const char* format,
                           va_list arguments) {
  const std::string_view source = module == nullptr ? "" : module;
  const bool damage = source == "JPEGLib" || std::string_view(format).starts_with("Improper JPEG strip") ||
                      (source.starts_with("Fax") && source.find("Decode") != std::string_view::npos);
  return damage ? note_error(tiff, self, module, format, arguments) : 1;
}

void TiffFile::check_directory(bool succeeded) {
  if (succeeded) error_.clear();
  check(succeeded);
}

void TiffFile::check_blocks() const {
  const uint32_t count = TIFFIsTiled(get()) != 0 ? TIFFNumberOfTiles(get()) : TIFFNumberOfStrips(get());
  const uint64_t limit = bounds::expansion(memory_.bytes.size());
  uint64_t total = 0;
  for (uint32_t block = 0; block < count; ++block) {
    // For those that the file does not list, libtiff would read the header as pixels.
    if (TIFFGetStrileOffset(get(), block) == 0) throw InputError("it lacks some of its strips or tiles");
    // They may overlap, so a small file could have itself read any number of times.
    total += std::min<uint64_t>(TIFFGetStrileByteCount(get(), block), memory_.bytes.size());
    if (total > limit)
      throw InputError("its strips or tiles overlap past the limit of ", limit >> 20, " MiB");
  }
}

void TiffFile::check_pages() {
  const auto is_auxiliary = [&] {
    return (field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
  };
  uint16_t count = 0;
  const uint64_t* offsets = nullptr;
  if (is_auxiliary() && TIFFGetField(get(), TIFFTAG_SUBIFD, &count, &offsets) != 0) {
    throw InputError(
        "it is a camera raw file, of which graft could read only the preview; convert it to PNG or JPEG");
  }
  if (TIFFLastDirectory(get()) != 0) return;

  const Size first = size();
  for (int page = 1; TIFFLastDirectory(get()) == 0; ++page) {
    if (page == bounds::tiff_pages) throw InputError("its pages are past the limit of ", bounds::tiff_pages);
    check_directory(TIFFReadDirectory(get()) != 0);
    // Thumbnails and the levels of a pyramid are not always marked.
    const Size other = size();
    const bool preview = other.width < first.width && other.width <= (first.width + 1) / 2 &&
                         other.height <= (first.height + 1) / 2;
    if (!is_auxiliary() && !preview) {
      throw InputError(
          "it is a TIFF file of several pages, and a sample is one picture; save each page as a file");
    }
  }
  check_directory(TIFFSetDirectory(get(), 0) != 0);
}

}  // namespace graft::core
