#include "fusion/fusion.h"

#include <graft/abi/kernel.h>
#include <graft/graft.hpp>

#include "fusion/patterns.h"

namespace exported {
namespace {

bool has_kernel(const char* op) {
  const auto* kernels =
      static_cast<const graft_kernel_host*>(graft::host().extension(GRAFT_KERNEL_EXTENSION));
  return kernels != nullptr && kernels->is_replaced(op) != 0;
}

/// Some calls need certain strides. Others give a view or a copy as the strides allow, which a later write
/// shows.
bool depends_on_strides(const Graph& graph) {
  constexpr std::array need{"as_strided",         "view",         "_unsafe_view", "sym_stride",
                            "sym_storage_offset", "is_contiguous"};
  constexpr std::array may_copy{"reshape", "flatten", "ravel", "contiguous"};
  const Writes writes(graph);
  for (size_t index = 0; const Node& node : graph.nodes) {
    const auto is_it = [&](const char* prefix) { return node.name().starts_with(prefix); };
    const ValueId self = node.value_of("self");
    if (std::ranges::any_of(need, is_it) ||
        (std::ranges::any_of(may_copy, is_it) && self != no_value && writes.after(index, self)))
      return true;
    ++index;
  }
  return false;
}

/// Later calls keep the layout of their inputs, so the whole network follows its convolutions.
void lay_out_images(Graph& graph) {
  bool has_images = false;
  const auto through = [&](const char* target, const char* parameter, ValueId& value, const Origin& origin) {
    const ValueId result = graph.add_like(value);
    graph.nodes.push_back(Node::call(target, {Argument::of_value(parameter, value)}, result, origin));
    value = result;
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool convolves =
        node.name() == "conv2d" || node.name() == "conv_transpose2d" || node.name() == "convolution";
    for (Argument& argument : node.arguments) {
      if (!convolves || argument.name != "input" || argument.single().value == no_value) continue;
      if (graph.values[argument.single().value].shape.size() == 3) continue;
      through("graft::for_convolution", "input", argument.items[0].value, node.origin);
      has_images = true;
    }
    graph.nodes.push_back(std::move(node));
  }
  // Losses and other models may count on the usual one.
  for (Output& output : graph.outputs) {
    if (has_images && graph.values[output.value].shape.size() > 2)
      through("aten::contiguous", "self", output.value, {});
  }
}

}  // namespace

void fuse(Graph& graph) {
  std::vector<Pattern> patterns;
  for (const auto& [kernel, pattern] : all_fusions()) {
    if (has_kernel(kernel)) patterns.emplace_back(pattern);
  }
  if (patterns.empty()) return;
  if (depends_on_strides(graph)) {
    graft::info("the graph is not fused, because its results may depend on the strides of its tensors");
    return;
  }
  simplify(graph);
  split_before_permuting(graph);
  narrow_to_read_tokens(graph);
  replace_chains(graph, patterns);
  if (has_kernel("aten::convolution")) lay_out_images(graph);
}

}  // namespace exported
