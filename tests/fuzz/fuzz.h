// What the fuzz targets share. A target includes this and defines fuzz(), which may throw an
// InputError and must not fail in any other way.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

namespace graft::core {

void fuzz(std::string_view bytes);

/// The path of a file in memory that holds `bytes` until the next call.
inline fs::path as_file(std::string_view bytes) {
  static File file(memfd_create("input", 0), "input");
  if (ftruncate(file.descriptor(), 0) != 0 || lseek(file.descriptor(), 0, SEEK_SET) != 0) {
    throw Error("cannot empty the input file");
  }
  file.write(bytes);
  return str("/proc/self/fd/", file.descriptor());
}

}  // namespace graft::core

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is a program with one source file.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    graft::core::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const graft::core::InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}
