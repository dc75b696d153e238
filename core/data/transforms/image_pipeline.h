// The image transforms, in their fixed order: box, resize, pad, crop, flip, channels, normalise.
// The geometry is planned first, so that only the pixels which survive are ever resampled.
#pragma once

#include "base/random.h"
#include "data/transforms/image_plan.h"
#include "data/transforms/transform_options.h"
#include "image/resample.h"

namespace graft::core {

class ImagePipeline {
 public:
  /// Where pictures may be floats, `mean` and `std` apply only if one of them is given.
  explicit ImagePipeline(const Section& section, InheritedOptions defaults = {}, bool may_be_floats = false);

  /// The options less their randomness, for other data to inherit.
  Json fixed_options() const;
  /// The same, made to bring any picture to the shape and scale in the description of this data.
  Json fixed_options(const Json& description) const;
  /// Takes what is still open from the description of the training data.
  void follow(const Json& training);
  /// Refuses options that the chosen crop would pass over.
  void check_effect() const;
  /// Refuses a mean or deviation that was meant for pixels from 0 to 255.
  void check_scale() const;

  const std::optional<Size>& size() const { return size_; }
  const std::optional<int64_t>& channels() const { return channels_; }
  Filter filter() const;
  bool crops_at_random() const { return crop_.starts_with("random"); }
  /// Whether `mean` or `std` is given, and not just the default.
  bool normalises() const { return !mean_.empty() || !deviation_.empty(); }
  /// Whether any option asks for a change.
  bool is_in_use() const {
    return normalises() || size_ || channels_ || !box_.empty() || !short_side_.empty() || pad_ > 0 || flip_;
  }

  /// For pictures from elsewhere: no randomness and no `box`. They come to `result`, or without one
  /// keep their size.
  ImagePipeline for_input(std::optional<Size> result) const;
  /// Without `resize`, `pad` and `crop`, for a transform that crops.
  ImagePipeline uncropped() const;

  ImagePlan plan(Size full, Key key) const;
  /// `image` may have been decoded smaller than `plan.full`. The result keeps 8-bit pixels.
  Image apply(const Image& image, const ImagePlan& plan, int64_t channels) const;
  /// (level / 255 − mean) / std as float32 [C, 256].
  Array levels(int64_t channels) const;
  /// Writes the pixels' levels into float32 [C, H, W].
  void normalise(const Image& image, const Array& planes) const;

  /// One for each channel.
  std::vector<double> mean(int64_t channels) const { return by_channel(mean_, "mean", channels); }
  std::vector<double> deviation(int64_t channels) const { return by_channel(deviation_, "std", channels); }

 private:
  void read_geometry(TransformOptions& options);
  void read_colours(TransformOptions& options, bool may_be_floats);
  std::vector<double> by_channel(const std::vector<double>& values, const char* name, int64_t channels) const;
  Rectangle random_part(const Rectangle& whole, Random& random) const;
  Size scaled_size(Size source, Random& random) const;

  Section section_;
  std::optional<Size> size_;
  std::optional<int64_t> channels_;
  std::vector<int64_t> box_;
  std::vector<int64_t> short_side_;
  int64_t pad_ = 0;
  std::string crop_;
  std::vector<double> area_;
  std::vector<double> aspect_;
  std::string filter_;
  bool flip_ = false;
  bool fast_decode_ = true;
  std::optional<Size> shrink_to_;  ///< What a picture that `resize: 0` would leave too large must just cover.
  std::vector<double> mean_;
  std::vector<double> deviation_;
};

/// From pixels that are stored one channel after the other.
Image from_planes(const uint8_t* planes, Size size, int64_t channels);

/// A picture [H, W], [C, H, W] or [H, W, C] as float32 [C, H, W].
Array as_planes(const Array& picture);

/// Applies the plan, the channels and, if they are given, the mean and deviation to float32 [C, H, W].
Array transform_planes(const Array& planes, const ImagePipeline& pipeline, const ImagePlan& plan);

/// Whether a field has the picture's height and width, or a whole multiple or part of both.
bool lies_on_picture(const Shape& field, Size picture);

/// Such a field goes where the picture's pixels go; integers take their nearest neighbour. Any other field is
/// returned as it is.
Array moved_with_picture(const Array& field, const ImagePlan& plan);

}  // namespace graft::core
