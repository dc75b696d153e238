#include "data/audio_pipeline.h"

#include <algorithm>

#include "base/error.h"

namespace graft::core {

AudioPipeline::AudioPipeline(const Section& section)
    : rate_(section.optional_integer(
          "rate", {1, 1e6},
          "Clips are resampled to this many Hz. By default, the first training clip's rate.")),
      length_(section.optional_integer("length", {1, 1e9},
                                       "Clips are cropped, or padded with zeros at the end, to this many "
                                       "samples. By default they stay whole.")),
      crop_(section.choice("crop", {"center", "start", "random"}, "Which part of a longer clip is kept.")),
      mel_key_(section.key("mel")) {
  const Section mel = section["mel"];
  if (!mel.present()) return;
  const Range sizes{1, 1 << 16};
  MelSettings settings;
  settings.bands = mel.integer("bands", settings.bands, sizes, "Mel bands.");
  settings.fft = mel.integer("fft", settings.fft, sizes, "Samples in a frame.");
  settings.window =
      mel.optional_integer("window", sizes, "Length of the Hann window; by default the frame's.")
          .value_or(settings.fft);
  settings.hop = mel.integer("hop", settings.hop, sizes, "Samples from one frame to the next.");
  settings.min_frequency = mel.real("min_frequency", 0, Range::at_least(0), "The lowest edge, in Hz.");
  max_frequency_ =
      mel.optional_real("max_frequency", Range::positive(),
                        "The highest edge; by default 8000 Hz, or half the rate if that is less.");
  settings.floor =
      mel.real("floor", settings.floor, Range::positive(), "The least value before the logarithm.");
  mel_settings_ = settings;
}

void AudioPipeline::settle_rate(int64_t fallback) {
  settled_rate_ = rate_.value_or(fallback);
  if (!mel_settings_) return;
  mel_settings_->rate = settled_rate_;
  mel_settings_->max_frequency =
      max_frequency_.value_or(std::min(MelSettings{}.max_frequency, static_cast<double>(settled_rate_) / 2));
  try {
    mel_.emplace(*mel_settings_);
  } catch (const InputError& error) {
    throw InputError(mel_key_, ": ", error.what());
  }
}

void AudioPipeline::describe(Json& description) const {
  description["sample_rate"] = settled_rate_;
  if (!length_) description["shape.audio"] = Shape{1, -1};
  if (!mel_settings_) return;
  if (!length_) description["shape.mel"] = Shape{mel_settings_->bands, -1};
  description.update({{"mel.hop", mel_settings_->hop},
                      {"mel.fft", mel_settings_->fft},
                      {"mel.window", mel_settings_->window},
                      {"mel.min_frequency", mel_settings_->min_frequency},
                      {"mel.max_frequency", mel_settings_->max_frequency},
                      {"mel.floor", mel_settings_->floor}});
}

AudioPipeline AudioPipeline::for_input(int64_t rate, std::optional<int64_t> length) const {
  AudioPipeline fixed = *this;
  fixed.rate_ = rate;
  fixed.length_ = length;
  if (crop_ == "random") fixed.crop_ = "center";
  fixed.settle_rate(rate);
  return fixed;
}

std::vector<float> AudioPipeline::at_rate(Audio audio) const {
  return audio.rate == settled_rate_ ? std::move(audio.samples)
                                     : resample(audio.samples, audio.rate, settled_rate_);
}

Arrays AudioPipeline::apply(std::span<const float> clip, Key key) const {
  const int64_t length = length_.value_or(std::ssize(clip));
  if (const int64_t room = std::ssize(clip) - length; room > 0) {
    int64_t start = crop_ == "center" ? room / 2 : 0;
    if (crop_ == "random") start = Random(key).below(room + 1);
    clip = clip.subspan(static_cast<size_t>(start), static_cast<size_t>(length));
  }
  const Array audio(DType::f32, {1, length});
  const std::span<float> samples = audio.as<float>();
  std::fill(std::ranges::copy(clip, samples.begin()).out, samples.end(), 0.0F);
  Arrays fields{{"audio", audio}};
  if (mel_) fields["mel"] = (*mel_)(samples);
  return fields;
}

}  // namespace graft::core
