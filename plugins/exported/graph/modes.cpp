#include "graph/modes.h"

#include "graph/arithmetic.h"
#include "graph/operators.h"

namespace exported {
namespace {

/// Whether the argument of a call follows Module.training.
bool is_mode_flag(const Node& node, const Argument& argument) {
  if (argument.name != "train" && argument.name != "training" && argument.name != "use_input_stats")
    return false;
  // Without running statistics, a normalisation uses those of the batch in either mode.
  return node.name().find("_norm") == std::string_view::npos || node.value_of("running_mean") != no_value;
}

bool is_on(const Argument& argument) {
  const graft_value value = argument.single().literal;
  return !is_number(value) || real_of(value) != 0;
}

const Argument* mode_flag(const Node& node) {
  const auto flag = std::ranges::find_if(
      node.arguments, [&](const Argument& argument) { return is_mode_flag(node, argument); });
  return flag == node.arguments.end() ? nullptr : &*flag;
}

bool draws(const Node& node) {
  if (node.kind != Node::Kind::call) return false;
  const Schema& schema = schema_of(node);
  const auto has = [&](const char* name) { return schema.position(name) < schema.parameters.size(); };
  if (!schema.random) return false;
  for (const char* name : {"train", "training", "dropout_p"}) {
    if (has(name)) return node.find(name) != nullptr && is_on(*node.find(name));
  }
  return true;
}

}  // namespace

ExportMode mode_of(const Graph& graph) {
  bool training = false;
  bool evaluation = false;
  for (const Node& node : graph.nodes) {
    if (const Argument* flag = mode_flag(node)) (is_on(*flag) ? training : evaluation) = true;
    if (const Argument* share = node.find("dropout_p"); share != nullptr && is_on(*share)) training = true;
    if (node.name().ends_with("_no_training")) evaluation = true;
  }
  if (training) return evaluation ? ExportMode::mixed : ExportMode::training;
  return evaluation ? ExportMode::evaluation : ExportMode::unknown;
}

bool updates_statistics(const Node& node) {
  const Argument* flag = mode_flag(node);
  return flag != nullptr && is_on(*flag) && node.value_of("running_mean") != no_value;
}

void turn_training_off(Graph& graph) {
  for (Node& node : graph.nodes) {
    for (Argument& argument : node.arguments) {
      if (is_mode_flag(node, argument)) argument = Argument::of_literal(argument.name, false);
      if (argument.name == "dropout_p") argument = Argument::of_literal(argument.name, 0.0);
    }
  }
}

const Node* find_randomness(const Graph& graph) {
  const auto found = std::ranges::find_if(graph.nodes, draws);
  return found == graph.nodes.end() ? nullptr : &*found;
}

}  // namespace exported
