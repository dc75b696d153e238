// GIF, by giflib. Of an animation, the first frame is read.
#include <gif_lib.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/memory_file.h"
#include "image/codecs.h"

namespace graft::core {
namespace {

class GifReader {
 public:
  explicit GifReader(std::string_view bytes) : memory_{bytes} {
    const auto supply = [](GifFileType* gif, GifByteType* out, int count) {
      return static_cast<int>(MemoryFile::at(gif->UserData).read(out, count));
    };
    int error = 0;
    gif_ = DGifOpen(&memory_, supply, &error);
    if (gif_ == nullptr) fail(error);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(gif_, nullptr); }

  /// Moves to the pixels of the next frame. False at the end, whose marker some programs leave out.
  bool next_frame() {
    while (memory_.position < memory_.size()) {
      GifRecordType type = UNDEFINED_RECORD_TYPE;
      check(DGifGetRecordType(gif_, &type));
      if (type == TERMINATE_RECORD_TYPE) break;
      if (type == IMAGE_DESC_RECORD_TYPE) {
        check(DGifGetImageHeader(gif_));
        return true;
      }
      read_extension();
    }
    return false;
  }

  /// The frame on its canvas, which grows to hold it.
  Image read_frame() {
    const GifImageDesc& frame = gif_->Image;
    check_pixel_count({frame.Width, frame.Height});
    const Size size{std::max(gif_->SWidth, frame.Left + frame.Width),
                    std::max(gif_->SHeight, frame.Top + frame.Height)};
    check_pixel_count(size);
    const Palette colours = palette();
    Image image(size, 3);
    std::vector<GifPixelType> line(frame.Width);
    for (const int y : row_order()) {
      check(DGifGetLine(gif_, line.data(), frame.Width));
      uint8_t* out = image.row(frame.Top + y) + (int64_t{3} * frame.Left);
      for (const GifPixelType index : line) out = std::ranges::copy(colours[index], out).out;
    }
    if (size != Size{frame.Width, frame.Height}) fill_around_frame(image, colours[std::max(transparent_, 0)]);
    return image;
  }

  void skip_frame() {
    int code_size = 0;
    GifByteType* block = nullptr;
    check(DGifGetCode(gif_, &code_size, &block));
    while (block != nullptr) check(DGifGetCodeNext(gif_, &block));
  }

  /// Whether the failure of the last call was that the file ended.
  bool ran_out() const { return memory_.ran_out; }

 private:
  using Colour = std::array<uint8_t, 3>;
  using Palette = std::array<Colour, 256>;

  [[noreturn]] void fail(int error) const {
    if (memory_.ran_out) throw Truncated();
    const char* reason = GifErrorString(error);
    throw InputError("it cannot be decoded as GIF: ", reason == nullptr ? "its data are damaged" : reason);
  }

  void check(int status) const {
    if (status == GIF_ERROR) fail(gif_->Error);
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif_, &code, &block));
    GraphicsControlBlock control{};
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) check(DGifGetExtensionNext(gif_, &block));
  }

  /// Without a colour table, an index is a level of grey.
  Palette palette() const {
    const ColorMapObject* map = gif_->Image.ColorMap != nullptr ? gif_->Image.ColorMap : gif_->SColorMap;
    Palette colours{};
    for (int i = 0; i < std::ssize(colours); ++i) {
      if (map == nullptr) {
        colours[i].fill(static_cast<uint8_t>(i));
      } else if (i < map->ColorCount) {
        colours[i] = {map->Colors[i].Red, map->Colors[i].Green, map->Colors[i].Blue};
      }
    }
    return colours;
  }

  std::vector<int> row_order() const {
    using Passes = std::vector<std::pair<int, int>>;  // The first row, and the step.
    std::vector<int> rows;
    for (const auto& [first, step] :
         gif_->Image.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int y = first; y < gif_->Image.Height; y += step) rows.push_back(y);
    }
    return rows;
  }

  void fill_around_frame(const Image& image, Colour colour) const {
    const GifImageDesc& frame = gif_->Image;
    const auto [width, height] = image.size();
    for (int64_t y = 0; y < height; ++y) {
      const bool beside = y >= frame.Top && y < frame.Top + frame.Height;
      uint8_t* row = image.row(y);
      for (int64_t x = 0; x < width; ++x) {
        if (!beside || x < frame.Left || x >= frame.Left + frame.Width)
          std::ranges::copy(colour, row + (3 * x));
      }
    }
  }

  MemoryFile memory_;
  GifFileType* gif_ = nullptr;
  int transparent_ = NO_TRANSPARENT_COLOR;
};

}  // namespace

StoredImage decode_gif(std::string_view bytes) {
  GifReader reader(bytes);
  if (!reader.next_frame()) throw Truncated();
  const Image image = reader.read_frame();
  try {
    while (reader.next_frame()) reader.skip_frame();
  } catch (const InputError&) {
    // Stray bytes after a frame are common and harmless, but a file that ends within a block is cut.
    if (reader.ran_out()) throw;
  }
  return {image, {}};
}

}  // namespace graft::core
