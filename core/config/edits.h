// What has been edited in a config, by comparing trees as they were written.
#pragma once

#include <functional>
#include <set>

#include "config/tree.h"

namespace graft::core {

/// The tree as JSON whose scalars are all strings. tree_of() reads it back.
Json written_values(const Node& tree);

/// The folders in which its relative paths start.
std::set<std::string> folders_of(const Node& tree);

/// Whether two spell the same, as `1e-3` and `0.001` do, or `64` and `[64]`. Keys may come in any order.
bool same_value(const Node& a, const Node& b);

/// Removes what `other` gives a value for, if `counts` accepts the pair, and the sections that this empties.
void subtract(Node& tree, const Node& other,
              const std::function<bool(const Node&, const Node&)>& counts = nullptr);

/// Moves the entry under a dotted key, if there is one, from one tree into the other.
void move_entry(Node& from, const std::string& dotted, Node& to);

/// A config file as it was when a resolved config was last made from it.
struct FileHistory {
  Node values;
  std::set<std::string> folders;
  Node overridden;                    ///< The keys that a command line has set since.
  std::set<std::string> fixed_paths;  ///< These do not follow the file when it moves.
};

/// Returns the entries of `file` that are new or have another value, and those whose relative path has moved
/// with the file. What was deleted from the file is deleted from `resolved`, unless it was overridden.
Node edits_since(const FileHistory& history, const Node& file, Node& resolved);

/// The entries of `file` that mean something else than those of `resolved`.
Node differing_entries(const Node& file, const Node& resolved);

}  // namespace graft::core
