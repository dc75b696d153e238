// A classifier reads one token of its last block. Whatever works on each token by itself, up to that point,
// then needs only that one.
#include <utility>

#include "fusion/chain.h"
#include "fusion/fusion.h"

namespace exported {
namespace {

/// What a value's readers need of it: nothing yet, one index of its second axis, or all.
struct Need {
  bool is_known = false;
  std::optional<int64_t> token;

  void add(std::optional<int64_t> wanted) {
    token = !is_known || token == wanted ? wanted : std::nullopt;
    is_known = true;
  }
};

bool is_tokens(const Value& value) { return value.shape.size() == 3; }

/// The arguments whose tokens each lead only to the same token of the result, which is [samples, tokens,
/// width].
std::vector<std::string_view> tokenwise_arguments(const Node& node, const Graph& graph) {
  const auto has_all_tokens = [&](const char* name) {
    const ValueId value = node.value_of(name);
    return value != no_value &&
           std::ranges::equal(graph.values[value].shape, graph.values[node.results[0][0]].shape, are_equal);
  };
  const auto is_one_of = [&](std::initializer_list<std::string_view> targets) {
    return std::ranges::count(targets, node.target) > 0;
  };
  const auto is_by_width = [&](const char* name) {
    return node.value_of(name) == no_value || graph.values[node.value_of(name)].shape.size() == 1;
  };
  if (node.target == "aten::dropout" || (node.target == "aten::linear" && is_by_width("bias")) ||
      (node.target == "aten::layer_norm" && integers_in(node, "normalized_shape").size() == 1))
    return {"input"};
  if (is_one_of({"aten::gelu", "aten::relu", "aten::silu"}) ||
      (node.target == "aten::slice.Tensor" && number_in(node, "dim", 0) == 0))
    return {"self"};
  if (!is_one_of({"aten::add.Tensor", "aten::mul.Tensor"}) || !has_all_tokens("self")) return {};
  if (has_all_tokens("other")) return {"self", "other"};
  if (is_by_width("other")) return {"self"};
  return {};
}

class Narrowing {
 public:
  explicit Narrowing(Graph& graph) : graph_(&graph), writes_(graph), needs_(graph.values.size()) {
    for (const Output& output : graph.outputs) needs_[output.value].add(std::nullopt);
    for (size_t index = graph.nodes.size(); index-- > 0;) {
      const Node& node = graph.nodes[index];
      const auto [token, names] = narrowed(node);
      for (const Argument& argument : node.arguments) {
        for (const Operand& item : argument.items) {
          if (item.value != no_value)
            needs_[item.value].add(std::ranges::count(names, argument.name) > 0 ? token : std::nullopt);
        }
      }
    }
  }

  void rewrite() {
    std::vector<bool> is_narrow(needs_.size());
    for (Node& node : std::exchange(graph_->nodes, {})) {
      const auto [token, names] = narrowed(node);
      const bool selects = node.target == "aten::select.int";
      const bool selects_from_one = selects && token && is_narrow[node.value_of("self")];
      for (Argument& argument : node.arguments) {
        if (selects_from_one && argument.name == "index") argument = Argument::of_literal("index", 0);
        if (token && !selects && std::ranges::count(names, argument.name) > 0 &&
            !is_narrow[argument.items[0].value])
          argument.items[0].value = one_token_of(argument.items[0].value, *token, node.origin);
      }
      if (token && !selects) is_narrow[node.results[0][0]] = true;
      graph_->nodes.push_back(std::move(node));
    }
    for (ValueId value = 0; value < is_narrow.size(); ++value) {
      if (is_narrow[value]) graph_->values[value].shape[1] = Extent::exactly(1);
    }
  }

 private:
  /// The one token that a call needs of these arguments, if there is one.
  std::pair<std::optional<int64_t>, std::vector<std::string_view>> narrowed(const Node& node) const {
    if (node.kind != Node::Kind::call || node.results.size() != 1 || node.results[0].size() != 1) return {};
    const ValueId result = node.results[0][0];
    if (result == no_value || writes_.ever(result)) return {};
    std::optional<int64_t> token = needs_[result].token;
    std::vector<std::string_view> names;
    if (node.target == "aten::select.int" && number_in(node, "dim") == 1 && number_in(node, "index")) {
      token = node.find("index")->single().literal.as.integer;
      names = {"self"};
    } else if (token && is_tokens(graph_->values[result])) {
      names = tokenwise_arguments(node, *graph_);
    }
    const auto has_tokens = [&](std::string_view name) {
      return node.value_of(name) != no_value && is_tokens(graph_->values[node.value_of(name)]);
    };
    if (names.empty() || !std::ranges::all_of(names, has_tokens)) return {};
    return {token, names};
  }

  ValueId one_token_of(ValueId value, int64_t token, const Origin& origin) {
    const ValueId result = graph_->add_like(value);
    graph_->values[result].shape[1] = Extent::exactly(1);
    graph_->nodes.push_back(
        Node::call("aten::narrow",
                   {Argument::of_value("self", value), Argument::of_literal("dim", 1),
                    Argument::of_literal("start", token), Argument::of_literal("length", 1)},
                   result, origin));
    return result;
  }

  Graph* graph_;
  Writes writes_;
  std::vector<Need> needs_;
};

}  // namespace

void narrow_to_read_tokens(Graph& graph) { Narrowing(graph).rewrite(); }

}  // namespace exported
