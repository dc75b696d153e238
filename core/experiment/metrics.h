// The `metrics` section: which plugin scores what in a validation.
#pragma once

#include "plugin/model.h"

namespace graft::core {

struct MetricEntry {
  MetricEntry(const Section& section, std::string entry_name, const Model& model, Registry& registry);

  bool reads_samples() const { return slot.empty(); }

  std::string name;
  std::string kind;  ///< Of its input.
  std::string slot;
  std::string artefact;  ///< Which of the sample hook's it reads; "" for the first of pictures or sound.
  std::shared_ptr<InstanceOf<graft_metric>> plugin;
};

std::vector<MetricEntry> read_metrics(const Section& metrics, const Model& model, Registry& registry);

}  // namespace graft::core
