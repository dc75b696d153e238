#include "embed/dlpack.h"

#include <ATen/ops/from_blob.h>

#include "base/error.h"
#include "runtime/gpu.h"

namespace graft::core {
namespace {

struct TypeName {
  at::ScalarType type;
  DLDataTypeCode code;
};

constexpr std::array<TypeName, 12> type_names{{{at::kBool, kDLBool},
                                               {at::kByte, kDLUInt},
                                               {at::kChar, kDLInt},
                                               {at::kShort, kDLInt},
                                               {at::kInt, kDLInt},
                                               {at::kLong, kDLInt},
                                               {at::kHalf, kDLFloat},
                                               {at::kFloat, kDLFloat},
                                               {at::kDouble, kDLFloat},
                                               {at::kBFloat16, kDLBfloat},
                                               {at::kComplexFloat, kDLComplex},
                                               {at::kComplexDouble, kDLComplex}}};

at::ScalarType type_of(DLDataType dtype, const std::string& name) {
  for (const auto& [type, code] : type_names) {
    if (dtype.code == code && dtype.bits == 8 * at::elementSize(type) && dtype.lanes == 1) return type;
  }
  throw InputError(
      name, " has DLPack's type ", int{dtype.code}, " with ", int{dtype.bits}, " bits and ", dtype.lanes,
      " lanes. graft takes bool, uint8, signed integers, floats and complex numbers, ", "in one lane.");
}

at::Device device_of(DLDevice device, const std::string& name) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return at::kCPU;
  if (device.device_type != kDLCUDA && device.device_type != kDLCUDAManaged) {
    throw InputError(name, " is on DLPack's device type ", static_cast<int>(device.device_type),
                     ", which is neither kDLCPU nor kDLCUDA");
  }
  if (device.device_id < 0 || device.device_id >= gpu_count())
    throw InputError(name, " is on cuda:", device.device_id, ", but this graft sees ", gpu_count(), " GPUs");
  return {at::kCUDA, static_cast<c10::DeviceIndex>(device.device_id)};
}

}  // namespace

Tensor from_dlpack(const DLTensor& given, const std::string& name) {
  constexpr int32_t most_axes = 64;
  const at::ScalarType type = type_of(given.dtype, name);
  const at::Device device = device_of(given.device, name);
  if (given.ndim < 1 || given.ndim > most_axes || given.shape == nullptr)
    throw InputError(name, " needs a shape that starts with the number of samples; its ndim is ", given.ndim);
  const Shape shape(given.shape, given.shape + given.ndim);
  if (std::ranges::min(shape) < 1) throw InputError(name, " is ", shape_text(shape), ", which holds nothing");
  byte_count(static_cast<DType>(dtype_code(type)), shape);
  if (given.data == nullptr) throw InputError(name, " has no data: the pointer is NULL");

  char* data = static_cast<char*>(given.data) + given.byte_offset;
  const auto element = static_cast<int64_t>(at::elementSize(type));
  if (reinterpret_cast<uintptr_t>(data) % at::elementSize(at::toRealValueType(type)) != 0)
    throw InputError(name, " is not aligned to its elements");
  const auto options = at::TensorOptions(type).device(device);
  if (given.strides == nullptr)
    return at::for_blob(data, shape).options(options).target_device(device).make_tensor();

  Shape strides(given.strides, given.strides + given.ndim);
  Shape reversed;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] >= 0) continue;
    data += strides[axis] * (shape[axis] - 1) * element;
    strides[axis] = -strides[axis];
    reversed.push_back(static_cast<int64_t>(axis));
  }
  const Tensor view =
      at::for_blob(data, shape).strides(strides).options(options).target_device(device).make_tensor();
  return reversed.empty() ? view : view.flip(reversed);
}

DLTensor to_dlpack(const Tensor& tensor) {
  const auto* name = std::ranges::find(type_names, tensor.scalar_type(), &TypeName::type);
  if (name == type_names.end()) throw Error("a result is ", summary(tensor), ", which DLPack cannot hold");
  // NOLINTBEGIN(cppcoreguidelines-pro-type-const-cast): DLPack has no const.
  return {.data = tensor.data_ptr(),
          .device = tensor.is_cpu() ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, tensor.device().index()},
          .ndim = static_cast<int32_t>(tensor.dim()),
          .dtype = {static_cast<uint8_t>(name->code), static_cast<uint8_t>(8 * tensor.element_size()), 1},
          .shape = const_cast<int64_t*>(tensor.sizes().data()),
          .strides = const_cast<int64_t*>(tensor.strides().data())};
  // NOLINTEND(cppcoreguidelines-pro-type-const-cast)
}

}  // namespace graft::core
