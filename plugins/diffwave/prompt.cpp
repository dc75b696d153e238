#include "prompt.h"

namespace diffwave {
namespace {

/// The tensor "mel", or a lone one that may be a mel.
Tensor find_mel(const graft::MapView& fields, const std::string& origin) {
  if (fields.has("mel")) return fields["mel"];
  const std::vector<std::string> names = fields.keys();
  if (names.size() == 1 && names[0] != "image" && names[0] != "audio") return fields[names[0]];
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  throw InputError("a vocoder needs a mel spectrogram, but ", origin, " gives only: ", list,
                   ". Give it audio under the training data's `mel` section, or a tensor called 'mel'.");
}

}  // namespace

Tensor hold_last_frames(const Tensor& mel, const graft::MapView& batch) {
  if (!batch.has("mel_length")) return mel;
  const Tensor last = (batch["mel_length"].view({-1, 1, 1}) - 1).clamp_min(0);
  return mel.gather(2, minimum(graft::arange(mel.size(2)), last).expand_as(mel));
}

Prompt::Prompt(const graft::MapView& fields, const std::string& origin, int64_t bands, int64_t hop) {
  const Tensor given = find_mel(fields, origin);
  if (given.dim() < 2 || given.dim() > 3 || given.size(-2) != bands || given.numel() == 0) {
    throw InputError("the mel of ", origin, " is ", graft::to_string(given.shape()),
                     ", but the model takes [", bands, ", frames] or [clips, ", bands, ", frames]",
                     given.dim() >= 2 && given.size(-1) == bands ? "; swap its last two axes." : ".");
  }
  mel = hold_last_frames(given.to(DType::f32).reshape({-1, bands, given.size(-1)}), fields);
  if (isfinite(mel).all().item<int64_t>() == 0)
    throw InputError("the mel of ", origin, " is not finite; clamp it before taking the logarithm.");

  length = mel.size(2) * hop;
  const Tensor clips = fields.find("audio");
  if (clips.defined() && clips.dim() == 3 && clips.size(0) == mel.size(0) && clips.size(2) <= length) {
    audio = clips.to(DType::f32);
    length = audio.size(2);
  }
  const bool padded = audio.defined() && fields.has("audio_length");
  lengths = padded ? fields["audio_length"].values<int64_t>() : std::vector<int64_t>(mel.size(0), length);
}

}  // namespace diffwave
