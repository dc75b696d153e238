// A parameter or buffer that a plugin has declared.
#pragma once

#include "tensor/tensor.h"

namespace graft::core {

struct Variable {
  std::string network;  ///< For a loss, "losses.<term>".
  std::string name;     ///< Within the network.
  Tensor tensor;        ///< Shared with the plugin: change it in place.
  uint32_t role = GRAFT_ROLE_PARAMETER;
  double rate_scale = 1;
  uint64_t flags = 0;                         ///< GRAFT_STATE_* bits.
  std::vector<std::string> tied_names;        ///< Its further names within the network.
  at::ScalarType declared_type = at::kFloat;  ///< Differs from the tensor's if that is a master copy.

  /// Its name in a checkpoint.
  std::string full_name() const { return network + "." + name; }
  bool is_buffer() const { return role == GRAFT_ROLE_BUFFER; }
};

inline std::vector<Tensor> tensors_of(const std::vector<Variable>& variables) {
  std::vector<Tensor> tensors;
  tensors.reserve(variables.size());
  for (const Variable& variable : variables) tensors.push_back(variable.tensor);
  return tensors;
}

}  // namespace graft::core
