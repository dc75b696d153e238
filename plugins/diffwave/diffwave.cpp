// DiffWave (Kong, Ping, Huang, Zhao and Catanzaro, arXiv:2009.09761): its options, its step and its samples.
#include <graft/cpp/import.hpp>

#include "prompt.h"
#include "sampler.h"
#include "sashimi.h"
#include "spectrogram.h"
#include "wavenet.h"

namespace diffwave {
namespace {

using graft::Context;
using graft::MapView;

Sizes read_sizes(const graft::Options& options) {
  Sizes sizes{
      .step = options.integers("step_embed_dims", {128, 512, 512}, {1, 1 << 16},
                               "Widths of the step's sinusoids and of the two layers that follow."),
      .upsample = options.integers("mel_upsample", {16, 16}, {1, 1024},
                                   "Factors from a vocoder's frames to samples; their product is the hop.")};
  if (sizes.step.size() != 3 || sizes.step[0] % 2 != 0) {
    throw InputError("model.step_embed_dims must be three widths, of which the first is even, but it is ",
                     graft::to_string(sizes.step), '.');
  }
  if (sizes.upsample.empty() || sizes.upsample.size() > 6)
    throw InputError("model.mel_upsample must have 1 to 6 factors, not ", sizes.upsample.size(), '.');
  return sizes;
}

/// From the data's units to the network's.
struct Scales {
  explicit Scales(const graft::Options& options)
      : audio_gain(options.real("audio_gain", 1, Range::positive(),
                                "The diffusion works on audio that is this many times louder.")),
        mel_mean(options.real("mel_mean", 0, {}, "A vocoder subtracts this from the log-mel.")),
        mel_std(options.real("mel_std", 1, Range::positive(), "It then divides by this.")) {}

  Tensor standardise(const Tensor& mel) const { return (mel - mel_mean) / mel_std; }

  double audio_gain;
  double mel_mean;
  double mel_std;
};

/// Two factors of `hop` that are as near to each other as can be.
graft::Shape split_hop(int64_t hop) {
  auto factor = static_cast<int64_t>(std::sqrt(static_cast<double>(hop)));
  while (factor > 1 && hop % factor != 0) --factor;
  return {factor, hop / std::max<int64_t>(factor, 1)};
}

/// For padded clips: weights that leave the padding out and let each clip count the same.
Tensor clip_weights(const MapView& batch) {
  if (!batch.has("audio_length")) return {};
  const Tensor lengths = batch["audio_length"].view({-1, 1, 1});
  return (graft::arange(batch["audio"].size(2)) < lengths) / lengths.clamp_min(1);
}

class DiffWave {
 public:
  explicit DiffWave(const graft::Spec& spec)
      : use_sashimi_(spec.options().choice("backbone", {"wavenet", "sashimi"},
                                           "The network, whose options are under its name.") == "sashimi"),
        wavenet_(spec.options()),
        sashimi_(spec.options()),
        sizes_(read_sizes(spec.options())),
        scales_(spec.options()),
        schedule_(spec.options()),
        measure_mels_(spec.options().flag("mel_distance", false,
                                          "Vocode the validation clips too, and report val/mel_distance.")),
        sampler_(spec.sample_options(), schedule_),
        sample_length_(spec.sample_options().integer(
            "length", 0, {0, 1e10}, "Samples in an unconditional clip; 0 takes the training clips' length.")),
        stated_rate_(spec.sample_options().integer(
            "rate", 0, {0, 1e6},
            "The sample rate of data that states none. Without either, samples are written as tensors.")) {
    spec.slot("noise", GRAFT_SLOT_PAIR, "The estimated noise against the noise that was added.");
    spec.slot("audio", GRAFT_SLOT_PAIR, "The audio that this estimate implies against the clean audio.");
    spec.defaults("losses.noise", "{use: l2}");
    spec.defaults("optim.model", "{use: adam, lr: 2e-4}");
    spec.defaults("sample.fit", "false");
    spec.defaults("sample.count", "4");
    spec.method("import_options",
                graft::import_own_options(
                    "diffwave",
                    {.binding = {"diffusion.", "audio_gain", "mel_mean", "mel_std", "wavenet.dilation_cycle",
                                 "wavenet.step_embed_in_residual", "sashimi.truncate_mel"},
                     .training = {"mel_distance"}}));
  }

  void build(const graft::Builder& builder) {
    const MapView& data = builder.data();
    const graft::Shape audio = builder.shape("audio");
    if (audio.size() != 2 || audio[0] != 1) {
      throw InputError("it needs mono clips of the shape [1, samples], but they are ",
                       graft::to_string(audio), '.');
    }
    sizes_.length = audio[1];
    if (data.has("shape.mel")) {
      sizes_.bands = count_bands(builder);
    } else if (measure_mels_) {
      throw InputError("model.mel_distance is for vocoders; turn it off, or give the data a `mel` section.");
    }
    find_rate(data);

    network_ = use_sashimi_ ? make_sashimi(builder.network(), sizes_, sashimi_)
                            : make_wavenet(builder.network(), sizes_, wavenet_);
    mixtures_ = schedule_.mixtures();
    spectrogram_ = std::make_unique<Spectrogram>(data, rate_, sizes_.bands, is_vocoder() ? hop() : 0);
    sampler_.describe();
  }

  void forward(const Context& context) const {
    const Tensor audio = context.batch()["audio"];
    const Tensor steps = context.integers("timestep", {audio.size(0)}, schedule_.steps());
    const Tensor noise = context.normal("noise", audio.shape());
    const std::vector<Tensor> mixture = mixtures_.index_select(0, steps).unsqueeze(2).split(1, 1);
    const Tensor gain = mixture[0] * scales_.audio_gain;
    const Tensor noisy = (gain * audio) + (mixture[1] * noise);

    Pass pass(is_vocoder() ? mel_of(context) : Tensor(), {0, audio.size(2)}, /*repeated=*/false);
    const Tensor estimate = (*network_)(noisy, steps, pass);
    context.publish("noise", estimate);

    const Tensor weights = clip_weights(context.batch());
    const auto fill = [&](const char* slot, const Tensor& prediction, const Tensor& target) {
      context.fill(slot, {{"prediction", prediction}, {"target", target}});
      if (weights.defined()) context.fill(slot, {{"weights", weights}});
    };
    fill("noise", estimate, noise);
    if (context.wants("audio")) fill("audio", (noisy - (mixture[1] * estimate)) / gain, audio);
  }

  void evaluate(const Context& context) const {
    if (!measure_mels_) return;
    const Prompt prompt(context.batch(), "data.val", sizes_.bands, hop());
    const Tensor audio = vocode(context, prompt);
    std::vector<Tensor> distances;
    for (int64_t i = 0; i < audio.size(0); ++i) {
      const auto mel = [&](const Tensor& clips) {
        return (*spectrogram_)(clip_of(clips, i, prompt.lengths[i]));
      };
      distances.push_back(abs(mel(audio) - mel(prompt.audio)).mean());
    }
    context.metric("mel_distance", graft::stack(distances));
  }

  void sample(const Context& context) const {
    if (is_vocoder()) {
      sample_vocoder(context);
    } else {
      sample_unconditional(context);
    }
  }

  void import_weights(const MapView& foreign, const graft::Map& own) const {
    for (const std::string& name : foreign.keys()) own.set(name, foreign[name]);
    network_->adopt(own);
  }

 private:
  static constexpr int64_t painted_frames = 2048;

  bool is_vocoder() const { return sizes_.bands > 0; }
  int64_t hop() const { return product(sizes_.upsample); }

  static Tensor clip_of(const Tensor& clips, int64_t index, int64_t length) {
    return cut(clips.narrow(0, index, 1), {0, length});
  }

  void find_rate(const MapView& data) {
    const int64_t rate = data.has("sample_rate") ? data.integer("sample_rate") : stated_rate_;
    if (stated_rate_ != 0 && stated_rate_ != rate)
      throw InputError("sample.rate is ", stated_rate_, ", but the data has ", rate, " Hz; remove it.");
    rate_known_ = rate != 0;
    if (rate_known_) rate_ = rate;
  }

  /// A WAV file with a guessed rate would play at the wrong speed.
  void emit_clips(const Context& context, const std::string& name, const Tensor& clips) const {
    if (rate_known_) {
      context.emit_audio(name.c_str(), clips, rate_);
    } else {
      graft::info("the data states no sample rate, so '", name,
                  "' is written as a tensor; sample.rate gives WAV files.");
      context.emit_tensor(name.c_str(), clips);
    }
  }

  int64_t count_bands(const graft::Builder& builder) const {
    const graft::Shape mel = builder.shape("mel");
    if (mel.size() != 2 || mel[0] < 1) {
      throw InputError("it needs mels of the shape [bands, frames], but they are ", graft::to_string(mel),
                       '.');
    }
    if (const int64_t theirs = builder.data().has("mel.hop") ? builder.data().integer("mel.hop") : hop();
        theirs != hop()) {
      throw InputError("the product of model.mel_upsample is ", hop(), ", but the mel's hop is ", theirs,
                       "; try ", graft::to_string(split_hop(theirs)), '.');
    }
    return mel[0];
  }

  Tensor mel_of(const Context& context) const {
    const char* key = context.training() ? "data.train" : "data.val";
    const Tensor mel = context.batch().find("mel");
    if (!mel.defined()) throw InputError("the model is a vocoder, so ", key, " needs a `mel` section too.");
    const int64_t length = context.batch()["audio"].size(2);
    const int64_t frames = mel.size(-1);
    if (mel.size(1) != sizes_.bands || frames * hop() < length || frames > (length / hop()) + 2) {
      throw InputError(key, " has mels of ", mel.size(1), " bands and ", frames, " frames for ", length,
                       " samples, but the model takes ", sizes_.bands, " bands and a frame every ", hop(),
                       " samples; see its `mel` section and model.mel_upsample.");
    }
    return scales_.standardise(hold_last_frames(mel, context.batch()));
  }

  Tensor generate(const Context& context, const Tensor& mel, int64_t count, int64_t length) const {
    return sampler_(context, *network_, mel, count, length) / scales_.audio_gain;
  }

  Tensor vocode(const Context& context, const Prompt& prompt) const {
    return generate(context, scales_.standardise(prompt.mel), prompt.mel.size(0), prompt.length);
  }

  Tensor opening_mel(const Tensor& audio) const {
    return (*spectrogram_)(audio.slice(2, 0, painted_frames * spectrogram_->hop()));
  }

  void sample_vocoder(const Context& context) const {
    const std::string name(context.input_name());
    const Prompt prompt(context.input(), name.empty() ? "the data" : name, sizes_.bands, hop());
    const Tensor audio = vocode(context, prompt);
    if (std::ranges::min(prompt.lengths) == prompt.length) {
      emit_clips(context, "audio", audio);
    } else {
      for (int64_t i = 0; i < audio.size(0); ++i) {
        emit_clips(context, graft::str("audio-", i), clip_of(audio, i, prompt.lengths[i]));
        audio[i].slice(1, prompt.lengths[i]).zero_();
      }
    }
    const Tensor made = opening_mel(audio);
    const Tensor asked = prompt.audio.defined() ? opening_mel(prompt.audio) : prompt.mel;
    const Span shown{0, std::min(asked.size(2), made.size(2))};
    context.emit_images("spectrogram", paint({cut(asked, shown), cut(made, shown)}));
  }

  void sample_unconditional(const Context& context) const {
    if (!context.input_name().empty()) {
      throw InputError("this model is unconditional and cannot take ", context.input_name(),
                       "; a vocoder is trained on data with a `mel` section.");
    }
    const int64_t training_length = sizes_.length > 0 ? sizes_.length : rate_;
    const Tensor audio =
        generate(context, {}, context.batch_size(), sample_length_ > 0 ? sample_length_ : training_length);
    emit_clips(context, "audio", audio);
    context.emit_images("spectrogram", paint({opening_mel(audio)}));
  }

  bool use_sashimi_;
  WaveNetOptions wavenet_;
  SashimiOptions sashimi_;
  Sizes sizes_;
  Scales scales_;
  Schedule schedule_;
  bool measure_mels_;
  Sampler sampler_;
  int64_t sample_length_;
  int64_t stated_rate_;

  int64_t rate_ = 16000;  ///< Unless it is known, this only lays out spectrograms and sets a default length.
  bool rate_known_ = false;
  std::unique_ptr<Backbone> network_;
  Tensor mixtures_;
  std::unique_ptr<Spectrogram> spectrogram_;
};

}  // namespace

GRAFT_MODEL(diffwave, DiffWave,
            "Diffusion on waveforms with WaveNet or SaShiMi; a vocoder if the data has mels.");

}  // namespace diffwave
