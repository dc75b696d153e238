// The JSON of a .pt2 archive: its graph, its guards and its index of tensors. Also a tokenizer.json.
#include <cstdlib>

#include "archive/payloads.h"
#include "archive/read_graph.h"
#include "archive/vocabulary.h"
#include "fuzz.h"
#include "graph/guards.h"

namespace graft::core {
namespace {

/// The interpreter relies on this.
void require_known_values(const exported::Graph& graph) {
  const auto check = [&](exported::ValueId value) {
    if (value >= graph.values.size()) std::abort();
  };
  for (const exported::Node& node : graph.nodes) {
    node.for_each_input(check);
    node.for_each_result(check);
  }
  for (const exported::State& state : graph.state) check(state.value);
  for (const exported::Output& output : graph.outputs) check(output.value);
  std::ranges::for_each(graph.inputs, check);
}

void read_document(std::string_view text) {
  if (text.find("\"graph_module\"") != std::string_view::npos) {
    require_known_values(exported::read_graph(text));
  } else if (text.find("\"vocab\"") != std::string_view::npos) {
    exported::Vocabulary::parse(text).decode(std::array<int64_t, 5>{0, 1, 2, 3, -1});
  } else if (!text.starts_with('{')) {
    exported::guard_fails(text, {{"x", {4, 3}}});
  } else {
    const exported::Payloads payloads = exported::read_payloads(text);
    for (const auto& [name, payload] : payloads) {
      if (payload.bytes_spanned() < 0) std::abort();
    }
    exported::with_payloads(text, payloads);
  }
}

}  // namespace

void fuzz(std::string_view bytes) {
  try {
    read_document(bytes);
  } catch (const graft::InputError& error) {
    throw InputError(error.what());
  }
}

}  // namespace graft::core
