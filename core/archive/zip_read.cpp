#define ZLIB_CONST
#include <zlib.h>

#include "archive/zip.h"
#include "base/bounds.h"
#include "base/bytes.h"

namespace graft::core::zip {
namespace {

constexpr size_t end_size = 22;
constexpr size_t locator64_size = 20;
constexpr size_t longest_comment = 0xFFFF;
constexpr uint16_t stored = 0;

void expect(ByteReader& in, std::string_view magic) {
  if (in.take(magic.size()) != magic) throw InputError("its zip structure is damaged");
}

struct Extent {
  uint64_t size = 0;
  uint64_t offset = 0;
};

Extent locate_directory(const File& file) {
  const uint64_t tail_size = std::min<uint64_t>(file.size(), locator64_size + end_size + longest_comment);
  const std::string tail = read_range(file, file.size() - tail_size, tail_size);
  const size_t end =
      tail.size() < end_size ? std::string::npos : tail.rfind(end_magic, tail.size() - end_size);
  if (end == std::string::npos) throw InputError("it is truncated: the zip directory at its end is missing");
  ByteReader in(tail);
  if (end < locator64_size || in.seek(end - locator64_size).take(4) != locator64_magic) {
    return {in.seek(end + 12).u32(), in.u32()};
  }

  in.take(4);
  const std::string record = read_range(file, in.u64(), end64_size);
  ByteReader end64(record);
  expect(end64, end64_magic);
  return {end64.seek(40).u64(), end64.u64()};
}

void widen(Member& member, ByteReader fields) {
  while (fields.left() >= 4) {
    const uint16_t id = fields.u16();
    ByteReader field(fields.take(fields.u16()));
    if (id != zip64_field) continue;
    for (uint64_t* number : {&member.size, &member.stored_size, &member.header_offset}) {
      if (*number == see_zip64) *number = field.u64();
    }
  }
}

std::pair<std::string, Member> read_entry(ByteReader& in) {
  expect(in, directory_entry_magic);
  in.take(4);  // Versions
  if ((in.u16() & 1) != 0) throw InputError("it is encrypted");
  Member member;
  member.method = in.u16();
  in.take(4);  // Time and date
  member.checksum = in.u32();
  member.stored_size = in.u32();
  member.size = in.u32();
  const uint16_t name_length = in.u16();
  const uint16_t fields_length = in.u16();
  const uint16_t comment_length = in.u16();
  in.take(8);  // Disk and attributes
  member.header_offset = in.u32();
  const std::string_view name = in.take(name_length);
  widen(member, ByteReader(in.take(fields_length)));
  in.take(comment_length);
  return {std::string(name), member};
}

uint64_t content_offset(const File& file, const Member& member) {
  const std::string header = read_range(file, member.header_offset, local_header_size);
  ByteReader in(header);
  expect(in, local_header_magic);
  const uint64_t name_length = in.seek(26).u16();
  return member.header_offset + local_header_size + name_length + in.u16();
}

void inflate_member(const File& file, uint64_t offset, const Member& member, uint8_t* out) {
  constexpr uint64_t step = 1 << 20;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  std::string input;
  int status = Z_OK;
  stream.next_out = out;
  while (status == Z_OK) {
    if (stream.avail_in == 0) {
      input = file.read_at(offset + stream.total_in, std::min(step, member.stored_size - stream.total_in));
      stream.next_in = unsigned_data(input);
      stream.avail_in = input.size();
    }
    stream.avail_out = std::min(step, member.size - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (status != Z_STREAM_END || stream.total_out != member.size) {
    throw InputError("its compressed data are damaged");
  }
}

}  // namespace

std::map<std::string, Member> read_directory(const File& file) {
  const Extent extent = locate_directory(file);
  if (extent.size > bounds::zip_directory) {
    throw InputError("its zip directory is past the limit of ", bounds::zip_directory >> 20, " MiB");
  }
  const std::string directory = read_range(file, extent.offset, extent.size);
  std::map<std::string, Member> members;
  for (ByteReader in(directory); in.left() > 0;) members.insert(read_entry(in));
  return members;
}

void read_member(const File& file, const Member& member, void* out) {
  const uint64_t offset = content_offset(file, member);
  require_range(file, offset, member.stored_size);
  if (member.method == Z_DEFLATED) {
    inflate_member(file, offset, member, static_cast<uint8_t*>(out));
  } else if (member.method == stored && member.size == member.stored_size) {
    file.read_at(offset, out, member.size);
  } else {
    throw InputError("a member of its zip archive is neither stored nor deflated");
  }
  // torch.save can be told to leave the checksums out.
  if (member.checksum != 0 && member.checksum != crc32_z(0, static_cast<const uint8_t*>(out), member.size)) {
    throw InputError("it is damaged: a checksum does not match");
  }
}

}  // namespace graft::core::zip
