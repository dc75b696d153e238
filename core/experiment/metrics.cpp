#include "experiment/metrics.h"

namespace graft::core {
namespace {

std::string slots_text(const Structure& structure) {
  std::vector<std::string> slots;
  slots.reserve(structure.slots.size());
  for (const Slot& slot : structure.slots) slots.push_back(str(slot.name, " (", slot.kind, ')'));
  return slots.empty() ? "none" : join(slots);
}

}  // namespace

MetricEntry::MetricEntry(const Section& section, std::string entry_name, const Model& model,
                         Registry& registry)
    : name(std::move(entry_name)),
      slot(section.text(
          "slot", "",
          "The model's slot that it reads; by default its samples, or the first slot that fits.")),
      artefact(section.text(
          "artefact", "", "Which of the model's samples it reads; by default the first pictures or clips.")),
      plugin(std::make_shared<InstanceOf<graft_metric>>(
          registry.load("metric", section.text("use", name, "The metric; by default the entry's name.")),
          section)) {
  if (name.empty() || name.find_first_of("./") != std::string::npos || name == "loss")
    section.fail("", "cannot name a metric: a name has no dot or slash, and is not 'loss'.");
  plugin->require("update", plugin->table.update);
  plugin->require("compute", plugin->table.compute);

  const std::vector<std::string> kinds = read_strings(plugin->table.input_kinds);
  for (const std::string& wanted : kinds) {
    kind = wanted;
    if (kind == GRAFT_INPUT_SAMPLES && slot.empty() && model.can_sample()) return;
    for (const Slot& offered : model.structure().slots) {
      if (offered.kind != kind || (!slot.empty() && offered.name != slot)) continue;
      if (!artefact.empty())
        section.fail("artefact", str("has no effect, since the metric reads the slot '", offered.name, "'."));
      slot = offered.name;
      return;
    }
  }
  section.fail(
      slot.empty() ? "" : "slot",
      str(slot.empty() ? "finds nothing to read" : str("is '", slot, "'"), ": ", plugin->name(), " takes ",
          join(kinds, " or "), ", and the model's slots are: ", slots_text(model.structure()), '.'));
}

std::vector<MetricEntry> read_metrics(const Section& metrics, const Model& model, Registry& registry) {
  std::vector<MetricEntry> entries;
  for (const std::string& name : metrics.names()) entries.emplace_back(metrics[name], name, model, registry);
  return entries;
}

}  // namespace graft::core
