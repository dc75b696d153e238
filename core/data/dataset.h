// A source with its transforms: numbered samples in, batches out.
#pragma once

#include <functional>

#include "data/loader/order.h"
#include "data/sample_cache.h"
#include "data/sources/source.h"
#include "data/transforms/audio_pipeline.h"
#include "data/transforms/chain.h"
#include "data/transforms/image_pipeline.h"

namespace graft::core {

/// Decides how a source's own classes are numbered. `stores_numbers` is as for match_classes().
using ClassRule = std::function<ClassMap(const ClassNames& own, bool stores_numbers)>;

class Dataset {
 public:
  /// Only reads options. `transforms` is as fixed_transforms() gives them.
  Dataset(const Section& section, Registry& registry, const DataRole& role = {},
          const InheritedOptions& transforms = {});

  /// Finds the data. Without a rule, the classes are those of `prior.known`, or else its own.
  void open(const PriorData& prior = {}, const ClassRule& rule = {});
  /// Puts other plugins behind its own transforms. No thread may be reading samples. If it throws, it has no
  /// effect.
  void use_transforms(std::shared_ptr<TransformChain> chain);
  const TransformChain& transforms() const { return *chain_; }
  bool is_open() const { return size_ > 0; }

  int64_t size() const { return size_; }
  /// As abi/components.h specifies it.
  const Json& description() const { return description_; }
  /// The same before the transforms on batches: of what collate() gives.
  const Json& sample_description() const {
    return chain_->empty() ? description_ : chain_->sample_description();
  }
  void note(const std::string& member, Json value) {
    own_description_[member] = description_[member] = std::move(value);
  }
  std::string key() const { return section_.key(); }
  /// "60,000 samples, 10 classes, image [1, 32, 32], label []"
  std::string summary() const;

  const Section& section() const { return section_; }
  const Inventory& inventory() const { return source_->inventory(); }
  const Source& source() const { return *source_; }
  /// What the user calls the sample with this Sample::index.
  std::string name_of(int64_t source_index) const { return source_->title_of(source_index); }

  /// Fails if the source only describes its data.
  void require_samples() const;
  /// Fails if a class has samples, but none that can be read.
  void require_every_class() const;
  /// Adds "class_counts" to the description, if the source knows its labels.
  void count_classes();
  /// From now on, training draws each class equally often.
  void balance_classes();
  /// Null unless it does.
  const BalancedOrder* balanced_order() const { return balanced_ ? &*balanced_ : nullptr; }

  /// The options of the transforms, less their randomness, under "image" or "audio".
  Json fixed_transforms() const;
  bool crops_at_random() const { return images_ && images_->crops_at_random(); }
  const std::optional<ImagePipeline>& image_pipeline() const { return images_; }
  const std::optional<AudioPipeline>& audio_pipeline() const { return audio_; }

  /// A function of its arguments, which threads may call at the same time. A bad sample is an
  /// InputError that names it.
  Sample get(int64_t index, Key key) const;
  /// Stacks samples: images are normalised, and fields of varying length padded.
  Arrays collate(const std::vector<Sample>& samples, const ArrayAllocator& given = {}) const;
  /// The pictures that collate() has normalised, if there are any.
  std::optional<PackedPixels> pack_pixels(const std::vector<Sample>& samples,
                                          const ArrayAllocator& allocate) const;

 private:
  /// The source's own number for a sample; they differ under `limit`.
  int64_t stored_index(int64_t index) const;
  /// Before the plugins' transforms. With `whole`, an 8-bit picture is not brought to its size.
  Sample get_untransformed(int64_t index, Key key, bool whole = false) const;
  /// The model's number for a sample's class, without reading it; else -1.
  int64_t label_of(int64_t index) const;
  /// With the model's class numbers.
  RawSample read(int64_t index, Key key) const;
  /// A picture that the source holds as an array, and the fields that move with it.
  Sample transform_array(int64_t index, Key key, const ImagePipeline& pipeline, RawSample raw) const;
  void move_fields(Sample& sample, const ImagePlan& plan) const;
  std::vector<std::string> moving_fields(const Sample& first) const;
  /// `pipeline` is for 8-bit pictures, and `for_floats` for others.
  Sample get_image(int64_t index, Key key, const ImagePipeline& pipeline,
                   const ImagePipeline& for_floats) const;
  Sample get_audio(int64_t index, Key key, const AudioPipeline& pipeline) const;
  Audio read_audio(int64_t index, Key key, Arrays& fields) const;
  /// Calls `action` with each index in turn, until a sample can be read.
  void with_first_good(const std::function<void(int64_t)>& action) const;
  void settle_classes(const Json& known, const ClassRule& rule);
  [[noreturn]] void refuse_class(const ClassNames& own, const ClassNames& known) const;
  void describe_pictures(const ImagePipeline& pipeline, const Sample& first, const Json& known);
  void check_shape(const Sample& sample, const std::string& field, const Shape& shape,
                   const Shape& expected) const;
  void collate_field(const std::vector<Sample>& samples, const std::string& field,
                     const ArrayAllocator& allocate, Arrays& batch) const;

  Section section_;
  std::unique_ptr<Source> source_;
  std::optional<ImagePipeline> images_;
  std::optional<ImagePipeline> uncropped_;
  std::optional<AudioPipeline> audio_;
  std::optional<int64_t> limit_;
  mutable SampleCache cache_;
  bool validates_;
  bool multi_label_ = false;

  ClassMap classes_;
  std::optional<BalancedOrder> balanced_;
  bool moves_arrays_ = true;  ///< Whether the transforms reach pictures of floats, and other fields.
  int64_t size_ = 0;
  int64_t source_size_ = 0;
  std::shared_ptr<TransformChain> chain_ = std::make_shared<TransformChain>();
  Json own_description_;  ///< Before the plugins' transforms.
  Json description_;
};

}  // namespace graft::core
