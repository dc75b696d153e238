#include "tensor/array.h"

#include <array>
#include <new>

#include "base/error.h"

namespace graft::core {
namespace {

struct TypeFacts {
  const char* name;
  size_t size;
};

const TypeFacts& facts(DType dtype) {
  static constexpr std::array<TypeFacts, 12> table{{{"bool", 1},
                                                    {"uint8", 1},
                                                    {"int8", 1},
                                                    {"int16", 2},
                                                    {"int32", 4},
                                                    {"int64", 8},
                                                    {"float16", 2},
                                                    {"bfloat16", 2},
                                                    {"float32", 4},
                                                    {"float64", 8},
                                                    {"complex64", 8},
                                                    {"complex128", 16}}};
  return table.at(static_cast<size_t>(dtype) - 1);
}

constexpr std::align_val_t alignment{64};

}  // namespace

size_t element_size(DType dtype) { return facts(dtype).size; }

std::string dtype_name(DType dtype) { return facts(dtype).name; }

size_t byte_count(DType dtype, const Shape& shape) {
  auto bytes = static_cast<int64_t>(element_size(dtype));
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(bytes, length, &bytes)) {
      throw InputError("the shape ", shape_text(shape), " is impossible");
    }
  }
  return static_cast<size_t>(bytes);
}

Array::Array(DType dtype, Shape shape) : Array(dtype, std::move(shape), nullptr) {
  data_.reset(::operator new(bytes_, alignment), [](void* data) { ::operator delete(data, alignment); });
}

Array::Array(DType dtype, Shape shape, std::shared_ptr<void> data)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(byte_count(dtype, shape_)), data_(std::move(data)) {}

Array Array::operator[](int64_t index) const {
  Shape rest(shape_.begin() + 1, shape_.end());
  std::byte* first =
      static_cast<std::byte*>(data()) + (static_cast<size_t>(index) * byte_count(dtype_, rest));
  return {dtype_, std::move(rest), std::shared_ptr<void>(data_, first)};
}

Array scalar_array(int64_t value) {
  Array array(DType::i64, {});
  array.as<int64_t>()[0] = value;
  return array;
}

}  // namespace graft::core
