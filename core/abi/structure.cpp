#include "abi/structure.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace graft::core {
namespace {

void add_unique(std::set<std::string>& names, const std::string& name, const char* noun) {
  if (name.empty() || name.find_first_of("./") != std::string::npos)
    throw Error("'", name, "' cannot name a ", noun, ": a name is not empty, and has no dot or slash");
  if (!names.insert(name).second) throw Error("the ", noun, " '", name, "' is declared twice");
}

}  // namespace

void Structure::complete() {
  if (networks.empty()) networks.emplace_back("model");
  if (stages.empty()) stages.push_back({.name = "step"});
  if (stages.size() == 1 && stages[0].phases.empty()) {
    for (const std::string& network : networks) stages[0].phases.push_back({network, network});
  }

  std::set<std::string> network_names;
  std::set<std::string> stage_names;
  std::set<std::string> phase_names;
  std::set<std::string> slot_names;
  for (const std::string& network : networks) add_unique(network_names, network, "network");
  if (network_names.contains("losses"))
    throw Error("'losses' cannot name a network: checkpoints keep the state of losses there");
  for (const Stage& stage : stages) {
    add_unique(stage_names, stage.name, "stage");
    if (stage.phases.empty()) throw Error("the stage '", stage.name, "' has no phase");
    for (const Phase& phase : stage.phases) {
      add_unique(phase_names, phase.name, "phase");
      if (!network_names.contains(phase.network)) {
        throw Error("the phase '", phase.name, "' trains '", phase.network,
                    "', which is no declared network");
      }
    }
  }
  for (Slot& slot : slots) {
    add_unique(slot_names, slot.name, "slot");
    if (slot.phase.empty()) slot.phase = stages[0].phases[0].name;
    if (!phase_names.contains(slot.phase))
      throw Error("the slot '", slot.name, "' belongs to '", slot.phase, "', which is no declared phase");
  }
}

const Slot* Structure::find_slot(const std::string& name) const {
  const auto found = std::ranges::find(slots, name, &Slot::name);
  return found == slots.end() ? nullptr : &*found;
}

bool Structure::trains(const std::string& network) const {
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    return std::ranges::count(stage.phases, network, &Phase::network) > 0;
  });
}

int64_t Structure::batches_per_step() const { return std::ranges::max(stages, {}, &Stage::repeat).repeat; }

}  // namespace graft::core
