#include "fusion/chain.h"

#include <cmath>
#include <map>
#include <utility>

#include "graph/arithmetic.h"

namespace exported {

class ChainFinder {
 public:
  explicit ChainFinder(Graph& its_graph)
      : graph(&its_graph),
        writes_(its_graph),
        makers_(graph->values.size(), none),
        readers_(makers_.size()),
        is_gone_(graph->nodes.size()) {
    // A fused chain rounds less often. So where the model itself asks for autocast, its calls stay apart, and
    // round where PyTorch's do.
    std::vector<bool> rounds{false};  // For each mode that is open.
    for (size_t index = 0; const Node& node : graph->nodes) {
      if (node.kind == Node::Kind::grad_mode) rounds.push_back(rounds.back());
      if (node.kind == Node::Kind::autocast)
        rounds.push_back(static_cast<DType>(node.arguments[0].single().literal.as.integer) != DType::f32);
      if (node.kind == Node::Kind::end_mode) rounds.pop_back();
      node.for_each_input([&](ValueId value) { ++readers_[value]; });
      if (result_of(node) != no_value && !rounds.back()) makers_[result_of(node)] = index;
      ++index;
    }
    for (const Output& output : graph->outputs) ++readers_[output.value];
  }

  /// The call that a chain may take for this value, or `none`.
  size_t maker_of(ValueId value, bool ends_chain) const {
    if (value >= makers_.size() || makers_[value] == none || is_gone_[makers_[value]]) return none;
    return ends_chain || readers_[value] == 1 ? makers_[value] : none;
  }

  const Writes& writes() const { return writes_; }

  void run(const std::vector<Pattern>& patterns) {
    std::map<size_t, std::vector<Node>> replacements;
    for (size_t last = graph->nodes.size(); last-- > 0;) {
      for (const Pattern& pattern : patterns) {
        Chain chain(*this, result_of(graph->nodes[last]));
        if (is_gone_[last] || !pattern(chain) || !can_move_to(last, chain)) continue;
        for (const size_t index : chain.taken_) is_gone_[index] = true;
        graph->values.resize(graph->values.size() + chain.new_values_, {.is_tensor = true});
        replacements[last] = std::move(chain.replacement_);
      }
    }
    for (size_t index = 0; Node& node : std::exchange(graph->nodes, {})) {
      if (!is_gone_[index]) graph->nodes.push_back(std::move(node));
      if (const auto found = replacements.find(index++); found != replacements.end())
        std::ranges::move(found->second, std::back_inserter(graph->nodes));
    }
  }

  static constexpr size_t none = std::numeric_limits<size_t>::max();
  Graph* graph;

 private:
  static ValueId result_of(const Node& node) {
    const bool has_one =
        node.kind == Node::Kind::call && node.results.size() == 1 && node.results[0].size() == 1;
    return has_one ? node.results[0][0] : no_value;
  }

  /// Whether all of the chain may run in the place of its last call, and keep its inputs for the backward
  /// pass.
  bool can_move_to(size_t last, const Chain& chain) const {
    const auto is_taken = [&](size_t index) { return std::ranges::count(chain.taken_, index) > 0; };
    bool can = true;
    std::vector<ValueId> statistics;
    for (const size_t index : chain.taken_) {
      const Node& node = graph->nodes[index];
      node.for_each_input(
          [&](ValueId value) { can = can && (is_taken(makers_[value]) || !writes_.after(index, value)); });
      for (const ValueId value : written_by(node)) {
        if (value == node.value_of("self")) {
          can = can && is_taken(makers_[value]);
        } else {
          statistics.push_back(value);
        }
      }
    }
    constexpr size_t longest = 256;
    const size_t first = std::ranges::min(chain.taken_);
    for (size_t index = first; can && index < last; ++index) {
      const Node& node = graph->nodes[index];
      can = last - first <= longest && (node.kind == Node::Kind::call || node.kind == Node::Kind::arithmetic);
      node.for_each_input([&](ValueId value) {
        for (const ValueId written : statistics)
          can = can && (is_taken(index) || !writes_.share_memory(value, written));
      });
    }
    return can;
  }

  Writes writes_;
  std::vector<size_t> makers_;
  std::vector<size_t> readers_;
  std::vector<bool> is_gone_;
};

std::optional<double> number_in(const Node& node, std::string_view argument, std::optional<double> absent) {
  const Argument* found = node.find(argument);
  if (found == nullptr) return absent;
  const Operand item = found->single();
  return item.value == no_value && is_number(item.literal) ? std::optional(real_of(item.literal))
                                                           : std::nullopt;
}

std::vector<int64_t> integers_in(const Node& node, std::string_view argument) {
  const Argument* found = node.find(argument);
  if (found == nullptr || found->form != GRAFT_VALUE_INTS) return {};
  std::vector<int64_t> integers;
  for (const Operand& item : found->items) {
    if (item.value != no_value) return {};
    integers.push_back(item.literal.as.integer);
  }
  return integers;
}

std::vector<Argument> some_of(const Node& node, std::initializer_list<std::string_view> names) {
  std::vector<Argument> found;
  std::ranges::copy_if(node.arguments, std::back_inserter(found), [&](const Argument& argument) {
    return std::ranges::count(names, argument.name) > 0;
  });
  return found;
}

bool is_last_axis(std::optional<double> axis, const Value& of) {
  return axis == -1 || axis == static_cast<double>(of.shape.size()) - 1;
}

bool are_equal(const Extent& one, const Extent& other) {
  return one.symbol == other.symbol && (!one.symbol.empty() || one.least == other.least);
}

const Node* Chain::take(ValueId value, std::initializer_list<std::string_view> targets) {
  const size_t index = finder_->maker_of(value, taken_.empty());
  if (index == ChainFinder::none) return nullptr;
  const Node& node = finder_->graph->nodes[index];
  std::string target = node.target;
  if (node.name().ends_with('_')) target.erase(target.rfind(':') + node.name().size(), 1);
  if (std::ranges::count(targets, target) == 0) return nullptr;
  taken_.push_back(index);
  return &node;
}

bool Chain::take_either_way(ValueId value, std::string_view target,
                            const std::function<bool(Chain&, ValueId, ValueId)>& match) {
  for (const auto& [one, other] : {std::pair("self", "other"), std::pair("other", "self")}) {
    Chain trial = *this;
    const Node* node = trial.take(value, {target});
    const auto is_tensor = [&](const char* name) {
      return node->value_of(name) != no_value && traced(node->value_of(name)).is_tensor;
    };
    if (node == nullptr || number_in(*node, "alpha", 1) != 1 || !is_tensor(one) || !is_tensor(other))
      return false;
    if (!match(trial, node->value_of(one), node->value_of(other))) continue;
    *this = std::move(trial);
    return true;
  }
  return false;
}

bool Chain::take_sum(ValueId value, const std::function<bool(Chain&, ValueId, ValueId)>& match) {
  return take_either_way(value, "aten::add.Tensor", match);
}

bool Chain::take_product(ValueId value, const std::function<bool(Chain&, ValueId, ValueId)>& match) {
  return take_either_way(value, "aten::mul.Tensor", match);
}

ValueId Chain::take_with(ValueId value, std::initializer_list<std::string_view> targets, double number) {
  const Node* node = take(value, targets);
  // Models write their constants with at least the digits of a float.
  const bool fits = node != nullptr && number_in(*node, "alpha", 1) == 1 &&
                    std::abs(number_in(*node, "other").value_or(NAN) - number) <= 1e-7 * number;
  return fits ? node->value_of("self") : no_value;
}

ValueId Chain::take_sum_with(ValueId value, double number) {
  return take_with(value, {"aten::add.Tensor", "aten::add.Scalar"}, number);
}

ValueId Chain::take_product_with(ValueId value, double number) {
  return take_with(value, {"aten::mul.Tensor", "aten::mul.Scalar"}, number);
}

const Value& Chain::traced(ValueId value) const {
  static const Value unknown;
  return value < finder_->graph->values.size() ? finder_->graph->values[value] : unknown;
}

bool Chain::is_written(ValueId value) const { return finder_->writes().ever(value); }

ValueId Chain::prepare(std::string target, std::vector<Argument> arguments) {
  replace_by(std::move(target), std::move(arguments));
  return replacement_.back().results[0][0] = finder_->graph->values.size() + new_values_++;
}

bool Chain::replace_by(std::string target, std::vector<Argument> arguments) {
  std::erase_if(arguments, [](const Argument& argument) {
    return argument.form == GRAFT_VALUE_DEFAULT && argument.single().value == no_value &&
           argument.single().literal.kind == GRAFT_VALUE_NONE;
  });
  const Origin& origin = finder_->graph->nodes[std::ranges::min(taken_)].origin;
  replacement_.push_back(Node::call(std::move(target), std::move(arguments), result_, origin));
  return true;
}

void replace_chains(Graph& graph, const std::vector<Pattern>& patterns) { ChainFinder(graph).run(patterns); }

}  // namespace exported
