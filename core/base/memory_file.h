// Bytes in memory, for libraries that read through callbacks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace graft::core {

struct MemoryFile {
  std::string_view bytes;
  int64_t position = 0;
  bool ran_out = false;  ///< Whether a read has got less than it asked for.

  /// From a callback's argument.
  static MemoryFile& at(void* pointer) { return *static_cast<MemoryFile*>(pointer); }

  int64_t size() const { return std::ssize(bytes); }

  /// As lseek().
  int64_t seek(int64_t offset, int whence) {
    int64_t target = 0;
    if (whence != SEEK_SET) target = whence == SEEK_CUR ? position : size();
    if (__builtin_add_overflow(target, offset, &target) || target < 0) return -1;
    return position = target;
  }

  /// As read().
  int64_t read(void* out, int64_t count) {
    const int64_t got = std::max<int64_t>(std::min(count, size() - position), 0);
    if (got > 0) bytes.copy(static_cast<char*>(out), got, position);
    position += got;
    ran_out = ran_out || got < count;
    return got;
  }
};

}  // namespace graft::core
