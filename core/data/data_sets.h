// A config's training and validation data, and all that must hold between them and with what came before:
// one numbering of the classes, one preprocessing, one split, and no sample on both sides.
#pragma once

#include <list>

#include "data/loader/loader.h"

namespace graft::core {

/// What the model already knows of its data.
struct DataHistory {
  /// Of the checkpoint that the model comes from, or null: the description of its data, and its config's
  /// `data` section.
  Json description;
  Json config;
  std::function<Arrays()> fingerprints;  ///< Reads those that it has.
  /// Of the weights that are loaded, where the config is silent.
  InheritedOptions transforms;
  ClassNames weights_classes;
  Json weights_split = Json::object();
  bool has_bare_weights = false;  ///< They are to be evaluated, and say nothing of how they were made.
  /// The model's option `class_names`.
  ClassNames class_names;
  bool whole_val_clips = false;   ///< The config has `data.val.length: null`, which a section does not show.
  bool val_has_own_data = false;  ///< `data.val` inherits its source, but not its data.
  bool trains = true;             ///< Whether the command trains.
};

class DataSets {
 public:
  /// Reads the `data` section, and touches no data.
  DataSets(const Section& data, Registry& registry, DataHistory history);

  bool has_train() const { return train_.has_value(); }
  bool has_val() const { return val_.has_value(); }
  /// As Dataset::use_transforms(), for both.
  void use_transforms(const DataTransforms& transforms);
  /// Each opens its data set on first use. Without one in the config, it is an InputError.
  const Dataset& train();
  const Dataset& val();
  /// Validation data if there is any, else training data, or null. It need not be open.
  const Dataset* for_inference() const;
  /// Opens `input` with the validation's preprocessing and transforms, and with its own classes. It is read
  /// by the built-in `source`, or else by the run's own.
  const Dataset& for_prediction(const fs::path& input, std::string_view source = "");

  /// From now on unreadable classes and shares are no error, for a caller that reports them itself.
  void tolerate_unreadable() { tolerant_ = true; }

  /// By "train" and "val", for the checkpoint: what Inventory::fingerprints() gives for the open sets.
  const Arrays& fingerprints();
  /// A hash that changes when the validation data does; "" if there is none.
  std::string val_hash();
  /// Throws if files may have changed class, or moved between train and val, since the checkpoint whose
  /// fingerprints are `before`.
  void check_changes(const Arrays& before);

  LoaderSettings loader;
  /// What a program that embeds graft gave for its latest step, if anything.
  std::vector<Batch> given_batches;

 private:
  DataRole role_of(bool validates) const;
  PriorData prior_for(bool validates) const;
  ClassMap number_classes(const ClassNames& own, bool stores_numbers) const;
  void report_skipped(const Dataset& data, const PriorData& prior) const;
  /// For validation data that is one side of a split by hashes.
  void check_held_out(const Dataset& val, const PriorData& prior) const;
  void check_overlap(const Dataset& val);
  /// Whether the config names other data for a set than the checkpoint's did.
  bool is_replaced(const std::string& set) const;

  Section section_;
  Registry* registry_;
  DataHistory history_;
  bool allow_overlap_;
  bool allow_changes_;
  bool tolerant_ = false;
  std::optional<Dataset> train_;
  std::optional<Dataset> val_;
  std::shared_ptr<TransformChain> val_transforms_ = std::make_shared<TransformChain>();
  std::list<Config> input_configs_;  ///< Of for_prediction(), as is the next.
  std::list<Dataset> inputs_;
  std::optional<Arrays> fingerprints_;
};

/// The transforms that bring any picture or clip to what a model was trained and validated on, as
/// Dataset::fixed_transforms() gives them. `config` is a resolved `data` section.
Json transforms_of(const Json& config, const Json& description);

/// Whether it describes the data of a run that release 1.0.0 began.
bool has_rules_of_1_0(const Json& description);

/// The "split.*" members of a description.
Json split_of(const Json& description);

}  // namespace graft::core
