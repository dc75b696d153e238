#include <zlib.h>

#include "archive/zip.h"
#include "base/bytes.h"

namespace graft::core::zip {
namespace {

constexpr uint16_t version_with_zip64 = 45;
constexpr uint16_t padding_field = 0x4246;  // "FB", as PyTorch marks it.
constexpr size_t alignment = 64;

uint64_t narrow(uint64_t number) { return std::min<uint64_t>(number, see_zip64); }

/// Holds those of the numbers that do not fit 32 bits; empty if all do.
std::string wide_field(std::initializer_list<uint64_t> numbers) {
  std::string content;
  for (const uint64_t number : numbers) {
    if (number >= see_zip64) append_number(content, number, 8);
  }
  if (content.empty()) return "";
  std::string field;
  append_number(field, zip64_field, 2);
  append_number(field, content.size(), 2);
  return field + content;
}

/// What a member's own header and its directory entry have in common.
std::string description(uint32_t checksum, uint64_t size, size_t name_length, size_t fields_length) {
  std::string bytes;
  append_number(bytes, version_with_zip64, 2);
  append_number(bytes, 0, 6);     // No flags, no compression, midnight
  append_number(bytes, 0x21, 2);  // of 1 January 1980, so that equal content gives equal bytes.
  append_number(bytes, checksum, 4);
  append_number(bytes, narrow(size), 4);
  append_number(bytes, narrow(size), 4);
  append_number(bytes, name_length, 2);
  append_number(bytes, fields_length, 2);
  return bytes;
}

}  // namespace

void Writer::put(std::string_view bytes) {
  file_.write(bytes);
  position_ += bytes.size();
}

void Writer::add(const std::string& name, std::string_view content) {
  const uint64_t size = content.size();
  const auto checksum = static_cast<uint32_t>(crc32_z(0, unsigned_data(content), size));

  const std::string wide = wide_field({size, size, position_});
  directory_ += directory_entry_magic;
  append_number(directory_, version_with_zip64, 2);
  directory_ += description(checksum, size, name.size(), wide.size());
  directory_.append(10, '\0');  // Comment, disk and attributes
  append_number(directory_, narrow(position_), 4);
  directory_ += name + wide;
  ++members_;

  std::string fields = wide_field({size, size});
  const uint64_t unpadded = position_ + local_header_size + name.size() + fields.size() + 4;
  const size_t padding = (alignment - (unpadded % alignment)) % alignment;
  append_number(fields, padding_field, 2);
  append_number(fields, padding, 2);
  fields.append(padding, '\0');
  put(str(local_header_magic, description(checksum, size, name.size(), fields.size()), name, fields));
  put(content);
}

void Writer::finish() {
  std::string end(end64_magic);
  append_number(end, end64_size - 12, 8);
  append_number(end, version_with_zip64, 2);
  append_number(end, version_with_zip64, 2);
  append_number(end, 0, 8);  // Disks
  for (const uint64_t number : {members_, members_, directory_.size(), position_}) {
    append_number(end, number, 8);
  }

  end += locator64_magic;
  append_number(end, 0, 4);
  append_number(end, position_ + directory_.size(), 8);
  append_number(end, 1, 4);  // Disks

  end += end_magic;
  append_number(end, 0, 4);
  append_number(end, std::min<uint64_t>(members_, 0xFFFF), 2);
  append_number(end, std::min<uint64_t>(members_, 0xFFFF), 2);
  append_number(end, narrow(directory_.size()), 4);
  append_number(end, narrow(position_), 4);
  append_number(end, 0, 2);  // Comment
  put(directory_);
  put(end);
}

}  // namespace graft::core::zip
