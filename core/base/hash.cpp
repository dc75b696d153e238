#include "base/hash.h"

#include <xxhash.h>

#include <algorithm>
#include <iomanip>

namespace graft::core {

Hasher::Hasher() : state_(XXH3_createState(), XXH3_freeState) {
  if (XXH3_128bits_reset(state_.get()) != XXH_OK) throw std::bad_alloc();
}

void Hasher::add(const void* data, size_t count) { XXH3_128bits_update(state_.get(), data, count); }

std::string Hasher::digest() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return str(std::hex, std::setfill('0'), std::setw(16), hash.high64, std::setw(16), hash.low64);
}

std::string hash_of(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes.data(), bytes.size());
  return hasher.digest();
}

std::string hash_of(const File& file) {
  constexpr uint64_t block_size = 1 << 20;
  Hasher hasher;
  const uint64_t size = file.size();
  for (uint64_t offset = 0; offset < size; offset += block_size) {
    const std::string block = file.read_at(offset, std::min(block_size, size - offset));
    hasher.add(block.data(), block.size());
  }
  return hasher.digest();
}

}  // namespace graft::core
