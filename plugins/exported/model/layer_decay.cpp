#include "model/layer_decay.h"

#include <cmath>

namespace exported {
namespace {

/// The name up to its first part that is a number, or ends in one after "_"; "" if it has none.
std::string block_of(const std::string& name) {
  for (size_t start = 0, end = 0; (end = name.find('.', start)) != std::string::npos; start = end + 1) {
    const std::string_view part = std::string_view(name).substr(start, end - start);
    const std::string_view tail = part.substr(part.rfind('_') + 1);
    if (!tail.empty() && tail.find_first_not_of("0123456789") == std::string_view::npos)
      return name.substr(0, end);
  }
  return "";
}

/// In the order in which the graph first reads them.
std::vector<std::string> parameters_in_use(const Graph& graph, const Weights& weights) {
  std::vector<std::string> names = state_names(graph);
  std::vector<std::string> used;
  for (const Node& node : graph.nodes) {
    node.for_each_input([&](ValueId value) {
      const Weight* weight = weights.find(std::exchange(names[value], ""));
      if (weight != nullptr && weight->kind == State::Kind::parameter) used.push_back(weight->name());
    });
  }
  return used;
}

}  // namespace

void decay_by_layer(const Graph& graph, double decay, Weights& weights) {
  const std::vector<std::string> used = parameters_in_use(graph, weights);
  std::map<std::string, int64_t> blocks;
  std::vector<int64_t> layers;
  size_t after_blocks = 0;
  for (const std::string& name : used) {
    const std::string block = block_of(name);
    // One outside the blocks goes with the block before it.
    layers.push_back(block.empty() ? std::ssize(blocks)
                                   : blocks.try_emplace(block, std::ssize(blocks) + 1).first->second);
    if (!block.empty()) after_blocks = layers.size();
  }
  if (blocks.empty())
    throw InputError("model.layer_decay needs numbered blocks, such as blocks.0, but it has none");
  const int64_t last = std::ssize(blocks) + (after_blocks < used.size() ? 1 : 0);
  for (size_t i = 0; i < after_blocks; ++i)
    weights.at(used[i]).rate_scale = std::pow(decay, last - layers[i]);
}

}  // namespace exported
