// An exported program as plain data: one flat list of nodes over numbered values.
#pragma once

#include <graft/cpp/arguments.hpp>

#include <algorithm>
#include <limits>
#include <memory>

namespace exported {

using graft::DType;
using graft::InputError;
using graft::Shape;
using graft::str;

/// An index into Graph::values.
using ValueId = size_t;
inline constexpr ValueId no_value = std::numeric_limits<ValueId>::max();

/// The lengths that one axis may have.
struct Extent {
  static constexpr int64_t unbounded = std::numeric_limits<int64_t>::max();

  int64_t least = 0;
  int64_t most = unbounded;
  std::string symbol;  ///< Empty if it is static. Axes with one symbol have one length.

  static Extent exactly(int64_t length) { return {length, length, ""}; }
  bool allows(int64_t length) const { return least <= length && length <= most; }
  bool is(int64_t length) const { return least == length && most == length; }
};

/// An element type that the ABI has no code for.
inline constexpr auto no_dtype = static_cast<DType>(0);

inline bool is_floating(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f32 || dtype == DType::f64;
}

/// A tensor, or a number that is computed from sizes.
struct Value {
  std::string name;  ///< In the archive; empty inside a subgraph.
  bool is_tensor = false;
  DType dtype = no_dtype;
  std::vector<Extent> shape;

  bool is_floating_tensor() const { return is_tensor && is_floating(dtype); }
};

/// A value of the graph, or else a literal.
struct Operand {
  ValueId value = no_value;
  graft_value literal{GRAFT_VALUE_NONE, 0, {}};
};

struct Argument {
  std::string name;
  /// GRAFT_VALUE_INTS, FLOATS or TENSORS for a list, STRING for `text`, and DEFAULT for a single item.
  uint32_t form = GRAFT_VALUE_DEFAULT;
  std::vector<Operand> items;
  std::string text;

  static Argument of_value(std::string name, ValueId value) { return {std::move(name), {}, {{value}}, ""}; }
  static Argument of_literal(std::string name, const graft::Arg& literal) {
    return {std::move(name), {}, {{no_value, literal}}, ""};
  }

  static Argument of_text(std::string name, std::string text) {
    return {std::move(name), GRAFT_VALUE_STRING, {}, std::move(text)};
  }

  /// Empty unless it is a single item.
  Operand single() const { return form == GRAFT_VALUE_DEFAULT ? items.at(0) : Operand(); }
};

/// Where in the Python program a node comes from. Either part may be empty.
struct Origin {
  std::string module;  ///< The path of the innermost one, such as "layers.3.mlp".
  std::string line;

  /// For messages.
  std::string text() const {
    return str(module.empty() ? "" : str("in the module ", module, line.empty() ? "" : ", "),
               line.empty() ? "" : "at " + line);
  }
};

struct Graph;

struct Node {
  /// Subgraphs are inlined between markers: `grad_mode` or `autocast` up to `end_mode`, and
  /// `branch`, `otherwise`, `end_branch`, where each side ends by assigning the same values.
  /// Only a `region` has a graph of its own, whose inputs and outputs are its arguments and results.
  enum class Kind : uint8_t {
    call,
    arithmetic,
    assign,
    grad_mode,
    autocast,
    end_mode,
    branch,
    otherwise,
    end_branch,
    region
  };

  Kind kind = Kind::call;
  std::string target;  ///< "aten::add.Tensor" for a call, "_operator.mul" for arithmetic.
  std::vector<Argument> arguments;
  /// The values of each result: several for a list of tensors.
  std::vector<std::vector<ValueId>> results;
  Origin origin;
  std::shared_ptr<const Graph> body;

  static Node call(std::string target, std::vector<Argument> arguments, ValueId result, Origin origin) {
    return {Kind::call, std::move(target), std::move(arguments), {{result}}, std::move(origin)};
  }

  /// The operator without its namespace and overload: "add".
  std::string_view name() const {
    const size_t start = target.rfind(':') + 1;
    return std::string_view(target).substr(start, target.find('.', start) - start);
  }

  const Argument* find(std::string_view argument) const {
    const auto found = std::ranges::find(arguments, argument, &Argument::name);
    return found == arguments.end() ? nullptr : &*found;
  }
  /// no_value if the argument is absent, a literal or a list.
  ValueId value_of(std::string_view argument) const {
    const Argument* found = find(argument);
    return found == nullptr ? no_value : found->single().value;
  }

  template <class Visit>
  void for_each_input(const Visit& visit) const {
    for (const Argument& argument : arguments) {
      for (const Operand& item : argument.items) {
        if (item.value != no_value) visit(item.value);
      }
    }
  }
  template <class Visit>
  void for_each_result(const Visit& visit) const {
    for (const std::vector<ValueId>& result : results) {
      for (const ValueId value : result) {
        if (value != no_value) visit(value);
      }
    }
  }

  /// A sentence's ending that says where it comes from.
  std::string where() const { return origin.text().empty() ? "" : str(" (", origin.text(), ')'); }
};

/// A tensor that belongs to the module.
struct State {
  /// A constant is anything that a state_dict lacks, such as a buffer that is not persistent.
  enum class Kind : uint8_t { parameter, buffer, constant };

  Kind kind = Kind::parameter;
  std::string name;
  ValueId value = no_value;
};

struct Output {
  std::string name;  ///< Its key or position in what the module returns; nested ones are dotted.
  ValueId value = no_value;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<State> state;
  std::vector<ValueId> inputs;  ///< Tensors only: other inputs are baked in.
  std::vector<Output> outputs;  ///< Tensors only.
  std::vector<std::string> guards;

  ValueId add(Value value) {
    values.push_back(std::move(value));
    return values.size() - 1;
  }
  /// A new value of the same type and shape.
  ValueId add_like(ValueId other) {
    Value value = values.at(other);
    value.name.clear();
    return add(std::move(value));
  }

  /// Makes each node and output that reads the value v read `replacements[v]`, unless that is no_value.
  void redirect(const std::vector<ValueId>& replacements) {
    const auto replace = [&](ValueId& value) {
      if (value < replacements.size() && replacements[value] != no_value) value = replacements[value];
    };
    for (Node& node : nodes) {
      for (Argument& argument : node.arguments) {
        for (Operand& item : argument.items) replace(item.value);
      }
    }
    for (Output& output : outputs) replace(output.value);
  }
};

/// "[N, 3, 32, 32]", with a letter for each axis that is dynamic.
inline std::string to_string(const std::vector<Extent>& shape) {
  std::string text;
  for (const Extent& extent : shape) {
    const char* letter = text.empty() ? "N" : "*";
    text += str(text.empty() ? "" : ", ", extent.symbol.empty() ? std::to_string(extent.least) : letter);
  }
  return '[' + text + ']';
}

/// "a, b, c", cut short if there are many.
inline std::string listed(const std::vector<std::string>& names) {
  constexpr size_t most = 8;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i) text += (i == 0 ? "" : ", ") + names[i];
  return names.size() > most ? text + ", ..." : text;
}

}  // namespace exported
