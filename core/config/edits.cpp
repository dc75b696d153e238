#include "config/edits.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "base/file.h"
#include "base/system.h"
#include "config/length.h"

namespace graft::core {
namespace {

/// The entries of a section by name. Anything else has none.
template <class Tree>
class Entries {
 public:
  explicit Entries(Tree* section) {
    if (section == nullptr || !section->is_map()) return;
    for (Tree& child : section->children) by_name_.emplace(child.key, &child);
  }

  Tree* operator[](const std::string& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

 private:
  std::unordered_map<std::string, Tree*> by_name_;
};

bool is_section(const Node* node) { return node != nullptr && node->is_map(); }

Node empty_section(const Node& like) {
  return {.kind = Node::Kind::map, .key = like.key, .origin = like.origin, .folder = like.folder};
}

std::string as_path(const std::string& text, const fs::path& folder) {
  return normal_path(written_path(text, folder));
}

/// `b` may be the resolved form of `a`.
bool same_scalar(const Node& a, const Node& b, bool resolved) {
  if (a.text == b.text) return true;
  if (const std::optional<double> number = parse_number(a.text);
      number && std::abs(*number) < 0x1p53 && number == parse_number(b.text))
    return true;
  if (!resolved) return false;
  if (b.text.starts_with('/')) return as_path(a.text, a.folder) == b.text;
  if (b.text == "true" || b.text == "false") {
    return std::ranges::count(split(b.text == "true" ? "true yes on 1" : "false no off 0", ' '),
                              lower_case(a.text)) > 0;
  }
  const std::optional<Length> length = parse_length(a.text);
  return length && length->unit == Length::Unit::steps && length->amount == parse_number(b.text);
}

bool same_tree(const Node& a, const Node& b, bool resolved) {
  using enum Node::Kind;
  if (a.kind == scalar && b.kind == list)
    return b.children.size() == 1 && same_tree(a, b.children[0], resolved);
  if (a.kind == list && b.kind == scalar)
    return a.children.size() == 1 && same_tree(a.children[0], b, resolved);
  if (a.kind != b.kind || a.children.size() != b.children.size()) return false;
  if (a.kind == scalar) return same_scalar(a, b, resolved);
  const Entries others(&b);
  for (size_t i = 0; i < a.children.size(); ++i) {
    const Node* other = a.is_map() ? others[a.children[i].key] : &b.children[i];
    if (other == nullptr || !same_tree(a.children[i], *other, resolved)) return false;
  }
  return true;
}

/// Leaves of `resolved` only what was overridden. Returns whether anything is left.
bool keep_overridden(Node& resolved, const Node* overridden) {
  if (!is_section(overridden) || !resolved.is_map()) return overridden != nullptr;
  const Entries kept(overridden);
  std::vector<Node> rest;
  for (Node& child : resolved.children) {
    if (keep_overridden(child, kept[child.key])) rest.push_back(std::move(child));
  }
  resolved.children = std::move(rest);
  return !resolved.children.empty();
}

class FileComparison {
 public:
  explicit FileComparison(const FileHistory& history) : history_(&history) {}

  /// The four trees are at the same key. With `restate`, entries count even if they are as before.
  Node edits(const Node& before, const Node& now, Node* resolved, const Node* overridden,
             bool restate) const {
    if (is_section(resolved)) follow_deletions(before, now, *resolved, overridden);
    const Entries old_entries(&before);
    const Entries resolved_entries(resolved);
    const Entries overridden_entries(overridden);
    // Naming another component hides all that the section held, so the file's own options are given again.
    restate = restate || names_new_component(before, now);
    Node found = empty_section(now);
    for (const Node& entry : now.children) {
      const Node* old = old_entries[entry.key];
      Node* saved = resolved_entries[entry.key];
      const Node* given = overridden_entries[entry.key];
      if (entry.is_map() && is_section(old)) {
        // A section that an override has removed stays so.
        if (given != nullptr && !given->is_map() && !is_section(saved)) continue;
        Node below = edits(*old, entry, saved, given, restate);
        if (!below.children.empty()) found.children.push_back(std::move(below));
      } else if (old == nullptr || !same_value(*old, entry) ||
                 (saved != nullptr && has_moved(entry, *saved))) {
        found.children.push_back(entry);
      } else if (restate) {
        found.children.push_back(given != nullptr && saved != nullptr ? *saved : entry);
      }
    }
    return found;
  }

 private:
  static bool names_new_component(const Node& before, const Node& now) {
    return std::ranges::any_of(std::array{"plugin", "source", "use"}, [&](const char* selector) {
      const Node* old = before.find(selector);
      const Node* name = now.find(selector);
      return name != nullptr && (old == nullptr || old->text != name->text);
    });
  }

  static void follow_deletions(const Node& before, const Node& now, Node& resolved, const Node* overridden) {
    const Entries old_entries(&before);
    const Entries entries(&now);
    const Entries overridden_entries(overridden);
    std::vector<Node> rest;
    for (Node& child : resolved.children) {
      const bool deleted = old_entries[child.key] != nullptr && entries[child.key] == nullptr;
      if (!deleted || keep_overridden(child, overridden_entries[child.key])) rest.push_back(std::move(child));
    }
    resolved.children = std::move(rest);
  }

  /// Whether `saved` is where the same words led from the file's old place, and they now lead to another
  /// file.
  bool has_moved(const Node& entry, const Node& saved) const {
    if (saved.kind == Node::Kind::list) {
      for (size_t i = 0; i < saved.children.size(); ++i) {
        if (has_moved(i < entry.children.size() ? entry.children[i] : entry, saved.children[i])) return true;
      }
      return false;
    }
    if (entry.text.empty() || !saved.text.starts_with('/') || history_->fixed_paths.contains(saved.text))
      return false;
    const fs::path path = as_path(entry.text, entry.folder);
    const bool is_pattern = entry.text.find_first_of("*?{") != std::string::npos;
    std::error_code ignored;
    return path != saved.text && fs::exists(is_pattern ? path.parent_path() : path, ignored) &&
           std::ranges::any_of(history_->folders, [&](const std::string& folder) {
             return as_path(entry.text, folder) == saved.text;
           });
  }

  const FileHistory* history_;
};

}  // namespace

Json written_values(const Node& tree) {
  if (tree.kind == Node::Kind::null) return nullptr;
  if (tree.kind == Node::Kind::scalar) return tree.text;
  Json json = tree.is_map() ? Json::object() : Json::array();
  for (const Node& child : tree.children) {
    if (tree.is_map()) {
      append_member(json, child.key, written_values(child));
    } else {
      json.push_back(written_values(child));
    }
  }
  return json;
}

std::set<std::string> folders_of(const Node& tree) {
  if (tree.kind == Node::Kind::scalar) return {tree.folder.string()};
  std::set<std::string> folders;
  for (const Node& child : tree.children) folders.merge(folders_of(child));
  return folders;
}

bool same_value(const Node& a, const Node& b) { return same_tree(a, b, /*resolved=*/false); }

void subtract(Node& tree, const Node& other, const std::function<bool(const Node&, const Node&)>& counts) {
  const Entries others(&other);
  std::vector<Node> rest;
  for (Node& child : tree.children) {
    const Node* match = others[child.key];
    bool goes = false;
    if (is_section(match) && child.is_map()) {
      subtract(child, *match, counts);
      goes = child.children.empty();
    } else if (match != nullptr) {
      goes = !counts || counts(child, *match);
    }
    if (!goes) rest.push_back(std::move(child));
  }
  tree.children = std::move(rest);
}

void move_entry(Node& from, const std::string& dotted, Node& to) {
  const Node* entry = from.at(dotted);
  if (entry == nullptr) return;
  merge(to, nested(dotted, *entry));
  subtract(from, nested(dotted, {}));
}

Node edits_since(const FileHistory& history, const Node& file, Node& resolved) {
  return FileComparison(history).edits(history.values, file, &resolved, &history.overridden, false);
}

Node differing_entries(const Node& file, const Node& resolved) {
  const Entries saved_entries(&resolved);
  Node found = empty_section(file);
  for (const Node& entry : file.children) {
    const Node* saved = saved_entries[entry.key];
    if (entry.is_map() && is_section(saved)) {
      Node below = differing_entries(entry, *saved);
      if (!below.children.empty()) found.children.push_back(std::move(below));
    } else if (!same_tree(entry, saved == nullptr ? Node() : *saved, /*resolved=*/true)) {
      found.children.push_back(entry);
    }
  }
  return found;
}

}  // namespace graft::core
