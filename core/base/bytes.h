// What the parsers share. They throw bare causes, such as "it is truncated"; naming() adds the file.
#pragma once

#include <bit>

#include "base/error.h"
#include "base/file.h"

namespace graft::core {

class Truncated : public InputError {
 public:
  Truncated() : InputError("it is truncated") {}
};

/// Runs `read`, and starts the message of an InputError with `name`.
template <class Read>
auto naming(const std::string& name, const Read& read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(name, ": ", error.what());
  }
}

/// Reads numbers and byte ranges from a buffer, in order. Reading past its end throws Truncated.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, std::endian order = std::endian::little)
      : bytes_(bytes), order_(order) {}

  size_t position() const { return position_; }
  size_t left() const { return bytes_.size() - position_; }
  std::string_view rest() const { return bytes_.substr(position_); }

  ByteReader& seek(uint64_t position) {
    if (position > bytes_.size()) throw Truncated();
    position_ = position;
    return *this;
  }

  std::string_view take(uint64_t count) {
    if (count > left()) throw Truncated();
    position_ += count;
    return bytes_.substr(position_ - count, count);
  }

  /// An unsigned number of `width` bytes, at most 8.
  uint64_t number(size_t width) {
    const std::string_view digits = take(width);
    uint64_t value = 0;
    for (size_t i = 0; i < width; ++i) {
      value = (value << 8) | static_cast<uint8_t>(digits[order_ == std::endian::big ? i : width - 1 - i]);
    }
    return value;
  }

  uint8_t u8() { return static_cast<uint8_t>(number(1)); }
  uint16_t u16() { return static_cast<uint16_t>(number(2)); }
  uint32_t u32() { return static_cast<uint32_t>(number(4)); }
  int32_t i32() { return static_cast<int32_t>(number(4)); }
  uint64_t u64() { return number(8); }

 private:
  std::string_view bytes_;
  std::endian order_;
  size_t position_ = 0;
};

/// Appends the low `width` bytes of a number, least significant first.
inline void append_number(std::string& bytes, uint64_t value, size_t width) {
  for (size_t i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
}

inline const uint8_t* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

/// Throws Truncated unless the file has `count` bytes from `offset` on.
inline void require_range(const File& file, uint64_t offset, uint64_t count) {
  const uint64_t size = file.size();
  if (offset > size || count > size - offset) throw Truncated();
}

inline std::string read_range(const File& file, uint64_t offset, uint64_t count) {
  require_range(file, offset, count);
  return file.read_at(offset, count);
}

/// The first `count` bytes, or all of a shorter file.
inline std::string read_start(const File& file, uint64_t count) {
  return file.read_at(0, std::min(count, file.size()));
}

}  // namespace graft::core
