// What a model declares about itself: its networks, the order of its step, and its slots.
#pragma once

#include "config/option.h"

namespace graft::core {

struct Phase {
  std::string name;
  std::string network;
  bool retain_graph = false;
};

struct Stage {
  std::string name;
  int64_t repeat = 1;
  int64_t every = 1;
  std::vector<Phase> phases;
};

struct Slot {
  std::string name;
  std::string kind;
  std::string phase;
  std::string help;
};

struct Structure {
  std::vector<std::string> networks;
  std::vector<Stage> stages;
  std::vector<Slot> slots;
  /// Keys that each loss term may have, for the model's loss hook.
  std::vector<Option> term_options;
  /// What the user's config is merged over.
  Node defaults{.kind = Node::Kind::map};

  /// Fills in what was left out, and checks that all names refer to something.
  void complete();

  const Slot* find_slot(const std::string& name) const;
  /// Whether a phase trains the network.
  bool trains(const std::string& network) const;
  /// The batches that one step consumes: the most that a stage repeats.
  int64_t batches_per_step() const;
};

}  // namespace graft::core
