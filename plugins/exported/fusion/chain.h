// Finding chains of calls in a graph, and putting others in their place.
#pragma once

#include <functional>
#include <optional>

#include "graph/passes.h"

namespace exported {

/// The number that an argument is, or `absent` if the call leaves it out. None if it is anything else.
std::optional<double> number_in(const Node& node, std::string_view argument,
                                std::optional<double> absent = {});
/// Empty unless it is a list of literal integers.
std::vector<int64_t> integers_in(const Node& node, std::string_view argument);
/// Those of a call's arguments that have these names.
std::vector<Argument> some_of(const Node& node, std::initializer_list<std::string_view> names);
bool is_last_axis(std::optional<double> axis, const Value& of);
/// Whether two axes have the same length in every run.
bool are_equal(const Extent& one, const Extent& other);

class ChainFinder;

/// A chain that is being matched, from its last call backwards. A copy lets a pattern try one way, and then
/// another.
class Chain {
 public:
  /// The value that the chain must give.
  ValueId result() const { return result_; }

  /// Adds the call that gives `value`, if that has one of these targets and nothing else reads the value. A
  /// call that works in place goes by the name of the one that does not.
  const Node* take(ValueId value, std::initializer_list<std::string_view> targets);

  /// Tries `match(chain, one, other)` on the operands of a sum or a product, in both orders.
  bool take_sum(ValueId value, const std::function<bool(Chain&, ValueId, ValueId)>& match);
  bool take_product(ValueId value, const std::function<bool(Chain&, ValueId, ValueId)>& match);
  /// The other operand of such a call with this number, or no_value.
  ValueId take_sum_with(ValueId value, double number);
  ValueId take_product_with(ValueId value, double number);

  /// As it was traced. Values that graft has added have no shape.
  const Value& traced(ValueId value) const;

  /// Whether the graph changes it in place, at any time.
  bool is_written(ValueId value) const;

  /// Adds a call that stands in for the chain, and returns true. Arguments without a value are left out.
  bool replace_by(std::string target, std::vector<Argument> arguments);
  /// Adds a call before that one, and returns its result.
  ValueId prepare(std::string target, std::vector<Argument> arguments);

 private:
  friend ChainFinder;

  Chain(const ChainFinder& finder, ValueId result) : finder_(&finder), result_(result) {}
  bool take_either_way(ValueId value, std::string_view target,
                       const std::function<bool(Chain&, ValueId, ValueId)>& match);
  ValueId take_with(ValueId value, std::initializer_list<std::string_view> targets, double number);

  const ChainFinder* finder_;
  ValueId result_;
  std::vector<size_t> taken_;
  std::vector<Node> replacement_;
  size_t new_values_ = 0;
};

/// Takes the calls that lead to `chain.result()`, and returns what `replace_by` does; or else false.
using Pattern = std::function<bool(Chain&)>;

/// Replaces each chain that one of the patterns fits, wherever that changes no result. Of chains that
/// overlap, the one that ends later wins, and then the earlier pattern.
void replace_chains(Graph& graph, const std::vector<Pattern>& patterns);

}  // namespace exported
