#include <cmath>
#include <numbers>

#include "fusion/attention.h"
#include "fusion/fusion.h"

namespace exported {
namespace {

/// Whether it gives all the values of `self`: a factor of 1, padding by nothing, or a slice without bounds.
bool changes_nothing(const Node& node, const Value& self) {
  if (node.target == "aten::div.Tensor" || node.target == "aten::mul.Tensor")
    return number_in(node, "other") == 1 && self.is_floating_tensor();
  if (node.target == "aten::pad") {
    const std::vector<int64_t> widths = integers_in(node, "pad");
    return !widths.empty() && std::ranges::count(widths, 0) == std::ssize(widths);
  }
  return node.target == "aten::slice.Tensor" && number_in(node, "start") == 0 &&
         number_in(node, "end") == static_cast<double>(Extent::unbounded) && number_in(node, "step", 1) == 1;
}

/// Those, and dropout of nothing.
void drop_idle_calls(Graph& graph) {
  const Writes writes(graph);
  std::vector<ValueId> replacements(graph.values.size(), no_value);
  // In a region, such a product may be what stops a gradient, or makes a branch's result a tensor of its own.
  int64_t depth = 0;
  std::erase_if(graph.nodes, [&](const Node& node) {
    using enum Node::Kind;
    if (node.kind == grad_mode || node.kind == autocast || node.kind == branch) ++depth;
    if (node.kind == end_mode || node.kind == end_branch) --depth;
    if (depth > 0) return false;
    if (node.results.size() != 1 || node.results[0].size() != 1 || node.results[0][0] == no_value)
      return false;
    const ValueId result = node.results[0][0];
    ValueId same = no_value;
    if (node.target == "aten::dropout" && (number_in(node, "p") == 0 || number_in(node, "train") == 0))
      same = node.value_of("input");
    if (const ValueId self = node.value_of("self"); self != no_value &&
                                                    changes_nothing(node, graph.values[self]) &&
                                                    !writes.ever(self) && !writes.ever(result))
      same = self;
    if (same != no_value) replacements[result] = replacements[same] == no_value ? same : replacements[same];
    return same != no_value;
  });
  graph.redirect(replacements);
}

bool as_linear(Chain& chain, const Node& product, ValueId input) {
  const std::vector<Extent>& bias = chain.traced(product.value_of("self")).shape;
  const std::vector<Extent>& weight = chain.traced(product.value_of("mat2")).shape;
  if (number_in(product, "alpha", 1) != 1 || number_in(product, "beta", 1) != 1 || bias.size() != 1 ||
      weight.size() != 2 || !are_equal(bias[0], weight[1]))
    return false;
  const ValueId transposed = chain.prepare("aten::t", {Argument::of_value("self", product.value_of("mat2"))});
  return chain.replace_by("aten::linear",
                          {Argument::of_value("input", input), Argument::of_value("weight", transposed),
                           Argument::of_value("bias", product.value_of("self"))});
}

bool plain_product(Chain& chain) {
  const Node* product = chain.take(chain.result(), {"aten::addmm"});
  return product != nullptr && as_linear(chain, *product, product->value_of("mat1"));
}

/// A product of rows that were flattened for it, and get their axes back.
bool flattened_product(Chain& chain) {
  const Node* back = chain.take(chain.result(), {"aten::reshape"});
  const Node* product = back == nullptr ? nullptr : chain.take(back->value_of("self"), {"aten::addmm"});
  const Node* flat = product == nullptr ? nullptr : chain.take(product->value_of("mat1"), {"aten::reshape"});
  if (flat == nullptr) return false;
  const std::vector<Extent>& before = chain.traced(flat->value_of("self")).shape;
  const std::vector<Extent>& rows = chain.traced(product->value_of("mat1")).shape;
  const std::vector<Extent>& after = chain.traced(chain.result()).shape;
  return !before.empty() && rows.size() == 2 && after.size() == before.size() &&
         are_equal(before.back(), rows[1]) &&
         std::equal(before.begin(), before.end() - 1, after.begin(), are_equal) &&
         as_linear(chain, *product, flat->value_of("self"));
}

/// ½x · (1 + tanh(√(2/π) · (x + 0.044715x³)))
bool written_out_gelu(Chain& whole) {
  return whole.take_product(whole.result(), [](Chain& outer, ValueId half, ValueId gate) {
    const ValueId x = outer.take_product_with(half, 0.5);
    const Node* tanh = outer.take(outer.take_sum_with(gate, 1), {"aten::tanh"});
    if (x == no_value || tanh == nullptr) return false;
    const ValueId sum =
        outer.take_product_with(tanh->value_of("self"), std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
    return outer.take_sum(sum, [x](Chain& chain, ValueId plain, ValueId scaled) {
      const Node* cube = chain.take(chain.take_product_with(scaled, 0.044715), {"aten::pow.Tensor_Scalar"});
      return plain == x && cube != nullptr && cube->value_of("self") == x &&
             number_in(*cube, "exponent") == 3 && chain.traced(x).is_floating_tensor() &&
             chain.replace_by("aten::gelu",
                              {Argument::of_value("self", x), Argument::of_text("approximate", "tanh")});
    });
  });
}

/// x · σ(x)
bool written_out_silu(Chain& whole) {
  return whole.take_product(whole.result(), [](Chain& chain, ValueId x, ValueId gate) {
    const Node* sigmoid = chain.take(gate, {"aten::sigmoid"});
    return sigmoid != nullptr && sigmoid->value_of("self") == x && chain.traced(x).is_floating_tensor() &&
           chain.replace_by("aten::silu", {Argument::of_value("self", x)});
  });
}

/// Without running statistics, it is GroupNorm with a group for each channel.
bool instance_norm(Chain& chain) {
  const Node* norm = chain.take(chain.result(), {"aten::instance_norm"});
  if (norm == nullptr || norm->value_of("running_mean") != no_value ||
      norm->value_of("running_var") != no_value || number_in(*norm, "use_input_stats") != 1)
    return false;
  const std::vector<Extent>& shape = chain.traced(norm->value_of("input")).shape;
  if (shape.size() < 3 || !shape[1].symbol.empty()) return false;
  std::vector<Argument> arguments = some_of(*norm, {"input", "weight", "bias", "eps"});
  arguments.push_back(Argument::of_literal("num_groups", shape[1].least));
  return chain.replace_by("aten::group_norm", arguments);
}

}  // namespace

void simplify(Graph& graph) {
  drop_idle_calls(graph);
  replace_chains(graph, {flattened_product, plain_product, written_out_gelu, written_out_silu, instance_norm,
                         written_out_attention});
}

bool open_head(Graph& graph) {
  if (graph.outputs.size() != 1 || graph.nodes.empty()) return false;
  const Node& last = graph.nodes.back();
  const ValueId input = last.value_of("input");
  const ValueId weight = last.value_of("weight");
  const ValueId bias = last.value_of("bias");
  if (last.target != "aten::linear" || last.results.size() != 1 ||
      last.results[0] != std::vector{graph.outputs[0].value} || input == no_value || weight == no_value ||
      graph.values[weight].shape.size() != 2 || (bias != no_value && graph.values[bias].shape.size() != 1))
    return false;
  graph.outputs = {{"features", input}, {"projection", weight}};
  if (bias != no_value) graph.outputs.push_back({"bias", bias});
  graph.nodes.pop_back();
  return true;
}

}  // namespace exported
