#include "config/tree.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/error.h"

namespace graft::core {
namespace {

bool names_another_component(const Node& base, const Node& over) {
  return std::ranges::any_of(std::array{"plugin", "source", "use"}, [&](const char* selector) {
    const Node* before = base.find(selector);
    const Node* after = over.find(selector);
    return before != nullptr && after != nullptr &&
           without_version(before->text) != without_version(after->text);
  });
}

void mark_children_stale(Node& node, uint64_t level_bit = 2) {
  for (Node& child : node.children) {
    child.stale |= level_bit;
    mark_children_stale(child, level_bit << 1);
  }
}

bool holds_null(const Node& node) {
  return node.kind == Node::Kind::null || std::ranges::any_of(node.children, holds_null);
}

Node override_value(const std::string& key, const std::string& text, const fs::path& folder) {
  Node value{.kind = Node::Kind::scalar, .text = text, .origin = "the command line", .folder = folder};
  const bool blank = text.find_first_not_of(" \t\r\n") == std::string::npos;
  // Only a list, a map, a quoted string or null is parsed: a path or pattern may hold ':', '#' or '*'.
  if (text == "null" || text == "~" || text.find_first_of("[{\"'") == 0)
    value = parse_yaml(text, value.origin, folder, false);
  const bool spells_null =
      lower_case(text).find("null") != std::string::npos || text.find('~') != std::string::npos;
  if (blank || (holds_null(value) && !spells_null)) {
    throw InputError("the command line: '", key, '=', text, "' lacks a value; is a shell variable unset? ",
                     "Write null for the default.");
  }
  return value;
}

void merge_by_index(Node& list, const Node& over) {
  for (const Node& entry : over.children) {
    const size_t index = std::stoul(entry.key);
    if (entry.kind == Node::Kind::null) {
      throw InputError(entry.origin, ": to remove an entry of ", list.key,
                       ", give the whole list without it.");
    }
    if (index > list.children.size()) {
      throw InputError(entry.origin, ": ", list.key, " has ", list.children.size(),
                       " entries, counted from 0, so ", index, " is neither one of them nor the next.");
    }
    if (index == list.children.size()) list.children.emplace_back();
    Node& item = list.children[index];
    if (entry.is_map()) item = as_component(std::move(item));
    merge(item, entry);
    item.key.clear();
  }
}

}  // namespace

bool is_by_index(const Node& node) {
  return node.is_map() && !node.children.empty() && std::ranges::all_of(node.children, [](const Node& child) {
           return !child.key.empty() && child.key.size() < 9 &&
                  child.key.find_first_not_of("0123456789") == std::string::npos;
         });
}

Node as_component(Node entry) {
  return entry.kind == Node::Kind::scalar ? nested("use", std::move(entry)) : entry;
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return is_map() && found != children.end() ? &*found : nullptr;
}

Node* Node::find(std::string_view name) { return const_cast<Node*>(std::as_const(*this).find(name)); }

const Node* Node::at(std::string_view dotted) const {
  const Node* node = this;
  for (const std::string& part : split(dotted, '.')) node = node == nullptr ? nullptr : node->find(part);
  return node;
}

void merge(Node& base, const Node& over) {
  if (is_by_index(over) && (base.kind == Node::Kind::scalar || base.find("use") != nullptr)) {
    // A list of one component needs no brackets.
    Node list{.kind = Node::Kind::list, .key = base.key, .origin = base.origin};
    list.children.push_back(std::move(base));
    list.children.front().key.clear();
    base = std::move(list);
  }
  if (base.kind == Node::Kind::list && is_by_index(over)) {
    merge_by_index(base, over);
    return;
  }
  if (!base.is_map() || !over.is_map()) {
    const bool removes =
        over.kind == Node::Kind::null && (base.kind != Node::Kind::null || base.may_be_unused);
    base = over;
    base.may_be_unused = over.may_be_unused || removes;
    return;
  }
  if (names_another_component(base, over)) mark_children_stale(base);
  base.stale = over.stale;
  base.may_be_unused = over.may_be_unused;
  std::unordered_map<std::string_view, const Node*> unmatched;
  for (const Node& child : over.children) unmatched[child.key] = &child;
  for (Node& existing : base.children) {
    if (const auto match = unmatched.extract(existing.key)) merge(existing, *match.mapped());
  }
  for (const Node& child : over.children) {
    if (unmatched.contains(child.key)) base.children.push_back(child);
  }
}

Node nested(const std::string& dotted, Node value) {
  const std::vector<std::string> parts = split(dotted, '.');
  for (size_t i = parts.size(); i-- > 0;) {
    if (parts[i].empty() || parts.size() > deepest_nesting)
      throw InputError("'", dotted, "' is not a config key; write it like train.steps");
    value.key = parts[i];
    Node parent{.kind = Node::Kind::map, .origin = value.origin, .folder = value.folder};
    parent.children.push_back(std::move(value));
    value = std::move(parent);
  }
  return value;
}

Node parse_overrides(std::span<const std::string> overrides, const fs::path& folder) {
  // Gathered first, so that `a.option=1 a.use=b` means the same in either order.
  Node all{.kind = Node::Kind::map};
  for (const std::string& override : overrides) {
    const size_t equals = override.find('=');
    if (equals == std::string::npos)
      throw InputError("'", override, "' is not an override; write it like train.steps=100");
    const std::string key = override.substr(0, equals);
    merge(all, nested(key, override_value(key, override.substr(equals + 1), folder)));
  }
  return all;
}

void apply_overrides(Node& root, std::span<const std::string> overrides) {
  merge(root, parse_overrides(overrides, fs::current_path()));
}

Node tree_of(const Json& json, const std::string& origin) {
  Node node{.origin = origin, .folder = fs::current_path(), .may_be_unused = json.is_null()};
  if (json.is_structured()) {
    node.kind = json.is_object() ? Node::Kind::map : Node::Kind::list;
    for (const auto& [key, value] : json.items()) {
      node.children.push_back(tree_of(value, origin));
      if (json.is_object()) node.children.back().key = key;
    }
  } else if (!json.is_null()) {
    node.kind = Node::Kind::scalar;
    node.text = json.is_string() ? json.get<std::string>() : json.dump();
  }
  return node;
}

std::vector<std::pair<std::string, const Node*>> leaves_of(const Node& tree) {
  std::vector<std::pair<std::string, const Node*>> leaves;
  for (const Node& child : tree.children) {
    if (!child.is_map()) {
      leaves.emplace_back(child.key, &child);
      continue;
    }
    for (const auto& [key, leaf] : leaves_of(child)) leaves.emplace_back(str(child.key, '.', key), leaf);
  }
  return leaves;
}

}  // namespace graft::core
