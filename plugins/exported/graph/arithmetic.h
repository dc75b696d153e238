// Python's arithmetic, which a graph uses on the sizes of dynamic axes.
#pragma once

#include "graph/graph.h"

namespace exported {

struct Arithmetic {
  std::string_view name;
  size_t operands;
  /// On booleans, integers and reals. Overflow and division by zero are errors.
  graft_value (*apply)(const graft_value* x);
};

/// A function that is unknown, or has other operands, is an InputError.
const Arithmetic& arithmetic_of(const Node& node);

inline bool is_number(const graft_value& value) {
  return value.kind == GRAFT_VALUE_BOOL || value.kind == GRAFT_VALUE_INT || value.kind == GRAFT_VALUE_FLOAT;
}

/// Of a number.
inline double real_of(const graft_value& value) {
  return value.kind == GRAFT_VALUE_FLOAT ? value.as.real : static_cast<double>(value.as.integer);
}

}  // namespace exported
