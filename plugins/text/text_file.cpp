#include "text_file.h"

#include <algorithm>

#include "tokenizer/unicode.h"

namespace text {

TextFile::TextFile(const std::filesystem::path& path) : path_(path), file_(path), size_(file_.size()) {}

std::string_view TextFile::peek(size_t least) {
  if (buffer_.size() - start_ < least && offset_ < size_) {
    line_ += std::ranges::count(std::string_view(buffer_).substr(0, start_), '\n');
    buffer_.erase(0, std::exchange(start_, 0));
    while (buffer_.size() < least && offset_ < size_) read_block();
  }
  return std::string_view(buffer_).substr(start_);
}

void TextFile::skip(size_t bytes) { start_ += bytes; }

void TextFile::read_block() {
  constexpr uint64_t block_size = 1 << 18;
  constexpr std::string_view byte_order_mark = "\uFEFF";
  std::string block(std::min(block_size, size_ - offset_), '\0');
  file_.read(offset_, block.data(), block.size());

  // A character that the block's end cuts is read again with the next.
  const size_t valid = std::min(graft::unicode::valid_length(block), block.find('\0'));
  const bool is_damaged =
      valid < block.size() && (valid + 4 <= block.size() || offset_ + block.size() == size_);
  const size_t first = offset_ == 0 && block.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  for (const char byte : std::string_view(block).substr(first, valid - first)) {
    if (byte != '\n' || !after_return_) buffer_ += byte == '\r' ? '\n' : byte;
    after_return_ = byte == '\r';
  }
  offset_ += valid;
  if (is_damaged) {
    throw graft::InputError(
        place_of(buffer_.size()), " is not UTF-8 text, at byte ", offset_,
        " of the file. Unpack the file if it is compressed, or convert it, as iconv does.");
  }
}

std::string TextFile::place_of(size_t position) const {
  return graft::str(path_.string(), ", line ",
                    line_ + std::ranges::count(std::string_view(buffer_).substr(0, position), '\n'));
}

}  // namespace text
