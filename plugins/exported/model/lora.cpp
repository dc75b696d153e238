#include "model/lora.h"

#include <fnmatch.h>

#include <cmath>
#include <ranges>

namespace exported {
namespace {

/// "*.fc" also fits a module "fc" at the top.
bool fits(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch(pattern.c_str(), ('.' + name).c_str(), 0) == 0;
}

std::string module_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

/// A call that multiplies its input by a matrix.
struct Product {
  ValueId input = no_value;
  ValueId weight = no_value;
  bool transposed = false;
};

Product product_of(const Node& node) {
  if (node.results.size() != 1 || node.results[0].size() != 1 || node.results[0][0] == no_value) return {};
  if (node.target == "aten::linear") return {node.value_of("input"), node.value_of("weight"), false};
  if (node.target == "aten::addmm" && node.find("alpha") == nullptr)
    return {node.value_of("mat1"), node.value_of("mat2"), true};
  return {};
}

bool can_adapt(const Weight& weight) {
  return weight.kind == State::Kind::parameter && is_floating(weight.dtype) && weight.shape.size() >= 2 &&
         !weight.fresh_bound;
}

/// The weights that a pattern of model.lora.match or model.lora.train selects.
std::vector<std::string> select(const Weights& weights, const char* key, const std::string& pattern,
                                const std::function<bool(const Weight&)>& is_candidate) {
  std::vector<std::string> chosen;
  std::vector<std::string> others;
  for (const Weight& weight : weights.all()) {
    if (!is_candidate(weight)) continue;
    const auto is_named = [&](const std::string& name) {
      return fits(pattern, name) || fits(pattern, module_of(name));
    };
    if (std::ranges::any_of(weight.names, is_named)) {
      chosen.push_back(weight.name());
    } else {
      others.push_back(module_of(weight.name()));
    }
  }
  if (chosen.empty())
    throw InputError("model.lora.", key, " has '", pattern, "', which fits none of: ", listed(others));
  return chosen;
}

}  // namespace

/// A product y = x·Wᵀ becomes y + scale·(x·Aᵀ)·Bᵀ, which spares backward the gradient of the whole weight.
/// Any other reader of W, such as a convolution or an embedding, gets the merged weight.
class Lora::Rewriter {
 public:
  Rewriter(const Lora& lora, Graph& graph) : scale_(lora.scale_), graph_(&graph) {
    for (const State& state : std::vector(graph.state)) {
      const auto adapter = lora.adapters_.find(state.name);
      if (adapter == lora.adapters_.end()) continue;
      uses_[state.value] = {&adapter->second, add_state(adapter->second.a, state.value),
                            add_state(adapter->second.b, state.value)};
    }
  }

  void rewrite() {
    for (Node& node : std::exchange(graph_->nodes, {})) {
      const Product product = product_of(node);
      const auto use = uses_.find(product.weight);
      if (use != uses_.end() && product.input != no_value && !uses_.contains(product.input) &&
          use->second.adapter->transposed == product.transposed) {
        add_branch(std::move(node), product.input, use->second);
        continue;
      }
      for (Argument& argument : node.arguments) {
        for (Operand& item : argument.items) item.value = merged(item.value);
      }
      graph_->nodes.push_back(std::move(node));
    }
    graph_->nodes.insert(graph_->nodes.begin(), merges_.begin(), merges_.end());
  }

 private:
  struct Use {
    const Adapter* adapter;
    ValueId a;
    ValueId b;
    ValueId merged = no_value;
  };

  ValueId add_state(const std::string& name, ValueId weight) {
    const ValueId value = graph_->add({.is_tensor = true, .dtype = graph_->values[weight].dtype});
    graph_->state.push_back({State::Kind::parameter, name, value});
    return value;
  }

  ValueId append(std::vector<Node>& nodes, const char* target, std::vector<Argument> arguments,
                 const Origin& origin) {
    const ValueId result = graph_->add({.is_tensor = true});
    nodes.push_back(Node::call(target, std::move(arguments), result, origin));
    return result;
  }

  std::vector<Argument> scaled_sum(ValueId base, ValueId change) const {
    return {Argument::of_value("self", base), Argument::of_value("other", change),
            Argument::of_literal("alpha", scale_)};
  }

  void add_branch(Node node, ValueId input, const Use& use) {
    std::vector<Node>& nodes = graph_->nodes;
    const Origin origin = node.origin;
    const ValueId base = graph_->add({.is_tensor = true});
    const ValueId result = std::exchange(node.results[0][0], base);
    nodes.push_back(std::move(node));
    for (const ValueId factor : {use.a, use.b}) {
      input = append(nodes, "aten::linear",
                     {Argument::of_value("input", input), Argument::of_value("weight", factor)}, origin);
    }
    nodes.push_back(Node::call("aten::add.Tensor", scaled_sum(base, input), result, origin));
  }

  ValueId merged(ValueId value) {
    const auto found = uses_.find(value);
    if (found == uses_.end()) return value;
    Use& use = found->second;
    if (use.merged != no_value) return use.merged;
    ValueId change = append(merges_, "aten::mm",
                            {Argument::of_value("self", use.b), Argument::of_value("mat2", use.a)}, {});
    if (use.adapter->transposed)
      change = append(merges_, "aten::t", {Argument::of_value("self", change)}, {});
    change = append(merges_, "aten::reshape_as",
                    {Argument::of_value("self", change), Argument::of_value("other", value)}, {});
    return use.merged = append(merges_, "aten::add.Tensor", scaled_sum(value, change), {});
  }

  double scale_;
  Graph* graph_;
  std::map<ValueId, Use> uses_;  ///< By the value of the weight.
  std::vector<Node> merges_;
};

Lora::Lora(const graft::Options& options)
    : rank_(options.integer("lora.rank", 0, {0, 4096},
                            "Train adapters of this rank and freeze the rest; 0 trains all.")),
      scale_(options.real("lora.alpha", 0, graft::Range::at_least(0),
                          "Adapters are scaled by alpha / rank; 0 means the rank.")),
      match_(options.texts("lora.match",
                           "Patterns of the modules to adapt; by default all linear layers but the head.")),
      train_(options.texts("lora.train",
                           "Patterns of modules or parameters that are trained beside the adapters.")) {
  if (!is_on() && (scale_ != 0 || !match_.empty() || !train_.empty()))
    throw InputError("model.lora needs a rank, such as model.lora.rank=8.");
  scale_ = scale_ == 0 ? 1 : scale_ / static_cast<double>(rank_);
}

std::vector<std::string> Lora::choose(const Graph& graph, const std::vector<std::string>& head,
                                      const Weights& weights) const {
  std::vector<std::string> chosen;
  for (const std::string& pattern : match_)
    std::ranges::move(select(weights, "match", pattern, can_adapt), std::back_inserter(chosen));
  if (!match_.empty()) return chosen;

  const std::vector<std::string> names = state_names(graph);
  for (const Node& node : graph.nodes) {
    const ValueId value = product_of(node).weight;
    const Weight* weight = value == no_value ? nullptr : weights.find(names[value]);
    if (weight != nullptr && can_adapt(*weight) && weight->names.size() == 1 &&
        std::ranges::count(head, weight->name()) == 0)
      chosen.push_back(weight->name());
  }
  if (chosen.empty()) throw InputError("it has no linear layer to adapt; name modules in model.lora.match");
  return chosen;
}

void Lora::freeze(Weights& weights) const {
  for (Weight& weight : weights.all()) weight.trains = weight.fresh_bound.has_value();
  const auto is_trainable = [](const Weight& weight) {
    return weight.kind == State::Kind::parameter && is_floating(weight.dtype);
  };
  for (const std::string& pattern : train_) {
    for (const std::string& name : select(weights, "train", pattern, is_trainable))
      weights.at(name).trains = true;
  }
}

void Lora::add_adapters(const Graph& graph, const std::vector<std::string>& head, Weights& weights) {
  std::set<std::string> transposed;
  const std::vector<std::string> names = state_names(graph);
  for (const Node& node : graph.nodes) {
    if (const Product product = product_of(node); product.transposed && product.weight != no_value)
      transposed.insert(names[product.weight]);
  }
  const std::vector<std::string> chosen = choose(graph, head, weights);
  freeze(weights);

  for (const std::string& name : chosen) {
    const Weight weight = weights.at(name);
    const std::string stem = name.ends_with(".weight") ? module_of(name) + '.' : name + '_';
    const Adapter adapter{stem + "lora_A", stem + "lora_B",
                          transposed.contains(name) && weight.shape.size() == 2, weight.shape};
    if (!adapters_.emplace(name, adapter).second) continue;
    int64_t outputs = weight.shape[0];
    int64_t inputs = 1;
    for (const int64_t length : weight.shape | std::views::drop(1)) inputs *= length;
    if (adapter.transposed) std::swap(inputs, outputs);
    const double bound = 1 / std::sqrt(std::max(static_cast<double>(inputs), 1.0));
    weights.add(
        {State::Kind::parameter, {adapter.a}, DType::f32, {rank_, inputs}, true, weight.rate_scale, bound});
    weights.add(
        {State::Kind::parameter, {adapter.b}, DType::f32, {outputs, rank_}, true, weight.rate_scale, 0.0});
    adapter_names_.insert({adapter.a, adapter.b});
  }
}

void Lora::apply(Graph& graph) const { Rewriter(*this, graph).rewrite(); }

void Lora::merge(const Weights& weights, const graft::MapView& own, const graft::Map& tensors) const {
  for (const auto& [name, adapter] : adapters_) {
    const Tensor base = own[name];
    const Tensor change = own[adapter.b].matmul(own[adapter.a]);
    const Tensor merged = (base + scale_ * (adapter.transposed ? change.t() : change).reshape(adapter.shape))
                              .to(base.dtype())
                              .contiguous();
    for (const std::string& alias : weights.find(name)->names) tensors.set(alias, merged);
  }
}

}  // namespace exported
