#include "checkpoint/run_comparison.h"

#include <unordered_map>

#include "config/tree.h"

namespace graft::core {
namespace {

Json typed_values(const Node& node) {
  if (node.kind == Node::Kind::null) return nullptr;
  if (node.kind == Node::Kind::scalar) {
    const Json value = parse_json(node.text);
    return value.is_number() || value.is_boolean() ? value : Json(node.text);
  }
  Json values = node.is_map() ? Json::object() : Json::array();
  for (const Node& child : node.children) {
    if (node.is_map()) {
      append_member(values, child.key, typed_values(child));
    } else {
      values.push_back(typed_values(child));
    }
  }
  return values;
}

void for_each_leaf(const Json& value, const std::string& key,
                   const std::function<void(const std::string&, const Json&)>& visit) {
  const bool is_components =
      value.is_array() && !value.empty() && key != "changes" && std::ranges::all_of(value, &Json::is_object);
  if (value.is_object() || is_components) {
    for (const auto& item : value.items())
      for_each_leaf(item.value(), key.empty() ? item.key() : str(key, '.', item.key()), visit);
  } else if (!value.empty()) {  // A null or an empty list is as good as absent.
    visit(key, value);
  }
}

}  // namespace

Json read_run_config(const RunFolder& run) {
  const Node tree = parse_yaml(read_file(run.config(), largest_config), run.config(), run.path);
  if (!tree.is_map()) throw InputError(run.config(), " is not a config");
  return typed_values(tree);
}

Json differing_keys(const std::vector<Json>& configs) {
  std::vector<std::string> keys;
  std::unordered_map<std::string, std::vector<Json>> columns;
  for (size_t run = 0; run < configs.size(); ++run) {
    for_each_leaf(configs[run], "", [&](const std::string& key, const Json& value) {
      const auto [column, is_new] = columns.try_emplace(key, configs.size());
      if (is_new) keys.push_back(key);
      column->second[run] = value;
    });
  }
  Json differing = Json::object();
  for (const std::string& key : keys) {
    const std::vector<Json>& column = columns.at(key);
    if (std::ranges::adjacent_find(column, std::not_equal_to()) != column.end())
      append_member(differing, key, column);
  }
  return differing;
}

}  // namespace graft::core
