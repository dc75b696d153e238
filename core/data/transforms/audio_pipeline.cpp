#include "data/transforms/audio_pipeline.h"

#include <algorithm>

#include "base/error.h"

namespace graft::core {

namespace {

template <class T>
std::optional<T> read_number(const TransformOptions& options, const char* name, Range range, const char* help,
                             const Json& fallback = nullptr) {
  const Json value = options.read({.name = name,
                                   .type = std::is_integral_v<T> ? Option::Type::integer : Option::Type::real,
                                   .fallback = fallback,
                                   .range = range,
                                   .help = help});
  return value.is_null() ? std::nullopt : std::optional(value.get<T>());
}

}  // namespace

AudioPipeline::AudioPipeline(const Section& section, InheritedOptions defaults)
    : mel_key_(section.key("mel")) {
  TransformOptions options(section, std::move(defaults));
  // A random excerpt is augmentation, so data that has transforms of its own does not take its length.
  if (options.inherits("crop") && options.inherited("crop") == "random") {
    options.disinherit({"crop"});
    if (section.has("rate") || section.has("mel")) options.disinherit({"length"});
  }
  if (section.has("crop") && !section.has("length") && !options.is_saved()) options.disinherit({"length"});

  rate_ = read_number<int64_t>(
      options, "rate", {1, 1e6},
      "Clips are resampled to this many Hz. By default, the first training clip's rate.");
  length_ = read_number<int64_t>(options, "length", {0, 1e9},
                                 "Clips are cropped, or padded with zeros at the end, to this many samples. "
                                 "By default, and with 0, they stay whole.");
  if (length_ == 0) length_.reset();
  crop_ = options.read({.name = "crop",
                        .fallback = "center",
                        .choices = {"center", "start", "random"},
                        .help = "Which part of a longer clip is kept."});
  if (section["mel"].present() || options.inherits("mel")) read_mel(options["mel"]);
}

void AudioPipeline::read_mel(const TransformOptions& mel) {
  const auto count = [&](const char* name, int64_t fallback, const char* help) {
    return read_number<int64_t>(mel, name, {1, 1 << 16}, help, fallback).value_or(fallback);
  };
  MelSettings& settings = mel_settings_.emplace();
  settings.bands = count("bands", settings.bands, "Mel bands.");
  settings.fft = count("fft", settings.fft, "Samples in a frame.");
  settings.window =
      read_number<int64_t>(mel, "window", {1, 1 << 16}, "Length of the Hann window; by default the frame's.")
          .value_or(settings.fft);
  settings.hop = count("hop", settings.hop, "Samples from one frame to the next.");
  settings.min_frequency =
      read_number<double>(mel, "min_frequency", Range::at_least(0), "The lowest edge, in Hz.", 0.0)
          .value_or(0);
  max_frequency_ =
      read_number<double>(mel, "max_frequency", Range::positive(),
                          "The highest edge; by default 8000 Hz, or half the rate if that is less.");
  settings.floor = read_number<double>(mel, "floor", Range::positive(),
                                       "The least value before the logarithm.", settings.floor)
                       .value_or(0);
}

Json AudioPipeline::fixed_options() const {
  Json fixed = {{"crop", crop_}};
  if (rate_) fixed["rate"] = *rate_;
  if (length_) fixed["length"] = *length_;
  if (!mel_settings_) return fixed;
  Json& mel = fixed["mel"] = {{"bands", mel_settings_->bands},
                              {"fft", mel_settings_->fft},
                              {"hop", mel_settings_->hop},
                              {"min_frequency", mel_settings_->min_frequency},
                              {"floor", mel_settings_->floor}};
  if (mel_settings_->window != mel_settings_->fft) mel["window"] = mel_settings_->window;
  if (max_frequency_) mel["max_frequency"] = *max_frequency_;
  return fixed;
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
