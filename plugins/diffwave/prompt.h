// What a vocoder is asked to turn into audio.
#pragma once

#include "common.h"

namespace diffwave {

/// A batch's padding is zeros, which as a log-mel is a loud noise and would end each clip with a click.
/// This repeats the clip's last frame there. mel [N, bands, F] belongs to `batch`.
Tensor hold_last_frames(const Tensor& mel, const graft::MapView& batch);

struct Prompt {
  /// Reads a batch of the data, a user's clip or a user's tensor file, and checks that it fits the model.
  /// `origin` names it in errors.
  Prompt(const graft::MapView& fields, const std::string& origin, int64_t bands, int64_t hop);

  Tensor mel;                    ///< [N, bands, F]
  Tensor audio;                  ///< [N, 1, length], from which the mel was made; undefined for a saved mel.
  int64_t length = 0;            ///< Samples to make: the audio's, or else F·hop.
  std::vector<int64_t> lengths;  ///< Of each clip, without the padding of the batch.
};

}  // namespace diffwave
