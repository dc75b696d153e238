// Attention's queries, keys and values are often one tensor, permuted and then taken apart. Taken apart
// first, their gradients are stacked straight into that tensor's layout, in one copy.
#include <map>
#include <utility>

#include "fusion/chain.h"
#include "fusion/fusion.h"

namespace exported {
namespace {

/// All the slices of a tensor along one axis. Those that nothing reads are no_value.
struct Parts {
  int64_t axis = -1;
  std::vector<ValueId> values;
};

/// Adds those that a call gives. False if it gives anything else, or one of them a second time.
bool add_parts(Parts& parts, const Node& node, const std::vector<Extent>& whole) {
  constexpr int64_t most = 8;
  const bool selects = node.target == "aten::select.int";
  const std::optional<double> given = number_in(node, "dim", 0);
  const auto is_within = [](double index, int64_t length) {
    return index >= static_cast<double>(-length) && index < static_cast<double>(length);
  };
  if ((!selects && node.target != "aten::unbind.int") || !given || !is_within(*given, std::ssize(whole)))
    return false;
  const int64_t axis = (static_cast<int64_t>(*given) + std::ssize(whole)) % std::ssize(whole);
  const int64_t count = whole[axis].least;
  const std::optional<double> first = selects ? number_in(node, "index") : 0;
  if (!first || !is_within(*first, count) || !whole[axis].is(count) || count > most ||
      (parts.axis >= 0 && parts.axis != axis))
    return false;
  parts.axis = axis;
  parts.values.resize(count, no_value);
  for (auto index = static_cast<int64_t>(*first) + count; const ValueId value : node.results.at(0)) {
    if (std::exchange(parts.values.at(index++ % count), value) != no_value) return false;
  }
  return true;
}

class Splitting {
 public:
  explicit Splitting(Graph& graph) : graph_(&graph), writes_(graph), readers_(graph.values.size()) {
    for (size_t index = 0, stretch = 0; const Node& node : graph.nodes) {
      stretch += node.kind == Node::Kind::call || node.kind == Node::Kind::arithmetic ? 0 : 1;
      stretches_.push_back(stretch);
      node.for_each_input([&](ValueId value) { readers_[value].push_back(index); });
      ++index;
    }
    for (const Output& output : graph.outputs) readers_[output.value].clear();
  }

  void rewrite() {
    std::map<size_t, std::vector<Node>> replacements;
    for (size_t index = 0; index < graph_->nodes.size(); ++index) {
      const std::optional<Parts> parts = parts_after(index);
      if (!parts) continue;
      for (const size_t reader : readers_[graph_->nodes[index].results[0][0]]) replacements[reader] = {};
      replacements[index] = split_first(graph_->nodes[index], *parts);
    }
    for (size_t index = 0; Node& node : std::exchange(graph_->nodes, {})) {
      if (const auto found = replacements.find(index++); found != replacements.end()) {
        std::ranges::move(found->second, std::back_inserter(graph_->nodes));
      } else {
        graph_->nodes.push_back(std::move(node));
      }
    }
  }

 private:
  /// If this call permutes a tensor whose readers only take it apart.
  std::optional<Parts> parts_after(size_t index) const {
    const Node& node = graph_->nodes[index];
    if (node.target != "aten::permute" || node.results.at(0).at(0) == no_value) return {};
    const ValueId whole = node.results[0][0];
    const std::vector<Extent>& shape = graph_->values[whole].shape;
    // Autograd forbids writing to the results of `unbind`.
    if (shape.size() < 2 || integers_in(node, "dims").size() != shape.size() || writes_.ever(whole))
      return {};
    Parts parts;
    for (const size_t reader : readers_[whole]) {
      if (stretches_[reader] != stretches_[index] || !add_parts(parts, graph_->nodes[reader], shape))
        return {};
    }
    const auto is_read = [](ValueId value) { return value != no_value; };
    return std::ranges::count_if(parts.values, is_read) > 1 ? std::optional(parts) : std::nullopt;
  }

  std::vector<Node> split_first(const Node& permute, const Parts& parts) {
    std::vector<int64_t> order = integers_in(permute, "dims");
    for (int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
    const int64_t gone = order[parts.axis];
    Argument rest{"dims", GRAFT_VALUE_INTS, {}, ""};
    for (const int64_t axis : order) {
      if (axis != gone) rest.items.push_back({no_value, graft::Arg(axis > gone ? axis - 1 : axis)});
    }
    std::vector nodes{
        Node::call("aten::unbind.int",
                   {Argument::of_value("self", permute.value_of("self")), Argument::of_literal("dim", gone)},
                   no_value, permute.origin)};
    std::vector<ValueId> slices;
    for (const ValueId part : parts.values) {
      slices.push_back(part == no_value ? no_value : graph_->add({.is_tensor = true}));
      if (part == no_value) continue;
      nodes.push_back(Node::call("aten::permute", {Argument::of_value("self", slices.back()), rest}, part,
                                 permute.origin));
    }
    nodes[0].results = {slices};
    return nodes;
  }

  Graph* graph_;
  Writes writes_;
  std::vector<std::vector<size_t>>
      readers_;  ///< Of each value; none for the graph's outputs, which must stay.
  std::vector<size_t>
      stretches_;  ///< Calls with the same number have no edge of a mode or a branch between them.
};

}  // namespace

void split_before_permuting(Graph& graph) { Splitting(graph).rewrite(); }

}  // namespace exported
