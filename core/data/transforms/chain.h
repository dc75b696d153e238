// The plugins in a data set's `transforms`. This header keeps LibTorch out of the data row.
#pragma once

#include <graft/graft.h>

#include "base/error.h"
#include "base/random.h"
#include "config/config.h"
#include "data/sample.h"
#include "plugin/registry.h"

namespace graft::core {

struct Call;
class MelSpectrogram;

/// A transform's refusal of the data as a whole, and not of one sample.
class UnsuitableData : public InputError {
 public:
  using InputError::InputError;
};

class TransformChain {
 public:
  TransformChain() = default;
  /// Only reads options. With `only_preprocessing`, it leaves the augmentations out.
  TransformChain(const std::vector<Section>& entries, const ComponentFinder& find,
                 bool only_preprocessing = false);

  bool empty() const { return on_samples_.empty() && on_batches_.empty(); }
  /// With `only_preprocessing`: the positions of the entries that it has kept.
  const std::vector<size_t>& inherited() const { return inherited_; }

  /// Whether one of them takes the place of the data set's own resizing and cropping.
  bool crops() const { return crops_; }

  /// Tells the transforms about the data, of which `first` is a sample and `moving` the fields that go with
  /// its picture. Later calls do nothing.
  void open(const Json& description, const Sample& first, const std::vector<std::string>& moving = {});
  /// The same with a sample of zeros. What the transforms have changed in `built_for` is undone first.
  void open_without_data(const Json& built_for);
  /// The description of what the transforms on samples give, and of what all give.
  const Json& sample_description() const { return sample_description_; }
  const Json& description() const { return description_; }

  /// Threads may call it at the same time. `mel` keeps the field "mel" that of the sample's "audio".
  void apply(Sample& sample, Key key, bool training, const MelSpectrogram* mel = nullptr) const;
  bool changes_samples() const { return !on_samples_.empty(); }
  /// Whether apply() has anything to do on batches. It has not until the chain is open.
  bool changes_batches() const { return !on_batches_.empty() && !description_.is_null(); }
  /// `call` has the draws and the collectives.
  void apply(const Call& call, graft_map& batch) const;

 private:
  class Transform;

  std::vector<std::shared_ptr<const Transform>> on_samples_;
  std::vector<std::shared_ptr<const Transform>> on_batches_;
  std::vector<size_t> inherited_;
  bool crops_ = false;
  Json sample_description_;
  Json description_;
};

/// Those of both data sets. Validation data that has no list takes the training data's preprocessing.
struct DataTransforms {
  DataTransforms(const Section& data, const ComponentFinder& find);

  std::shared_ptr<TransformChain> train;
  std::shared_ptr<TransformChain> val;
};

/// A description as it was before the transforms changed it. They keep the old values as
/// "untransformed.<key>".
Json untransformed(Json description);

}  // namespace graft::core
