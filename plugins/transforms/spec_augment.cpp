// spec_augment (Park et al., arXiv:1904.08779) without time warping, on the mel spectrograms of a batch.
#include "common.h"

namespace transforms {
namespace {

/// Stripes along one axis. All but `count` are float64 [N, 1].
struct Stripes {
  int64_t count;
  Tensor longest;
  Tensor extent;

  /// Whether a stripe covers each of `places` [L]. -> [N, L]
  Tensor covered(const Context& context, const char* name, const Tensor& places) const {
    const std::vector<Tensor> chance =
        context.uniform(name, {context.batch_size(), 2, count}).to(DType::f64).unbind(1);
    const Tensor lengths = chance[0] * minimum(longest, extent);
    const Tensor starts = floor(chance[1] * (extent - lengths)).unsqueeze(2);
    return between(places, starts, starts + floor(lengths).unsqueeze(2)).any(1);
  }
};

class SpecAugment {
 public:
  explicit SpecAugment(const Options& options)
      : time_masks_(options.integer("n_time_masks", 2, {0, 100}, "How many stretches of time are masked.")),
        frames_(
            options.integer("time_mask_param", -1, Range::at_least(-1),
                            "Each has fewer frames than this; -1 takes a fifth of the clip's, up to 100.")),
        frequency_masks_(options.integer("n_freq_masks", 2, {0, 100}, "How many runs of bands are masked.")),
        bands_(options.integer("freq_mask_param", -1, Range::at_least(-1),
                               "Each has fewer bands than this; -1 takes a third of all.")),
        time_share_(
            options.real("p", 1, {0, 1}, "The greatest share of a clip's frames that one mask covers.")),
        zeros_(options.flag("zero_masking", false, "Mask with 0, and not with the spectrogram's mean.")) {}

  static void open(const Map& data) {
    if (!data.has("shape.mel") || data.integers("shape.mel").size() != 2)
      throw InputError("it needs a field 'mel' [bands, frames]. For clips, add mel: {} to the data's keys.");
  }

  void on_batch(const Context& context, const Map& batch) const {
    const Tensor mels = batch["mel"];
    const auto for_each = [&](int64_t number) { return graft::full({mels.size(0), 1}, number, DType::f64); };
    const int64_t bands = mels.size(1);
    const Tensor frames =
        batch.has("mel_length") ? batch["mel_length"].to(DType::f64).unsqueeze(1) : for_each(mels.size(2));
    const Tensor longest = frames_ < 0 ? (frames / 5).clamp(0, 100) : for_each(frames_);
    const Stripes in_time{time_masks_, minimum(longest, floor(frames * time_share_)), frames};
    const Stripes in_frequency{frequency_masks_, for_each(bands_ < 0 ? (bands + 1) / 3 : bands_),
                               for_each(bands)};

    // The padding after a short clip stays 0, and so adds nothing to its mean.
    const Tensor times = graft::arange(mels.size(2));
    const Tensor masked = (in_time.covered(context, "time", times).unsqueeze(1) |
                           in_frequency.covered(context, "frequency", graft::arange(bands)).unsqueeze(2)) &
                          (times < frames).unsqueeze(1);
    const Tensor value =
        zeros_ ? for_each(0) : mels.sum({1, 2}, false, DType::f64).unsqueeze(1) / (frames * bands);
    batch.set("mel", where(masked, value.to(mels.dtype()).unsqueeze(2), mels));
  }

 private:
  int64_t time_masks_;
  int64_t frames_;
  int64_t frequency_masks_;
  int64_t bands_;
  double time_share_;
  bool zeros_;
};

}  // namespace

GRAFT_TRANSFORM(spec_augment, SpecAugment,
                "SpecAugment: masks random frames and bands in each mel spectrogram of a batch.");

}  // namespace transforms
