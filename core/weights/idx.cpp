// The IDX format of MNIST.
#include <zlib.h>

#include <algorithm>
#include <array>

#include "base/bounds.h"
#include "base/bytes.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

/// A file's content, inflated if it is gzipped.
class IdxStream {
 public:
  explicit IdxStream(File file) : stream_(gzdopen(file.descriptor(), "rb"), gzclose) {
    if (!stream_) throw std::bad_alloc();
    file.release();
    gzbuffer(stream_.get(), 1 << 17);
  }

  bool compressed() const { return gzdirect(stream_.get()) == 0; }

  /// Returns less than `count` only at the end.
  size_t read_some(void* data, size_t count) {
    const size_t got = gzfread(data, 1, count, stream_.get());
    int status = Z_OK;
    gzerror(stream_.get(), &status);
    if (status == Z_BUF_ERROR) throw Truncated();
    if (status != Z_OK) {
      throw InputError(status == Z_ERRNO ? system_reason(errno) : "its gzip data are damaged");
    }
    return got;
  }

  void read(void* data, size_t count) {
    if (read_some(data, count) != count) throw Truncated();
  }

  uint32_t u32() {
    std::array<char, 4> bytes{};
    read(bytes.data(), bytes.size());
    return ByteReader({bytes.data(), bytes.size()}, std::endian::big).u32();
  }

 private:
  std::unique_ptr<gzFile_s, decltype(&gzclose)> stream_;
};

/// `code` is the first three bytes of the file.
DType dtype_of(uint32_t code) {
  switch (code) {
    case 0x08:
      return DType::u8;
    case 0x09:
      return DType::i8;
    case 0x0B:
      return DType::i16;
    case 0x0C:
      return DType::i32;
    case 0x0D:
      return DType::f32;
    case 0x0E:
      return DType::f64;
    default:
      throw InputError("it is not an IDX file");
  }
}

Array read_array(File file) {
  const uint64_t file_size = file.size();
  IdxStream in(std::move(file));
  const uint32_t magic = in.u32();
  const DType dtype = dtype_of(magic >> 8);
  Shape shape(magic & 0xFF);
  if (shape.empty() || shape.size() > bounds::rank) {
    throw InputError("it has ", shape.size(), " axes, not 1 to ", bounds::rank);
  }
  for (int64_t& length : shape) length = in.u32();

  const size_t bytes = byte_count(dtype, shape);
  if (!in.compressed() && bytes > file_size) throw Truncated();
  if (bytes > bounds::expansion(file_size)) {
    throw InputError("it would inflate to ", bytes, " bytes, past the limit of ",
                     bounds::expansion(file_size), " for a file of its size; unpack it with gunzip");
  }
  Array array(dtype, shape);
  in.read(array.data(), bytes);
  // Reading on also takes zlib to the checksum.
  if (char extra = 0; in.read_some(&extra, 1) != 0) {
    throw InputError("it is longer than its shape ", shape_text(shape), " says");
  }

  const size_t width = element_size(dtype);
  char* data = array.as<char>().data();
  for (size_t i = 0; width > 1 && i < bytes; i += width) std::reverse(data + i, data + i + width);
  return array;
}

}  // namespace

Array read_idx(const fs::path& path) {
  File file = File::read(path);
  return naming(path, [&] { return read_array(std::move(file)); });
}

}  // namespace graft::core
