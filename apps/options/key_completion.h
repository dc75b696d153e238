// Completes an override, `a.b=value`, from the declared options.
#pragma once

#include "config/tree.h"
#include "plugin/registry.h"

namespace graft::core {

/// What a word on the command line may become.
struct Completions {
  enum class Paths : uint8_t { none, folders, files };

  /// Whole words, each with its help. One that ends in '.' or '=' is still to be continued.
  std::map<std::string, std::string> words;
  /// What the shell is to offer besides, for the part of the word after any '='.
  Paths paths = Paths::none;
};

/// The next part of the key that `word` begins, or the values of its key. `config` says which components are
/// selected and what the user's entries are called; no plugin sees its values.
Completions complete_override(const std::string& word, Node config, Registry& registry);

}  // namespace graft::core
