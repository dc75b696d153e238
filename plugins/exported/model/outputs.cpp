#include "model/outputs.h"

#include <array>

namespace exported {
namespace {

bool is_scalar(const Value& value) {
  return std::ranges::all_of(value.shape, [](const Extent& extent) { return extent.is(1); });
}

std::string outputs_text(const Graph& graph) {
  std::vector<std::string> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs)
    outputs.push_back(str('\'', output.name, "' ", to_string(graph.values[output.value].shape)));
  return outputs.empty() ? "no tensor" : listed(outputs);
}

}  // namespace

void choose_outputs(Graph& graph, const std::string& name, bool own_loss) {
  std::vector<Output> fitting = graph.outputs;
  std::erase_if(fitting, [&](const Output& output) {
    const Value& value = graph.values[output.value];
    return !value.is_floating_tensor() || (own_loss ? !is_scalar(value) : value.shape.empty());
  });
  const auto named = [&](const std::string& wanted) {
    return std::ranges::find(fitting, wanted, &Output::name);
  };
  auto chosen = name.empty() ? fitting.begin() : named(name);
  if (name.empty()) {
    for (const char* usual : {"prediction", "sample", "out", "logits", "loss"}) {
      if (named(usual) != fitting.end() && (own_loss == (usual == std::string_view("loss"))))
        chosen = named(usual);
    }
  }
  if (chosen == fitting.end()) {
    throw InputError("model.task needs ", own_loss ? "a scalar loss" : "an output with a row for each sample",
                     name.empty() ? "" : str(", and model.output calls it '", name, "'"), ", but it returns ",
                     outputs_text(graph));
  }

  std::vector<Output> outputs{*chosen};
  for (const Output& output : graph.outputs) {
    if (own_loss && output.name != chosen->name && is_scalar(graph.values[output.value]))
      outputs.push_back(output);
  }
  graph.outputs = std::move(outputs);
}

}  // namespace exported
