// All that a config describes: the model, its terms, its data and its settings.
#pragma once

#include "data/data_sets.h"
#include "data/input_files.h"
#include "train/buffers.h"
#include "train/opened.h"
#include "train/origin.h"
#include "train/revision.h"

namespace graft::core {

/// Where `init` takes pretrained weights from.
struct InitSettings {
  InitSettings(const Section& root, const Structure& structure);

  std::vector<fs::path> paths() const;

  /// Each with its network, in the model's order; "" stands for all.
  std::vector<std::pair<std::string, fs::path>> files;
  std::vector<std::string> skip;
};

/// The key `allow_mismatch`: where the config may contradict the weights.
class Mismatches {
 public:
  explicit Mismatches(const Section& root);

  bool allows(const std::string& key) const;
  /// Throws an InputError, unless it is allowed.
  void refuse(const std::string& key, const Json& ours, const Json& theirs, const fs::path& weights) const;

 private:
  std::vector<std::string> patterns_;
};

/// The places that the command line and then the config put on the plugin path.
std::vector<fs::path> read_plugin_path(const Origin& origin, Config& config);

/// What a run keeps from its first step to its last.
struct Foundation {
  explicit Foundation(const Origin& origin);

  Config config;
  std::vector<fs::path> plugin_path;
  Registry registry;
  OpenedModels opened;
  Model model;
};

/// The constructor reads and checks the whole config, and touches no data and no tensor. It leaves
/// the revision that holds before any change.
// NOLINTNEXTLINE(misc-multiple-inheritance): the first base is there to be constructed before the second.
class Experiment : public Foundation, public Revision {
 public:
  explicit Experiment(const Origin& origin);

  /// The resolved config, as runs keep it: with its changes, and without `plugin_path`.
  Json saved_config() const;
  /// The places that the user put on the plugin path.
  Json own_plugin_path() const;
  /// Name, version, path and hash of each component in use.
  Json plugin_records() const;

  /// Each opens its data set on first use. Without one in the config, it is an InputError.
  const Dataset& train_data() { return data.train(); }
  const Dataset& val_data() { return data.val(); }
  bool has_val_data() const { return data.has_val(); }
  /// The model's option of that name, by which the data's classes are numbered; empty if it has none.
  ClassNames class_names() const;

  /// One of the user's files, through the transforms of data.val or else data.train, neither of which is
  /// opened.
  Arrays read_input(const fs::path& file) const;

  /// Makes the model's tensors on the run's device, with their initial values, and sets the timeline from
  /// the size of the data.
  void build_model(Json data_description);
  /// For the data that a checkpoint describes, which need not be at hand; without one, for data.train,
  /// or if the config has none for data.val.
  void build_model(const Origin& origin);
  /// Those that have a weight and are not built yet.
  void build_losses();
  const Json& data_description() const { return data_description_; }

  /// Those of the model, and of the losses that are built.
  std::vector<Variable> variables() const;
  std::vector<Variable> variables(const std::string& network) const;
  /// All their buffers, the transient ones too.
  Buffers buffers() const;
  const Structure& structure() const { return model.structure(); }

  /// A context for hooks, with `batch` and `carried` empty.
  Call new_call(int64_t step) const;
  /// Runs a phase's forward, which fills the slots of those of its terms that `counts` accepts.
  void fill_slots(Call& call, const Phase& phase, const std::function<bool(const Term&)>& counts) const;
  /// The same, and then those terms.
  std::vector<TermValue> run_phase(Call& call, const Phase& phase,
                                   const std::function<bool(const Term&)>& counts) const;

  /// What these changes would make of the present revision.
  Revision revised(std::span<Change> some) const;
  /// Puts another revision in place, and returns the one before.
  Revision exchange(Revision other);
  /// Goes to the revision that step `step` has used. It comes before the losses are built.
  void skip_to(int64_t step);

  std::vector<Change> changes;
  /// Of the weights that are to be loaded, as the origin has them.
  std::vector<WeightsDescription> weights;
  bool trains;
  DataSets data;
  LoaderSettings loader;
  Mismatches mismatches;
  InputSettings input;
  InitSettings init;
  std::map<std::string, std::string> probe_renames;
  Timeline timeline;
  int rank = 0;
  int world_size = 1;

 private:
  void measure_timeline();

  Json data_description_;
  Map empty_batch_;
  mutable Map nothing_carried_;
};

}  // namespace graft::core
