#include "fusion/attention.h"

#include <cmath>

namespace exported {
namespace {

/// The heads of keys or values before each was repeated for a group of queries; or else the value itself.
ValueId take_repeats(Chain& chain, ValueId value, const Extent& heads) {
  Chain trial = chain;
  const Node* node = trial.take(value, {"aten::reshape", "aten::repeat_interleave.self_int"});
  if (node != nullptr && node->target == "aten::reshape") {
    if (chain.traced(node->value_of("self")).shape.size() != 5) return value;
    node = trial.take(node->value_of("self"), {"aten::expand"});
    if (node != nullptr) node = trial.take(node->value_of("self"), {"aten::unsqueeze"});
  }
  if (node == nullptr || number_in(*node, "dim") != (node->name() == "unsqueeze" ? 2 : 1)) return value;
  const std::vector<Extent>& few = chain.traced(node->value_of("self")).shape;
  const std::vector<Extent>& many = chain.traced(value).shape;
  const auto is_kept = [&](size_t axis) { return are_equal(few[axis], many[axis]); };
  if (few.size() != 4 || many.size() != 4 || !std::ranges::all_of(std::array{0, 2, 3}, is_kept) ||
      !are_equal(many[1], heads))
    return value;
  chain = std::move(trial);
  return node->value_of("self");
}

/// Wider heads, as in attention across channels, are better left to plain products.
constexpr int64_t widest_head = 256;

/// The value before a call that multiplies or divides it by a number, which goes into `scale`; or else the
/// value itself.
ValueId take_factor(Chain& chain, ValueId value, double& scale) {
  Chain trial = chain;
  const Node* node =
      trial.take(value, {"aten::mul.Tensor", "aten::mul.Scalar", "aten::div.Tensor", "aten::div.Scalar"});
  const double factor = node == nullptr ? 0 : number_in(*node, "other").value_or(0);
  if (!std::isnormal(factor)) return value;
  scale = node->name().starts_with("mul") ? scale * factor : scale / factor;
  chain = std::move(trial);
  return node->value_of("self");
}

/// Takes the scores, and replaces the chain. `arguments` are all but the query, key and scale.
bool take_scores(Chain& chain, ValueId scores, ValueId values, std::vector<Argument> arguments) {
  double scale = 1;
  const Node* product = chain.take(take_factor(chain, scores, scale), {"aten::matmul"});
  const Node* turned =
      product == nullptr ? nullptr : chain.take(product->value_of("other"), {"aten::transpose.int"});
  if (turned == nullptr) return false;
  const auto axis = [&](const char* name) { return std::fmod(number_in(*turned, name).value_or(0) + 4, 4); };
  const ValueId queries = take_factor(chain, product->value_of("self"), scale);
  const ValueId keys = take_factor(chain, turned->value_of("self"), scale);
  const auto is_heads = [&](ValueId value) {
    const Value& own = chain.traced(value);
    const std::vector<Extent>& result = chain.traced(chain.result()).shape;
    return own.dtype == DType::f32 && own.shape.size() == 4 && result.size() == 4 &&
           own.shape[3].most <= widest_head && are_equal(own.shape[0], result[0]) &&
           are_equal(own.shape[1], result[1]);
  };
  if (axis("dim0") + axis("dim1") != 5 || !std::ranges::all_of(std::array{queries, keys, values}, is_heads))
    return false;
  arguments.insert(arguments.end(),
                   {Argument::of_value("query", queries), Argument::of_value("key", keys),
                    Argument::of_value("value", values), Argument::of_literal("scale", scale)});
  return chain.replace_by("aten::scaled_dot_product_attention", arguments);
}

/// The same with a mask that is added, or that sets scores to minus infinity. A finite number in its place
/// would give a query that sees no key another gradient.
bool take_masked_scores(Chain& whole, ValueId masked, ValueId values,
                        const std::vector<Argument>& arguments) {
  const auto with_mask = [&](Chain& chain, ValueId scores, ValueId mask) {
    std::vector<Argument> all = arguments;
    all.push_back(Argument::of_value("attn_mask", mask));
    return std::ranges::equal(chain.traced(scores).shape, chain.traced(masked).shape, are_equal) &&
           take_scores(chain, scores, values, all);
  };
  const auto on_sum = [&](Chain& chain, ValueId scores, ValueId mask) {
    return chain.traced(mask).dtype == DType::f32 && chain.traced(mask).shape.size() >= 2 &&
           with_mask(chain, scores, mask);
  };
  if (whole.take_sum(masked, on_sum)) return true;
  const Node* fill = whole.take(masked, {"aten::masked_fill.Scalar"});
  if (fill == nullptr) return take_scores(whole, masked, values, arguments);
  const ValueId hidden = fill->value_of("mask");
  return number_in(*fill, "value") == -INFINITY && whole.traced(hidden).shape.size() >= 2 &&
         with_mask(whole, fill->value_of("self"),
                   whole.prepare("aten::logical_not", {Argument::of_value("self", hidden)}));
}

}  // namespace

bool written_out_attention(Chain& chain) {
  const Node* mix = chain.take(chain.result(), {"aten::matmul"});
  // LibTorch's operator keeps its result for the backward pass.
  if (mix == nullptr || chain.is_written(chain.result())) return false;
  ValueId weights = mix->value_of("self");
  std::vector<Argument> arguments;
  if (const Node* dropout = chain.take(weights, {"aten::dropout"})) {
    const std::optional<double> share = number_in(*dropout, "p");
    if (!share || number_in(*dropout, "train") != 1) return false;
    arguments.push_back(Argument::of_literal("dropout_p", *share));
    weights = dropout->value_of("input");
  }
  if (const Node* cast = chain.take(weights, {"aten::to.dtype", "aten::type_as"}))
    weights = cast->value_of("self");
  const Node* softmax = chain.take(weights, {"aten::softmax.int"});
  return softmax != nullptr && chain.traced(weights).dtype == DType::f32 &&
         is_last_axis(number_in(*softmax, "dim"), chain.traced(weights)) &&
         take_masked_scores(chain, softmax->value_of("self"), mix->value_of("other"), arguments);
}

bool attention(Chain& chain) {
  const Node* node = chain.take(chain.result(), {"aten::scaled_dot_product_attention"});
  if (node == nullptr) return false;
  const std::vector<Extent>& queries = chain.traced(node->value_of("query")).shape;
  if (queries.size() != 4) return false;
  std::vector<Argument> arguments = some_of(*node, {"query", "attn_mask", "dropout_p", "is_causal", "scale"});
  for (const char* name : {"key", "value"})
    arguments.push_back(Argument::of_value(name, take_repeats(chain, node->value_of(name), queries[1])));
  return chain.replace_by("graft::attention", arguments);
}

}  // namespace exported
