// A config as it was written: untyped text that remembers where each piece came from.
#pragma once

#include <span>

#include "base/json.h"
#include "base/text.h"

namespace graft::core {

/// A config file of more bytes is refused.
inline constexpr uint64_t largest_config = 1 << 20;

inline constexpr int deepest_nesting = 32;

struct Node {
  enum class Kind : uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;             ///< Its name in the map that holds it.
  std::string text;            ///< Of a scalar.
  std::vector<Node> children;  ///< Of a list or a map, in order.
  std::string origin;          ///< "file.yaml:12", or "the command line".
  fs::path folder;             ///< Where a relative path starts.
  /// Bit k is set if the section k levels up has named another `plugin`, `source` or `use` since
  /// this key was given. The new component never sees the key, but the host's own keys in that
  /// section (a term's `weight`, an optimizer's `schedule`) live on.
  uint64_t stale = 0;
  /// It is no mistake if nothing reads it: a null that has removed something, or a key that graft saved.
  bool may_be_unused = false;

  const Node* find(std::string_view name) const;
  Node* find(std::string_view name);
  /// Follows a dotted key.
  const Node* at(std::string_view dotted) const;
  bool is_map() const { return kind == Kind::map; }
};

/// Parses YAML. `name` is for messages, which add the line if `numbered`.
Node parse_yaml(const std::string& written, const std::string& name, const fs::path& folder,
                bool numbered = true);

/// Reads a config file, merged over those that it `extends`.
Node load_config_file(const fs::path& path);

/// "name@1.2" -> "name"
inline std::string without_version(const std::string& name) { return name.substr(0, name.find('@')); }

/// Merges `over` into `base`: maps key by key, a map of numbers into those entries of a list, and anything
/// else by replacement.
void merge(Node& base, const Node& over);

/// Whether it is a map whose keys all count entries, as `list.0.key=value` gives one.
bool is_by_index(const Node& node);

/// In a list of components, `name` stands for {use: name}.
Node as_component(Node entry);

/// `value` under a dotted key, inside as many maps as that takes.
Node nested(const std::string& dotted, Node value);

/// The scalars, lists and nulls of a tree, by dotted key.
std::vector<std::pair<std::string, const Node*>> leaves_of(const Node& tree);

/// Overrides of the form `a.b=value`, where the value is YAML, as one tree. Paths start in `folder`.
Node parse_overrides(std::span<const std::string> overrides, const fs::path& folder);

/// Merges the command line's overrides into `root`.
void apply_overrides(Node& root, std::span<const std::string> overrides);

/// Reads a resolved config, as a checkpoint stores it.
Node tree_of(const Json& json, const std::string& origin);

/// Writes a resolved config as YAML, which readers of YAML 1.1 and 1.2 take for the same values.
std::string to_yaml(const Json& json);

}  // namespace graft::core
