// As much of the zip format as torch.save uses. libarchive will not do: it can neither go straight to
// a member nor align one, which torch.load(mmap=True) needs.
#pragma once

#include <map>

#include "base/file.h"

namespace graft::core::zip {

constexpr std::string_view local_header_magic = "PK\x03\x04";
constexpr std::string_view directory_entry_magic = "PK\x01\x02";
constexpr std::string_view end_magic = "PK\x05\x06";
constexpr std::string_view end64_magic = "PK\x06\x06";
constexpr std::string_view locator64_magic = "PK\x06\x07";
constexpr size_t local_header_size = 30;
constexpr size_t end64_size = 56;
constexpr uint16_t zip64_field = 1;
/// In place of a 32-bit number that is given in the zip64 field.
constexpr uint32_t see_zip64 = 0xFFFFFFFF;

struct Member {
  uint64_t header_offset = 0;
  uint64_t stored_size = 0;
  uint64_t size = 0;
  uint32_t checksum = 0;
  uint16_t method = 0;
};

// The errors of these two do not name the file.

std::map<std::string, Member> read_directory(const File& file);

/// Reads `member.size` bytes, stored or deflated, and verifies their checksum.
void read_member(const File& file, const Member& member, void* out);

/// Stores members uncompressed, each at a multiple of 64 bytes.
class Writer {
 public:
  explicit Writer(File& file) : file_(file) {}

  void add(const std::string& name, std::string_view content);
  void finish();

 private:
  void put(std::string_view bytes);

  File& file_;
  uint64_t position_ = 0;
  uint64_t members_ = 0;
  std::string directory_;
};

}  // namespace graft::core::zip
