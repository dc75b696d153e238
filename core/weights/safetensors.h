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

/// Writes tensors that grow by rows, in the memory that one append() takes. Until commit(), the rows wait in
/// files without names beside `path`.
class SafetensorsRowWriter {
 public:
  explicit SafetensorsRowWriter(fs::path path) : path_(std::move(path)) {}

  /// The rows of a tensor may differ in their last length, and are padded with zeros to the longest.
  void append(const std::string& name, const Array& rows);
  /// Writes the file, atomically.
  void commit(const std::map<std::string, std::string>& metadata);

 private:
  struct Waiting {
    DType dtype;
    Shape shape;  ///< Of the whole tensor.
    File blocks;  ///< For each append(), the shape and then the bytes.
  };

  fs::path path_;
  std::map<std::string, Waiting> tensors_;
};

// The metadata of a file that is a data set.
/// A JSON list, in label order.
inline constexpr const char* class_names_entry = "classes";
/// The name of a uint8 tensor that is no field: each row has a sample's name, and then zeros.
inline constexpr const char* sample_names_entry = "sample_names";

}  // namespace graft::core
