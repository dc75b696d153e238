// The audio transforms, in their fixed order: resample, crop or pad, mel spectrogram.
#pragma once

#include "audio/audio.h"
#include "base/random.h"
#include "data/transforms/mel.h"
#include "data/transforms/transform_options.h"

namespace graft::core {

class AudioPipeline {
 public:
  explicit AudioPipeline(const Section& section, InheritedOptions defaults = {});

  /// The options, for other data to inherit. A random crop is marked as such, and becomes a central one.
  Json fixed_options() const;

  const std::optional<int64_t>& rate() const { return rate_; }
  const std::optional<int64_t>& length() const { return length_; }

  /// Fixes the sample rate: the config's, or else `fallback`. Call it before the functions below.
  void settle_rate(int64_t fallback);
  /// Adds the sample rate, the mel's settings and the axes that vary to a description of the data.
  void describe(Json& description) const;

  /// For clips from elsewhere, at the model's rate and without randomness. Without a `length` they
  /// stay whole.
  AudioPipeline for_input(int64_t rate, std::optional<int64_t> length) const;

  /// The clip at the settled rate.
  std::vector<float> at_rate(Audio audio) const;
  /// "audio" [1, L], and "mel" [bands, F] of those same samples if it is asked for.
  Arrays apply(std::span<const float> clip, Key key) const;
  /// Null if none is asked for.
  const MelSpectrogram* mel() const { return mel_ ? &*mel_ : nullptr; }

 private:
  void read_mel(const TransformOptions& mel);

  std::optional<int64_t> rate_;
  std::optional<int64_t> length_;
  std::string crop_;
  std::optional<MelSettings> mel_settings_;
  std::optional<double> max_frequency_;
  std::optional<MelSpectrogram> mel_;
  std::string mel_key_;
  int64_t settled_rate_ = 0;
};

}  // namespace graft::core
