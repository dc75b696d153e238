// What the pickle of a torch.save file says about its tensors. Errors do not name the file.
#pragma once

#include "base/file.h"
#include "weights/foreign_types.h"
#include "weights/pickle.h"

namespace graft::core {

/// A block of bytes beside the pickle.
struct TorchStorage {
  std::string key;
  size_t element_size = 0;
};

struct TorchTensor {
  /// The keys and indices that lead to it. The name of a tensor within an nn.Module counts as one.
  std::vector<std::string> path;
  /// Why it cannot be read, such as "is sparse"; if empty, the members below are set.
  std::string obstacle;
  std::string storage_key;
  DType dtype = DType::u8;
  const ForeignType* foreign = nullptr;  ///< If it is set, `dtype` only carries the bits.
  Shape shape;
  Shape strides;  ///< In elements, as is the offset. None is negative.
  int64_t offset = 0;
  /// PyTorch leaves these two operations pending on a view.
  bool conjugated = false;
  bool negated = false;
  /// Whether it lies in the state dict of an optimizer.
  bool of_optimizer = false;
};

/// The name of the class in the module `torch` that stores such elements, such as "FloatStorage".
std::string_view storage_class(DType dtype);

/// The storages that the pickle refers to, as often as it does.
std::vector<TorchStorage> find_storages(const pickle::Document& document);

/// The tensors in dicts, lists, tuples and nn.Modules, in order. Other objects are not entered.
std::vector<TorchTensor> find_tensors(const pickle::Document& document);

struct TorchContent {
  std::vector<TorchTensor> tensors;
  /// One for each tensor, row-major; empty where there is an obstacle. Tied tensors share memory.
  std::vector<Array> arrays;
};

bool is_legacy_torch(std::string_view first_bytes);

TorchContent read_torch_zip(const File& file);
TorchContent read_legacy_torch(const File& file);

}  // namespace graft::core
