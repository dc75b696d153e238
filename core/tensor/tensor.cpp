#include "tensor/tensor.h"

#include <ATen/ops/from_blob.h>

#include <array>

#include "base/error.h"

namespace graft::core {
namespace {

/// In the order of the GRAFT_DTYPE_* codes.
constexpr std::array scalar_types{at::kBool,  at::kByte,   at::kChar,         at::kShort,
                                  at::kInt,   at::kLong,   at::kHalf,         at::kBFloat16,
                                  at::kFloat, at::kDouble, at::kComplexFloat, at::kComplexDouble};

}  // namespace

at::ScalarType scalar_type(int64_t code) {
  if (code < 1 || code > std::ssize(scalar_types)) throw Error(code, " is no GRAFT_DTYPE_* code");
  return scalar_types.at(static_cast<size_t>(code - 1));
}

uint32_t dtype_code(at::ScalarType type) {
  const auto* found = std::ranges::find(scalar_types, type);
  return found == scalar_types.end() ? 0 : static_cast<uint32_t>(found - scalar_types.begin() + 1);
}

Tensor to_tensor(const Array& array) {
  return at::from_blob(
      array.data(), array.shape(), [owner = array](void* /*data*/) {},
      scalar_type(static_cast<int64_t>(array.dtype())));
}

Array to_array(const Tensor& tensor) {
  const uint32_t code = dtype_code(tensor.scalar_type());
  if (code == 0) throw Error("tensors of type ", tensor.scalar_type(), " are not supported");
  const auto local =
      std::make_shared<Tensor>(tensor.detach().cpu().resolve_conj().resolve_neg().contiguous());
  return {static_cast<DType>(code), local->sizes().vec(),
          std::shared_ptr<void>(local, local->mutable_data_ptr())};
}

NamedTensors to_tensors(const Arrays& arrays) {
  NamedTensors tensors;
  for (const auto& [name, array] : arrays) tensors[name] = to_tensor(array);
  return tensors;
}

void assign(const Tensor& tensor, const Array& values, const std::string& name) {
  if (tensor.sizes() != values.shape()) {
    throw InputError("'", name, "' is stored as ", shape_text(values.shape()), ", but must be ",
                     shape_text(tensor.sizes().vec()));
  }
  tensor.detach().copy_(to_tensor(values));
}

std::string summary(const Tensor& tensor) {
  if (!tensor.defined()) return "none";
  const uint32_t code = dtype_code(tensor.scalar_type());
  return (code == 0 ? str(tensor.scalar_type()) : dtype_name(static_cast<DType>(code))) +
         shape_text(tensor.sizes().vec());
}

}  // namespace graft::core
