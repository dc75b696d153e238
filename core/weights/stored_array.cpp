#include "weights/stored_array.h"

#include <algorithm>

#include "weights/foreign_types.h"
#include "weights/strides.h"

namespace graft::core {
namespace {

DType type_in_file(const StoredArray& stored) {
  return stored.layout.foreign == nullptr ? stored.dtype : stored.layout.foreign->bits;
}

void swap_byte_order(const Array& array) {
  const bool complex = array.dtype() == DType::c64 || array.dtype() == DType::c128;
  const size_t width = element_size(array.dtype()) / (complex ? 2 : 1);
  const std::span bytes = array.as<std::byte>();
  for (size_t i = 0; i < bytes.size(); i += width) std::ranges::reverse(bytes.subspan(i, width));
}

Array from_fortran_order(const Array& array) {
  if (array.bytes() == 0) return array;
  const size_t width = element_size(array.dtype());
  std::vector<StridedAxis> axes;
  auto stride = static_cast<int64_t>(width);
  for (const int64_t length : array.shape()) {
    axes.push_back({length, stride});
    stride *= length;
  }
  Array result(array.dtype(), array.shape());
  gather(array.as<std::byte>().data(), axes, width, result.as<std::byte>().data());
  return result;
}

}  // namespace

size_t StoredArray::bytes_in_file() const { return byte_count(type_in_file(*this), shape); }

Array read_array(const File& file, const StoredArray& stored) {
  Array array(type_in_file(stored), stored.shape);
  file.read_at(stored.layout.offset, array.data(), array.bytes());
  if (stored.layout.big_endian) swap_byte_order(array);
  if (stored.layout.fortran_order) array = from_fortran_order(array);
  return stored.layout.foreign == nullptr ? array : stored.layout.foreign->widen(array);
}

RowReader::RowReader(std::shared_ptr<const File> file, StoredArray stored)
    : file_(std::move(file)), stored_(std::move(stored)) {
  if (stored_.layout.fortran_order) whole_ = read_array(*file_, stored_);
}

Array RowReader::read(int64_t index) const {
  StoredArray row{stored_.dtype, Shape(stored_.shape.begin() + 1, stored_.shape.end()), stored_.layout};
  if (stored_.layout.fortran_order) {
    Array copy(row.dtype, row.shape);
    std::ranges::copy(whole_[index].as<std::byte>(), copy.as<std::byte>().begin());
    return copy;
  }
  row.layout.offset += static_cast<uint64_t>(index) * row.bytes_in_file();
  return read_array(*file_, row);
}

}  // namespace graft::core
