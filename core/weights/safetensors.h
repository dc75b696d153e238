// The safetensors format: an 8-byte length, a JSON header, and the tensors' bytes.
#pragma once

#include "weights/stored_array.h"

namespace graft::core {

/// Reads the header at once, and each tensor when it is asked for.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(File file);

  const File& file() const { return file_; }
  const std::map<std::string, StoredArray>& entries() const { return entries_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  Array read(const std::string& name) const;
  Arrays read_all() const;

 private:
  File file_;
  std::map<std::string, StoredArray> entries_;
  std::map<std::string, std::string> metadata_;
};

Arrays read_safetensors(const fs::path& path);

/// Writes to an open file and returns the checksum of what it wrote. Equal content gives equal bytes.
std::string write_safetensors(File& file, const Arrays& arrays,
                              const std::map<std::string, std::string>& metadata = {});

/// Writes a whole file, atomically, and creates its folder if need be.
void write_safetensors(const fs::path& path, const Arrays& arrays,
                       const std::map<std::string, std::string>& metadata = {});

}  // namespace graft::core
