#include "archive/metadata.h"

namespace exported {
namespace {

constexpr size_t longest_name = 200;

std::string_view before(std::string_view text, std::string_view mark) {
  return text.substr(0, text.find(mark));
}

std::string_view after(std::string_view text, std::string_view mark) {
  const size_t place = text.find(mark);
  return place == std::string_view::npos ? "" : text.substr(place + mark.size());
}

/// From "key,path,class;key,path,class", the innermost last.
std::string_view innermost_module(std::string_view stack) {
  return before(after(stack.substr(stack.rfind(';') + 1), ","), ",");
}

/// The innermost frame of a Python traceback that is outside PyTorch, or else the outermost.
std::string source_line(std::string_view trace) {
  constexpr std::string_view lead = "File \"";
  std::string_view chosen;
  for (std::string_view rest = after(trace, lead); !rest.empty(); rest = after(rest, lead)) {
    const std::string_view frame = before(rest, lead);
    if (chosen.empty() || before(frame, "\"").find("/torch/") == std::string_view::npos) chosen = frame;
  }
  if (chosen.empty()) return "";
  const std::string_view path = before(chosen, "\"");
  std::string_view code = before(after(chosen, "\n"), "\n");
  code.remove_prefix(std::min(code.find_first_not_of(' '), code.size()));
  return str(path.substr(path.rfind('/') + 1, longest_name), ':',
             before(after(chosen, ", line "), ",").substr(0, 10), code.empty() ? "" : ": ",
             code.substr(0, longest_name));
}

/// The keys of a node of a pytree: a dict's or a ModelOutput's own, or a named tuple's fields.
Json keys_of(const Json& tree, const Json& graph_module) {
  const Json& context = tree.at("context");
  if (!context.is_string()) return context;
  if (tree.at("type") == "collections.namedtuple")
    return graph_module.at("treespec_namedtuple_fields").at(as_text(context)).at("field_names");
  if (!as_text(context).starts_with('[')) return nullptr;
  const Json keys = parse_json(as_text(context));
  return !keys.empty() && keys[0].is_array() ? keys[0]
                                             : keys;  // A dataclass also lists its fields that are None.
}

void add_leaves(const Json& tree, const std::string& name, const Json& graph_module,
                std::vector<std::string>& names) {
  if (tree.at("type").is_null()) {
    names.push_back(name.empty() ? "0" : name);
    return;
  }
  const Json::array_t& children = as_list(tree.at("children_spec"));
  const Json keys = children.empty() ? Json() : keys_of(tree, graph_module);
  for (size_t i = 0; i < children.size(); ++i) {
    const bool is_named = keys.is_array() && keys.size() == children.size() && keys[i].is_string();
    const std::string key = is_named ? as_text(keys[i]) : std::to_string(i);
    add_leaves(children[i], str(name, name.empty() ? "" : ".", key).substr(0, longest_name), graph_module,
               names);
  }
}

}  // namespace

Origin origin_of(const Json& node) {
  const Json& metadata = node.at("metadata");
  const std::string stack = metadata.value("nn_module_stack", "");
  return {std::string(innermost_module(stack).substr(0, longest_name)),
          source_line(metadata.value("stack_trace", ""))};
}

std::vector<std::string> output_names(const Json& graph_module) {
  const Json spec =
      parse_json(as_text(graph_module.at("module_call_graph").at(0).at("signature").at("out_spec")));
  std::vector<std::string> names;
  add_leaves(spec.at(1), "", graph_module, names);
  return names;
}

}  // namespace exported
