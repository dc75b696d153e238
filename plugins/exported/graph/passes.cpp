#include "graph/passes.h"

#include <numeric>
#include <ranges>

#include "graph/arithmetic.h"
#include "graph/modes.h"
#include "graph/operators.h"

namespace exported {
namespace {

/// Calls `visit(value)` for each value in an argument whose parameter has the property.
template <class Visit>
void for_each_with(const Node& node, bool Schema::Parameter::* property, const Visit& visit) {
  const Schema& schema = schema_of(node);
  for (const Argument& argument : node.arguments) {
    if (!(schema.parameters.at(schema.position(argument.name)).*property)) continue;
    for (const Operand& item : argument.items) {
      if (item.value != no_value) visit(item.value);
    }
  }
}

/// The value whose memory a call's results may share.
ValueId aliased_by(const Node& node) {
  ValueId base = no_value;
  for_each_with(node, &Schema::Parameter::aliased, [&](ValueId value) { base = std::min(base, value); });
  // These hand back their input when they have nothing to do, which their schemas do not say.
  if (node.name().ends_with("dropout")) return node.value_of("input");
  return node.name() == "type_as" || node.name() == "_unsafe_view" ? node.value_of("self") : base;
}

void rename_argument(Node& node, std::string_view from, const char* to) {
  for (Argument& argument : node.arguments) {
    if (argument.name == from) argument.name = to;
  }
}

/// Puts allowed operators in the place of others that compute the same.
void substitute(Node& node) {
  if (node.target == "aten::_unsafe_index.Tensor") node.target = "aten::index.Tensor";
  if (node.target == "aten::_unsafe_index_put") node.target = "aten::index_put";
  // While they are traced, transformers' mixtures of experts call this one in place of ATen's.
  if (node.target == "transformers::grouped_mm_fallback") {
    node.target = "aten::_grouped_mm";
    rename_argument(node, "input", "self");
    rename_argument(node, "weight", "mat2");
  }
}

/// Decomposed, an instance norm is a batch norm over a view with the samples folded into the channels. It
/// gets its name back, since `train.sync_batch_norm` would mix the samples of different ranks.
void restore_instance_norms(Graph& graph) {
  std::vector<bool> is_folded(graph.values.size());
  std::vector<ValueId> replacements(graph.values.size(), no_value);
  for (Node& node : graph.nodes) {
    if (node.kind != Node::Kind::call || node.results.empty() || node.results[0].size() != 1) continue;
    if (const ValueId result = node.results[0][0]; node.name() == "view" && result != no_value) {
      const std::vector<Extent>& shape = graph.values[result].shape;
      is_folded[result] = shape.size() > 2 && shape[0].is(1);
    }
    const bool has_statistics = node.target == "aten::_native_batch_norm_legit_functional";
    if (!has_statistics && node.target != "aten::_native_batch_norm_legit.no_stats") continue;
    if (const ValueId input = node.value_of("input"); input == no_value || !is_folded[input]) continue;

    for (size_t result = 3; const char* name : {"running_mean", "running_var"}) {
      if (!has_statistics) node.arguments.push_back({name, {}, {Operand()}, ""});
      // These are copies, which it may update in place.
      for (const ValueId updated :
           result < node.results.size() ? node.results[result] : std::vector<ValueId>()) {
        if (updated != no_value) replacements[updated] = node.value_of(name);
      }
      ++result;
    }
    node.target = "aten::instance_norm";
    rename_argument(node, "training", "use_input_stats");
    node.arguments.push_back(Argument::of_literal("cudnn_enabled", true));
    node.results.resize(1);
  }
  graph.redirect(replacements);
}

void check_call(const Node& node) {
  require_allowed(node);
  const Schema& schema = schema_of(node);
  for (const Argument& argument : node.arguments) {
    if (node.find(argument.name) != &argument)
      throw InputError("it gives ", node.target, " the argument '", argument.name, "' twice", node.where());
    if (schema.position(argument.name) < schema.parameters.size()) continue;
    throw InputError("it gives ", node.target, " the unknown argument '", argument.name, "'", node.where(),
                     ". Export it with the PyTorch version that `graft --version` names");
  }
  if (schema.results > 0 && node.results.size() > schema.results)
    throw InputError("it takes more results from ", node.target, " than there are", node.where());
}

/// These operators want their values in the type of `self`. Tracing has baked that type in as float32, but
/// under autocast either one may be 16-bit.
void match_types(Node& node, Graph& graph, std::vector<Node>& nodes) {
  constexpr std::array prefixes{"index_put", "index_add",      "index_copy", "index_reduce",
                                "scatter",   "masked_scatter", "lerp",       "_grouped_mm"};
  const auto starts_with = [&](const char* prefix) { return node.name().starts_with(prefix); };
  const ValueId self = node.value_of("self");
  if (self == no_value || !graph.values[self].is_floating_tensor() ||
      std::ranges::none_of(prefixes, starts_with))
    return;
  for (Argument& argument : node.arguments) {
    const ValueId value = argument.single().value;
    if (value == no_value || value == self || argument.name == "out" ||
        !graph.values[value].is_floating_tensor())
      continue;
    argument.items[0].value = graph.add_like(value);
    nodes.push_back(Node::call("aten::type_as",
                               {Argument::of_value("self", value), Argument::of_value("other", self)},
                               argument.items[0].value, node.origin));
  }
}

/// A view that was possible while tracing may not be with another device's or kernel's strides. Where nothing
/// writes to it afterwards, a copy serves as well.
void relax_views(Graph& graph) {
  const Writes writes(graph);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    const ValueId self = node.value_of("self");
    if (self == no_value || writes.after(index, self)) continue;
    if (node.target == "aten::view_as") node.target = "aten::reshape_as";
    if (node.target != "aten::view" && node.target != "aten::_unsafe_view") continue;
    node.target = "aten::reshape";
    rename_argument(node, "size", "shape");
  }
}

}  // namespace

void make_portable(Graph& graph) {
  restore_instance_norms(graph);
  std::vector<Node> nodes;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.target == "aten::_assert_tensor_metadata") continue;
    substitute(node);
    if (node.kind == Node::Kind::arithmetic) arithmetic_of(node);
    if (node.kind == Node::Kind::call) {
      check_call(node);
      match_types(node, graph, nodes);
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
  relax_views(graph);
}

std::vector<ValueId> written_by(const Node& node) {
  std::vector<ValueId> values;
  for_each_with(node, &Schema::Parameter::written, [&](ValueId value) { values.push_back(value); });
  if (updates_statistics(node))
    values.insert(values.end(), {node.value_of("running_mean"), node.value_of("running_var")});
  std::erase(values, no_value);
  return values;
}

Writes::Writes(const Graph& graph) : owners_(graph.values.size()), ends_(graph.values.size()) {
  std::iota(owners_.begin(), owners_.end(), 0);
  for (size_t count = 0; const Node& node : graph.nodes) {
    ++count;
    if (node.kind != Node::Kind::call) continue;
    for (const ValueId value : written_by(node)) ends_[owners_[value]] = count;
    if (const ValueId base = aliased_by(node); base != no_value)
      node.for_each_result([&](ValueId result) { owners_[result] = owners_[base]; });
  }
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Output& output : graph.outputs) needed[output.value] = true;
  std::vector<Node> alive;
  for (Node& node : graph.nodes | std::views::reverse) {
    // A call without results is an assertion.
    bool stays = node.kind == Node::Kind::call ? schema_of(node).results == 0 || !written_by(node).empty()
                                               : node.kind != Node::Kind::arithmetic;
    node.for_each_result([&](ValueId result) { stays = stays || needed[result]; });
    if (!stays) continue;
    node.for_each_input([&](ValueId input) { needed[input] = true; });
    alive.push_back(std::move(node));
  }
  std::ranges::reverse(alive);
  graph.nodes = std::move(alive);
}

}  // namespace exported
