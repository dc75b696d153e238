#include "graph/regions.h"

#include <map>
#include <set>
#include <span>
#include <utility>

#include "graph/passes.h"

namespace exported {
namespace {

/// The nodes [first, end).
struct Stretch {
  size_t first;
  size_t end;

  size_t size() const { return end - first; }
};

/// A smaller block has nothing inside that is worth dropping.
constexpr size_t fewest_nodes = 3;

/// The module's path up to its numbered part of that `level`, counted from 0; "" if it has none.
std::string_view numbered_prefix(std::string_view module, size_t level) {
  for (size_t start = 0; start < module.size();) {
    const size_t end = std::min(module.find('.', start), module.size());
    const std::string_view part = module.substr(start, end - start);
    const std::string_view tail = part.substr(part.find_last_not_of("0123456789") + 1);
    // As "3" or "denselayer3.conv" are. "fc1" is no block, and "layer1" in "layer1.0" only holds some.
    const bool is_numbered =
        tail == part || (!tail.empty() && end < module.size() && std::isdigit(module[end + 1]) == 0);
    if (is_numbered && level-- == 0) return module.substr(0, end);
    start = end + 1;
  }
  return "";
}

/// The runs of nodes that belong to one numbered module of that level, with any others in their midst.
std::vector<Stretch> modules_in(const Graph& graph, Stretch whole, size_t level) {
  std::vector<Stretch> found;
  std::string_view current;
  for (size_t index = whole.first; index < whole.end; ++index) {
    const std::string_view module = numbered_prefix(graph.nodes[index].origin.module, level);
    if (module.empty()) continue;
    if (std::exchange(current, module) != module) found.push_back({index, index});
    found.back().end = index + 1;
  }
  std::erase_if(found, [](const Stretch& stretch) { return stretch.size() < fewest_nodes; });
  return found;
}

/// The outermost numbered modules; but of a stage that is a large part of the graph, its own blocks.
void find_blocks(const Graph& graph, Stretch whole, size_t level, std::vector<Stretch>& blocks) {
  for (const Stretch& module : modules_in(graph, whole, level)) {
    size_t in_blocks = 0;
    for (const Stretch& inner : modules_in(graph, module, level + 1)) in_blocks += inner.size();
    if (8 * module.size() > graph.nodes.size() && 2 * in_blocks > module.size()) {
      find_blocks(graph, module, level + 1, blocks);
    } else {
      blocks.push_back(module);
    }
  }
}

class RegionMaker {
 public:
  explicit RegionMaker(const Graph& graph)
      : graph_(&graph), writes_(graph), last_reads_(graph.values.size()), depths_{0} {
    for (size_t index = 0; const Node& node : graph.nodes) {
      node.for_each_input([&](ValueId value) { last_reads_[value] = index; });
      ++index;
      using enum Node::Kind;
      const bool opens = node.kind == grad_mode || node.kind == autocast || node.kind == branch;
      depths_.push_back(depths_.back() + (opens ? 1 : 0) -
                        (node.kind == end_mode || node.kind == end_branch ? 1 : 0));
    }
    for (const Output& output : graph.outputs) last_reads_[output.value] = graph.nodes.size();
    for (const State& state : graph.state) {
      if (state.kind != State::Kind::parameter) buffers_.insert(state.value);
    }
  }

  /// None if the block could not run twice.
  std::optional<Node> operator()(Stretch block) const {
    if (!is_whole(block)) return std::nullopt;
    Graph body;
    Node region{.kind = Node::Kind::region, .origin = graph_->nodes[block.first].origin};
    std::map<ValueId, ValueId> inner;
    bool keeps_inputs = true;
    for (Node node : std::span(graph_->nodes).subspan(block.first, block.size())) {
      for (Argument& argument : node.arguments) {
        for (Operand& item : argument.items) {
          if (item.value == no_value) continue;
          if (!inner.contains(item.value)) {
            // The host puts buffers back.
            keeps_inputs =
                keeps_inputs && (buffers_.contains(item.value) || !writes_.since(block.first, item.value));
            region.arguments.push_back(Argument::of_value("", item.value));
            body.inputs.push_back(inner[item.value] = body.add(graph_->values[item.value]));
          }
          item.value = inner.at(item.value);
        }
      }
      for (std::vector<ValueId>& result : node.results) {
        for (ValueId& value : result) {
          if (value != no_value) value = add_result(value, block, inner, body, region);
        }
      }
      body.nodes.push_back(std::move(node));
    }
    region.body = std::make_shared<const Graph>(std::move(body));
    return keeps_inputs ? std::optional(std::move(region)) : std::nullopt;
  }

 private:
  /// Whether each mode or branch that it enters also ends in it, and the other way round.
  bool is_whole(Stretch block) const {
    const int depth = depths_[block.first];
    for (size_t index = block.first; index < block.end; ++index) {
      const bool is_outer_side =
          graph_->nodes[index].kind == Node::Kind::otherwise && depths_[index] == depth;
      if (depths_[index + 1] < depth || is_outer_side) return false;
    }
    return depths_[block.end] == depth;
  }

  ValueId add_result(ValueId value, Stretch block, std::map<ValueId, ValueId>& inner, Graph& body,
                     Node& region) const {
    if (inner.contains(value)) return inner.at(value);  // Both sides of a branch assign it.
    const ValueId own = inner[value] = body.add(graph_->values[value]);
    if (last_reads_[value] >= block.end) {
      region.results.push_back({value});
      body.outputs.push_back({"", own});
    }
    return own;
  }

  const Graph* graph_;
  Writes writes_;
  std::vector<size_t> last_reads_;
  std::vector<int> depths_;  ///< Of modes and branches, before each node and after the last.
  std::set<ValueId> buffers_;
};

}  // namespace

Graph with_regions(Graph graph) {
  std::vector<Stretch> blocks;
  find_blocks(graph, {0, graph.nodes.size()}, 0, blocks);
  const RegionMaker make_region(graph);
  std::vector<Node> nodes;
  size_t next = 0;
  for (const Stretch& block : blocks) {
    std::optional<Node> region = make_region(block);
    if (!region) continue;
    while (next < block.first) nodes.push_back(graph.nodes[next++]);
    nodes.push_back(std::move(*region));
    next = block.end;
  }
  while (next < graph.nodes.size()) nodes.push_back(graph.nodes[next++]);
  graph.nodes = std::move(nodes);
  return graph;
}

}  // namespace exported
