// Pickle, zip, the legacy torch format, safetensors and .npy, told apart by content.
#include "weights/weights.h"

#include "archive/zip.h"
#include "fuzz.h"

namespace graft::core {
namespace {

/// A checksum of zero is not verified, which lets mutations through to the pickle in an archive.
std::string without_checksums(std::string_view bytes) {
  std::string copy(bytes);
  size_t entry = 0;
  while ((entry = copy.find(zip::directory_entry_magic, entry + 1)) != std::string::npos) {
    if (entry + 20 <= copy.size()) copy.replace(entry + 16, 4, 4, '\0');
  }
  return copy;
}

}  // namespace

void fuzz(std::string_view bytes) {
  const Weights weights = read_weights(as_file(without_checksums(bytes)));
  for (const auto& [name, array] : weights.everything) {
    // The sanitizer sees a view that leaves its storage only if the view is read.
    if (array.bytes() == 0) continue;
    [[maybe_unused]] const volatile char first = array.as<char>().front();
    [[maybe_unused]] const volatile char last = array.as<char>().back();
  }
}

}  // namespace graft::core
