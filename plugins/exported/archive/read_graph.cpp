#include "archive/read_graph.h"

#include <unordered_set>

#include "archive/arguments.h"
#include "archive/metadata.h"

namespace exported {
namespace {

using Kind = Node::Kind;

constexpr int64_t schema_major = 8;
constexpr size_t most_axes = 64;
constexpr std::string_view operator_prefix = "torch.ops.";
constexpr std::string_view higher_order_prefix = "torch.ops.higher_order.";

/// "torch.ops.aten.add.Tensor" -> "aten::add.Tensor"
std::string operator_name(std::string_view target) {
  constexpr std::string_view no_overload = ".default";
  target.remove_prefix(operator_prefix.size());
  if (target.ends_with(no_overload)) target.remove_suffix(no_overload.size());
  std::string name(target);
  const size_t dot = name.find('.');
  return dot == std::string::npos ? name : name.replace(dot, 1, "::");
}

class GraphReader {
 public:
  explicit GraphReader(const Json& program) : program_(&program), module_(&program.at("graph_module")) {
    for (const auto& [name, tensor] : as_object(module_->at("graph").at("tensor_values"))) {
      if (const Json& type = tensor.at("device").at("type"); type != "cpu") device_ = as_text(type);
    }
  }

  Graph read() && {
    Level top{&module_->at("graph"), Scope(device_ == "cpu"), true};
    for (const Json& spec : as_list(module_->at("signature").at("input_specs")))
      read_input(Tagged(spec), top);
    read_nodes(top);
    read_outputs(top);
    graph_.guards = program_->value("guards_code", std::vector<std::string>());
    return std::move(graph_);
  }

 private:
  /// The main graph, or a subgraph.
  struct Level {
    const Json* graph;
    Scope scope;
    bool is_top;
  };

  Extent read_extent(const Json& json) const {
    const Tagged size(json);
    if (size.tag == "as_int") return Extent::exactly(as_integer(*size.content));
    Extent extent{.symbol = as_text(size.content->at("expr_str"))};
    constexpr std::string_view lead = "Symbol('";
    if (!extent.symbol.starts_with(lead)) return extent;
    const Json& ranges = program_->at("range_constraints");
    const auto range =
        ranges.find(extent.symbol.substr(lead.size(), extent.symbol.find('\'', lead.size()) - lead.size()));
    if (range == ranges.end()) return extent;
    // PyTorch records a minimum of 2 for any dynamic axis, and itself lets 1 pass.
    if (const Json& least = range->at("min_val"); !least.is_null() && as_integer(least) > 2)
      extent.least = as_integer(least);
    if (const Json& most = range->at("max_val"); !most.is_null()) extent.most = as_integer(most);
    return extent;
  }

  ValueId define(const std::string& name, Level& level) {
    if (name.empty()) return no_value;
    Value value{.name = level.is_top ? name : ""};
    const Json& tensors = level.graph->at("tensor_values");
    if (const auto tensor = tensors.find(name); tensor != tensors.end()) {
      if (!defined_.insert(&*tensor).second) throw InputError("it defines the value '", name, "' twice");
      const Json::array_t& sizes = as_list(tensor->at("sizes"));
      if (sizes.size() > most_axes) throw InputError("it has a tensor with more than ", most_axes, " axes");
      value.is_tensor = true;
      value.dtype = as_dtype(tensor->at("dtype"));
      for (const Json& size : sizes) value.shape.push_back(read_extent(size));
    }
    const ValueId id = graph_.add(std::move(value));
    level.scope.bind(name, {id});
    return id;
  }

  ValueId define_tensor(const std::string& name, Level& level) {
    const ValueId id = define(name, level);
    if (id == no_value || !graph_.values[id].is_tensor)
      throw InputError("it does not describe its input '", name, "'");
    return id;
  }

  void read_input(const Tagged& spec, Level& top) {
    const Json& content = *spec.content;
    const auto add_state = [&](State::Kind kind, const char* name) {
      const State& state = graph_.state.emplace_back(
          kind, as_text(content.at(name)), define_tensor(as_text(content.at("arg").at("name")), top));
      state_values_[state.name] = state.value;
    };
    if (spec.tag == "parameter") {
      add_state(State::Kind::parameter, "parameter_name");
    } else if (spec.tag == "buffer") {
      add_state(content.at("persistent").get<bool>() ? State::Kind::buffer : State::Kind::constant,
                "buffer_name");
    } else if (spec.tag == "tensor_constant") {
      add_state(State::Kind::constant, "tensor_constant_name");
    } else if (spec.tag == "user_input" && content.at("arg").contains("as_tensor")) {
      graph_.inputs.push_back(define_tensor(names_defined_by(content.at("arg")).at(0), top));
    } else if (spec.tag == "user_input") {
      throw InputError("one of its inputs is a dynamic number; pass that as a tensor, or leave it static");
    } else if (spec.tag != "constant_input") {
      throw InputError("it has an input of the kind '", spec.tag,
                       "'; graft runs graphs of tensors and numbers");
    }
  }

  void read_nodes(Level& level) {
    for (const Json& json : as_list(level.graph->at("nodes"))) {
      const std::string& target = as_text(json.at("target"));
      Node node{.target = target, .origin = origin_of(json)};
      if (target.starts_with(higher_order_prefix)) {
        read_higher_order(json, node, level);
        continue;
      }
      node.kind = target.starts_with(operator_prefix) ? Kind::call : Kind::arithmetic;
      if (node.kind == Kind::call) node.target = operator_name(target);
      try {
        for (const Json& input : as_list(json.at("inputs")))
          node.arguments.push_back(level.scope.read_argument(as_text(input.at("name")), input.at("arg")));
      } catch (const InputError& error) {
        throw InputError("graft cannot run its ", node.target, node.where(), ": ", error.what());
      }
      for (const Json& output : as_list(json.at("outputs"))) {
        std::vector<ValueId>& values = node.results.emplace_back();
        for (const std::string& name : names_defined_by(output)) values.push_back(define(name, level));
      }
      graph_.nodes.push_back(std::move(node));
    }
  }

  /// The items of arguments, lists opened up.
  static std::vector<Operand> flatten(std::span<const Json> arguments, const Level& level,
                                      const char* member) {
    std::vector<Operand> operands;
    for (const Json& json : arguments) {
      const Argument argument = level.scope.read_argument("", member == nullptr ? json : json.at(member));
      if (argument.form == GRAFT_VALUE_STRING) operands.emplace_back();
      operands.insert(operands.end(), argument.items.begin(), argument.items.end());
    }
    return operands;
  }

  /// Appends a subgraph's nodes, and returns its outputs.
  std::vector<Operand> inline_subgraph(const Json& argument, const std::vector<Operand>& operands,
                                       size_t results) {
    Level inner{&argument.at("arg").at("as_graph").at("graph"), Scope(device_ == "cpu"), false};
    const Json::array_t& inputs = as_list(inner.graph->at("inputs"));
    if (inputs.size() != operands.size()) throw InputError("a subgraph has other inputs than it is given");
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (const std::string& name : names_defined_by(inputs[i])) inner.scope.bind(name, operands[i]);
    }
    read_nodes(inner);
    std::vector<Operand> outputs = flatten(as_list(inner.graph->at("outputs")), inner, nullptr);
    // A subgraph that returns nothing is recorded with one None on either side, or on both.
    outputs.resize(results);
    return outputs;
  }

  void add_marker(Kind kind, const Node& like, std::vector<Argument> arguments = {}) {
    graph_.nodes.push_back({kind, like.target, std::move(arguments), {}, like.origin});
  }

  void read_cond(std::span<const Json> inputs, const std::vector<std::string>& names, const Node& node,
                 Level& level) {
    const std::vector<Operand> operands = flatten(inputs.subspan(3), level, "arg");
    add_marker(Kind::branch, node, {level.scope.read_argument("", inputs[0].at("arg"))});
    Node assign{.kind = Kind::assign, .target = node.target};
    for (const std::string& name : names) assign.results.push_back({define(name, level)});
    for (const size_t side : {1, 2}) {
      assign.arguments.clear();
      for (const Operand& output : inline_subgraph(inputs[side], operands, names.size()))
        assign.arguments.push_back({.items = {output}});
      graph_.nodes.push_back(assign);
      add_marker(side == 1 ? Kind::otherwise : Kind::end_branch, node);
    }
  }

  /// Adds the marker for torch.autocast(device, dtype, enabled). Returns false if that has no effect.
  bool begin_autocast(std::span<const Json> inputs, const Node& node) {
    const Json& device = inputs[0].at("arg").at("as_string");
    const bool enabled = inputs[2].at("arg").at("as_bool").get<bool>();
    if (enabled && device != device_) return false;
    DType dtype = device == "cpu" ? DType::bf16 : DType::f16;
    if (const Json& given = inputs[1].at("arg"); given.contains("as_scalar_type"))
      dtype = as_dtype(given["as_scalar_type"]);
    add_marker(Kind::autocast, node, {Argument::of_literal("", enabled ? dtype : DType::f32)});
    return true;
  }

  void read_higher_order(const Json& json, const Node& node, Level& level) {
    const std::string_view name = std::string_view(node.target).substr(higher_order_prefix.size());
    const std::span<const Json> inputs = as_list(json.at("inputs"));
    std::vector<std::string> names;
    for (const Json& output : as_list(json.at("outputs")))
      std::ranges::move(names_defined_by(output), std::back_inserter(names));
    if (name == "cond" && inputs.size() >= 3) {
      read_cond(inputs, names, node, level);
      return;
    }

    size_t body = 1;
    bool sets_mode = true;
    if (name == "wrap_with_set_grad_enabled" && inputs.size() > body) {
      add_marker(Kind::grad_mode, node,
                 {Argument::of_literal("", inputs[0].at("arg").at("as_bool").get<bool>())});
    } else if (name == "wrap_with_autocast" && inputs.size() > 4) {
      body = 4;
      sets_mode = begin_autocast(inputs, node);
    } else {
      throw InputError(
          "it uses the higher-order operator ", name, node.where(),
          ", but graft has only cond, autocast and no_grad; write that part with plain operators");
    }
    const std::vector<Operand> outputs =
        inline_subgraph(inputs[body], flatten(inputs.subspan(body + 1), level, "arg"), names.size());
    for (size_t i = 0; i < names.size(); ++i) level.scope.bind(names[i], outputs[i]);
    if (sets_mode) add_marker(Kind::end_mode, node);
  }

  /// A functional graph returns the new values of its buffers. It gets copies to read, which backward may
  /// still need, and ends by writing to the buffers themselves.
  void apply_mutations(const std::vector<std::pair<ValueId, Operand>>& mutations) {
    if (mutations.empty()) return;
    std::vector<ValueId> copies(graph_.values.size(), no_value);
    std::vector<Node> first;
    first.reserve(mutations.size());
    for (const auto& [state, update] : mutations) {
      copies[state] = graph_.add_like(state);
      first.push_back(Node::call("aten::clone", {Argument::of_value("self", state)}, copies[state], {}));
    }
    graph_.redirect(copies);
    graph_.nodes.insert(graph_.nodes.begin(), first.begin(), first.end());
    add_marker(Kind::grad_mode, {}, {Argument::of_literal("", false)});
    for (auto [state, update] : mutations) {
      if (update.value != no_value && copies[update.value] != no_value) update.value = copies[update.value];
      graph_.nodes.push_back(
          Node::call("aten::copy_", {Argument::of_value("self", state), {.name = "src", .items = {update}}},
                     no_value, {}));
    }
    add_marker(Kind::end_mode, {});
  }

  void read_outputs(const Level& top) {
    const std::vector<std::string> names = output_names(*module_);
    std::vector<std::pair<ValueId, Operand>> mutations;
    size_t position = 0;
    for (const Json& json : as_list(module_->at("signature").at("output_specs"))) {
      const Tagged spec(json);
      const Json& argument = spec.content->at("arg");
      if (spec.tag == "user_output") {
        const ValueId value = top.scope.read_argument("", argument).single().value;
        if (value != no_value && graph_.values[value].is_tensor) {
          graph_.outputs.push_back(
              {position < names.size() ? names[position] : std::to_string(position), value});
        }
        ++position;
      } else if (spec.tag == "buffer_mutation" || spec.tag == "parameter_mutation") {
        const auto state = state_values_.find(
            as_text(spec.content->at(spec.tag == "buffer_mutation" ? "buffer_name" : "parameter_name")));
        if (state == state_values_.end()) throw InputError("it updates a buffer that it does not have");
        mutations.emplace_back(state->second, top.scope.find(as_text(argument.at("name"))));
      } else if (spec.tag != "user_input_mutation") {
        throw InputError("it has an output of the kind '", spec.tag,
                         "'; export the forward pass alone, with torch.export.export");
      }
    }
    apply_mutations(mutations);
  }

  const Json* program_;
  const Json* module_;
  std::string device_ = "cpu";  ///< The type of device that it was exported on.
  std::unordered_set<const Json*> defined_;
  std::unordered_map<std::string, ValueId> state_values_;
  Graph graph_;
};

/// Gives a tensor's description row-major strides, if all of them are static.
void make_contiguous(Json& tensor) {
  const Json::array_t& sizes = as_list(tensor.at("sizes"));
  Json strides = sizes;
  uint64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = {{"as_int", stride}};
    if (axis > 0 && !sizes[axis].contains("as_int")) return;
    if (axis > 0) stride *= static_cast<uint64_t>(as_integer(sizes[axis]["as_int"]));
  }
  tensor["strides"] = strides;
}

}  // namespace

Graph read_graph(std::string_view text) {
  return reading("its graph", [&] {
    const Json program = parse_json(text);
    // A new minor version only adds to the schema, and what is unknown is refused where it occurs.
    if (const int64_t major = as_integer(program.at("schema_version").at("major")); major != schema_major) {
      throw InputError("its graph has schema version ", major, ", but this graft reads version ",
                       schema_major, "; ",
                       major > schema_major ? "use a newer graft, or export it with PyTorch 2.14"
                                            : "export it again with PyTorch 2.9 or later");
    }
    return GraphReader(program).read();
  });
}

std::string with_lengths(std::string_view text, const std::vector<Resized>& changes) {
  Json program = parse_json(text);
  for (const Resized& change : changes) {
    Json& tensor = program.at("graph_module").at("graph").at("tensor_values").at(change.value);
    tensor.at("sizes").at(change.axis) = {{"as_int", change.length}};
    make_contiguous(tensor);
  }
  return program.dump();
}

}  // namespace exported
