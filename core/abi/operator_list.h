// sdk/operators.txt: the operators that every host offers.
#pragma once

#include <set>

#include "base/text.h"

namespace graft::core {

/// By their full names, such as "aten::add.Tensor".
struct OperatorList {
  std::set<std::string> all;
  std::set<std::string> typed;  ///< Those that the SDK has a generated function for.
};

OperatorList read_operator_list(const fs::path& path);

}  // namespace graft::core
