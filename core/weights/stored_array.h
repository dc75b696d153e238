// An array as it lies in a safetensors or .npy file, and reading it from there.
#pragma once

#include "base/file.h"
#include "tensor/array.h"

namespace graft::core {

struct ForeignType;

/// The bytes in the file need not be those of the array: use read_array() or a RowReader.
struct StoredArray {
  DType dtype;  ///< Once it is read.
  Shape shape;

  struct Layout {
    uint64_t offset = 0;
    const ForeignType* foreign = nullptr;  ///< The file's element type, if that is not `dtype`.
    bool big_endian = false;
    bool fortran_order = false;
  } layout;

  /// The bytes that it takes in the file.
  size_t bytes_in_file() const;
};

Array read_array(const File& file, const StoredArray& stored);

/// Reads entries of an array's first axis when they are asked for. Threads may share it.
class RowReader {
 public:
  /// In Fortran order a row is spread over the whole file, so such an array is read at once and kept.
  RowReader(std::shared_ptr<const File> file, StoredArray stored);

  const File& file() const { return *file_; }
  const StoredArray& stored() const { return stored_; }
  /// In memory of its own.
  Array read(int64_t index) const;

 private:
  std::shared_ptr<const File> file_;
  StoredArray stored_;
  Array whole_;
};

/// Where the array lies in the file, which is checked to hold all of it. Objects, records and texts
/// are InputErrors that say how to save the array instead.
StoredArray read_npy_header(const File& file);

}  // namespace graft::core
