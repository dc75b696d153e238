// The part of an experiment that can change while it runs, and what a change makes of it.
#pragma once

#include "experiment/changes.h"
#include "experiment/settings.h"
#include "experiment/terms.h"
#include "optim/settings.h"

namespace graft::core {

struct ActiveSettings {
  /// Reads all but the terms' tensors, which are built later.
  ActiveSettings(const Section& root, const Structure& structure, const LossFinder& find);

  Settings settings;
  std::vector<Term> terms;
  std::map<std::string, OptimizerSettings> optimizers;
  /// The whole resolved config, as it stands after the changes so far.
  Json in_effect;
};

/// Returns `before` with `change` applied. Fills `change.resolved` and, unless the change names
/// them, the hashes in `change.plugins`.
///
/// A term keeps its instance, and so its state, if only its weight, start or the model's options
/// for it change. It keeps its library unless the change names its `use`: then the plugin path is
/// searched anew, and a file that was built or rebuilt meanwhile is loaded beside the old one.
ActiveSettings apply_change(const ActiveSettings& before, Change& change, const Structure& structure,
                            const std::vector<fs::path>& search_path);

}  // namespace graft::core
