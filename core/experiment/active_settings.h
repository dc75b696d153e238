// The part of an experiment that can change while it runs, and what a change makes of it.
#pragma once

#include "data/transforms/chain.h"
#include "experiment/changes.h"
#include "experiment/settings.h"
#include "experiment/terms.h"
#include "optim/settings.h"

namespace graft::core {

struct ActiveSettings {
  /// Reads all but the terms' tensors, which are built later.
  ActiveSettings(const Section& root, const Structure& structure, const ComponentFinder& find);

  /// The resolved entries of data.train.transforms that also apply to the validation data.
  Json inherited_transforms() const;

  /// The plugins that the members below use, by the key of their section.
  std::map<std::string, Component> components;
  Settings settings;
  std::vector<Term> terms;
  std::map<std::string, OptimizerSettings> optimizers;
  DataTransforms transforms;
  /// The keys of the entries of log.reporters.
  std::vector<std::string> reporters;
  /// The whole resolved config, as it stands after the changes so far.
  Json in_effect;

 private:
  /// `find`, which also notes its results in `components`.
  ComponentFinder noting(const ComponentFinder& find);
};

/// Whether the change chooses the plugin of the section `key`, be it the one that it has.
bool names_use(const Change& change, const std::string& key);

/// Returns `before` with `change` applied. Fills `change.resolved` and, unless the change names
/// them, the hashes in `change.plugins`.
///
/// A term keeps its instance, and so its state, if only its weight, start or the model's options
/// for it change. Any plugin keeps its library unless the change names its `use`: then the plugin path
/// is searched anew, and a file that was built or rebuilt meanwhile is loaded beside the old one.
ActiveSettings apply_change(const ActiveSettings& before, Change& change, const Structure& structure,
                            const std::vector<fs::path>& search_path);

}  // namespace graft::core
