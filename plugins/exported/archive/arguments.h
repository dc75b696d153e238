// A node's arguments, and the names by which they refer to values.
#pragma once

#include <unordered_map>

#include "archive/json.h"

namespace exported {

/// The values of one graph or subgraph, by name.
class Scope {
 public:
  /// With `on_cpu`, the module was exported on the CPU, so that device stands for the run's.
  explicit Scope(bool on_cpu) : on_cpu_(on_cpu) {}

  void bind(const std::string& name, const Operand& operand) { operands_[name] = operand; }
  Operand find(const std::string& name) const;
  Argument read_argument(std::string name, const Json& json) const;

 private:
  Operand read_operand(std::string_view tag, const Json& content) const;

  bool on_cpu_;
  std::unordered_map<std::string, Operand> operands_;
};

/// The names that an input of a graph or a result of a node defines; "" stands for a literal.
std::vector<std::string> names_defined_by(const Json& json);

}  // namespace exported
