// Everything that a config describes: the model, its loss terms, its data and its settings.
#pragma once

#include "data/data_sets.h"
#include "data/input_files.h"
#include "experiment/active_settings.h"
#include "experiment/buffers.h"
#include "experiment/metrics.h"
#include "experiment/model_setup.h"
#include "experiment/weights/options.h"
#include "runtime/device.h"

namespace graft::core {

class Experiment {
 public:
  /// Reads and checks the whole config, and touches no data and no tensor: bring_up() does that. If it trains
  /// on from a checkpoint, the changes up to that step are applied.
  explicit Experiment(LoadedConfig config);

  const Model& model() const { return setup.model; }
  const Structure& structure() const { return model().structure(); }
  const Settings& settings() const { return active.settings; }
  const std::vector<Term>& terms() const { return active.terms; }
  at::ScalarType forward_type() const { return core::forward_type(settings().train.precision); }

  /// The resolved config before any change, without `plugin_path`.
  Json initial_config() const;
  /// The same with the list of changes, as runs keep it.
  Json saved_config() const;
  /// Identifies the validation data as the model gets it.
  std::string val_hash();
  /// One record for each component in use.
  std::vector<PluginRecord> plugin_records() const;

  /// The model's option of that name, by which the data's classes are numbered; empty if it has none.
  ClassNames class_names() const;
  /// The description of the data that the model was built for.
  const Json& data_description() const { return data_description_; }

  /// Builds the model, and sets the timeline from the size of the data.
  void build_model(Json data_description);
  /// Builds the losses that have a weight and are not built yet.
  void build_losses();
  /// Builds the metrics, unless they are built.
  void build_metrics();

  /// The parameters and buffers of the model, and of the losses that are built.
  std::vector<Variable> variables() const;
  std::vector<Variable> variables(const std::string& network) const;
  /// All their buffers, the transient ones too.
  Buffers buffers() const;

  /// What the active settings would be after these changes.
  ActiveSettings settings_after(std::span<Change> some) const;
  /// Makes other settings active, and returns the ones before.
  ActiveSettings activate(ActiveSettings other);

  LoadedConfig loaded;
  ModelSetup setup;
  DataSets data;
  ActiveSettings active;
  std::vector<Change> changes;  ///< Past and planned, by step.
  std::vector<MetricEntry> metrics;
  AllowedMismatches mismatches;
  InputSettings input;
  InitSettings init;
  std::map<std::string, std::string> probe_renames;
  /// For `graft probe`: a batch's tensors stand in for the draws of their names.
  bool draws_from_batch = false;

  // bring_up() sets these.
  int rank = 0;
  int world_size = 1;
  Hardware hardware;
  Timeline timeline;

 private:
  void update_timeline();

  Json data_description_;
  FrozenModels frozen_for_metrics_{setup.plugin_path, std::nullopt};  ///< Checkpoints do not keep these.
};

}  // namespace graft::core
