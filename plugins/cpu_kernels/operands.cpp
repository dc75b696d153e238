#include "operands.h"

#include <numeric>

namespace cpu_kernels {

Index count_of(std::span<const Index> shape) {
  return std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

Operand::Operand(Tensor from) : tensor(std::move(from)) {
  if (!present()) return;
  auto info = graft::detail::sized<graft_tensor_info>();
  graft::detail::check(graft::host().tensor_describe(tensor.handle(), &info));
  shape = {info.shape, info.rank};
  strides = {info.strides, info.rank};
  dtype = static_cast<DType>(info.dtype);
  memory = info.data;
  if (count() == 0) return;
  if (dtype == DType::f32) numbers = data = static_cast<float*>(memory);
  if (dtype == DType::bf16 && takes_bfloat16()) numbers = static_cast<Bfloat16*>(memory);
}

Operand::Operand(const graft_value& argument)
    : Operand(argument.kind == GRAFT_VALUE_TENSOR ? Tensor::borrow(argument.as.tensor) : Tensor()) {}

Operand Operand::make(std::span<const Index> shape, DType type, graft::Format format) {
  static const graft::Op empty("aten::empty.memory_format");
  Shape sizes(shape.begin(), shape.end());
  if (format == graft::Format::channels_last && shape.size() != 4) {
    std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
    return Operand(make(sizes, type).tensor.movedim(-1, 1));
  }
  return Operand(empty.tensor({sizes, type, {}, graft::Device::cpu, {}, format}));
}

Operand Operand::like(const Operand& other, bool wanted) {
  return wanted ? Operand(empty_like(other.tensor)) : Operand();
}

bool Operand::is_optional_vector(Index length) const {
  return !present() || (is_float32() && has_shape({&length, 1}) && is_contiguous());
}

bool Operand::is_contiguous() const {
  Index expected = 1;
  for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] > 1 && strides[axis] != expected) return false;
  }
  return true;
}

bool Operand::is_channels_last() const { return rank() == 4 && has_channels_inside(); }

bool Operand::has_channels_inside() const {
  if (rank() < 2 || (shape[1] > 1 && strides[1] != 1)) return false;
  Index expected = shape[1];
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (axis == 1) continue;
    if (shape[axis] > 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

Operand Operand::in_format(graft::Format format) const {
  const bool inside = format == graft::Format::channels_last;
  if (!present() || (inside ? has_channels_inside() : is_contiguous())) return *this;
  static const graft::Op clone("aten::clone");
  if (!inside || rank() == 4) return Operand(clone.tensor({tensor, format}));
  return Operand(clone.tensor({tensor.movedim(1, -1), graft::Format::contiguous}).movedim(-1, 1));
}

Operand Operand::as(DType type) const {
  return present() && dtype != type ? Operand(tensor.to(type)) : *this;
}

std::vector<Operand> operands(const graft_value& list) {
  std::vector<Operand> all;
  all.reserve(list.count);
  for (graft_tensor* handle : std::span(list.as.tensors, list.count))
    all.emplace_back(Tensor::borrow(handle));
  return all;
}

bool are_statistics(const Operand& mean, const Operand& inverse, Index count) {
  return mean.is_float32() && inverse.is_float32() && inverse.has_shape(mean.shape) &&
         mean.count() == count && mean.is_contiguous() && inverse.is_contiguous();
}

double number(const graft_value& argument) {
  if (argument.kind == GRAFT_VALUE_FLOAT) return argument.as.real;
  return argument.kind == GRAFT_VALUE_INT || argument.kind == GRAFT_VALUE_BOOL
             ? static_cast<double>(argument.as.integer)
             : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace cpu_kernels
