// The `changes` list: settings that change at given steps, planned ahead or by `graft set`.
#pragma once

#include "config/config.h"

namespace graft::core {

struct Change {
  int64_t step = 0;  ///< The first step with the new values.
  Node set;          ///< What is merged over the config.
  /// The hashes of the libraries that it loaded, by the name of the component.
  std::map<std::string, std::string> plugins;
  /// The time at which a running job accepted it, which also identifies it; "" if it was planned.
  std::string accepted;
  /// `set` by dotted keys, with values that mean the same from any folder. apply_change() fills it.
  Json resolved;

  /// As a config holds it.
  Json to_json() const;
  /// "a.b=1 c=2"
  std::string text() const;
};

/// A change that the job itself records, as of now.
Change accepted_change(int64_t step, Node set);

/// Reads a `changes` list, which may be null, and orders it by step.
std::vector<Change> read_changes(const Node* list);

/// Adds a change after all those of its step.
std::vector<Change>::iterator insert_change(std::vector<Change>& changes, Change change);

}  // namespace graft::core
