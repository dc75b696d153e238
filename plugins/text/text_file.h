// Reads a UTF-8 file from front to back, without its byte order mark, and with LF for CRLF and CR.
#pragma once

#include <graft/cpp/cache.hpp>

namespace text {

class TextFile {
 public:
  explicit TextFile(const std::filesystem::path& path);

  /// What comes next, in whole characters: `least` bytes or more, unless the file ends before.
  std::string_view peek(size_t least);
  void skip(size_t bytes);

  /// How much of the file has been read.
  uint64_t bytes_read() const { return offset_; }
  /// "FILE, line N", for what comes next.
  std::string place() const { return place_of(start_); }

 private:
  void read_block();
  std::string place_of(size_t position) const;

  std::filesystem::path path_;
  graft::OpenFile file_;
  uint64_t size_;
  uint64_t offset_ = 0;
  std::string buffer_;
  size_t start_ = 0;  ///< In the buffer, of what has not been skipped.
  int64_t line_ = 1;  ///< Of the buffer's beginning.
  bool after_return_ = false;
};

}  // namespace text
