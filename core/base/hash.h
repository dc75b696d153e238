// Checksums: XXH3 with 128 bits, as 32 hexadecimal digits. `xxhsum -H2` prints the same.
#pragma once

#include <memory>

#include "base/file.h"

struct XXH3_state_s;

namespace graft::core {

class Hasher {
 public:
  Hasher();
  void add(const void* data, size_t count);
  std::string digest() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

std::string hash_of(std::string_view bytes);
std::string hash_of(const File& file);

}  // namespace graft::core
