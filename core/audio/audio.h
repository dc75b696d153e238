// Sound files, by libsndfile and mpg123, and changes of sample rate, by soxr.
#pragma once

#include <span>

#include "base/text.h"

namespace graft::core {

struct Audio {
  std::vector<float> samples;  ///< The mean of the channels; full scale is 1.
  int64_t rate = 0;
  int64_t stored_channels = 0;
};

/// A file that cannot be read in full, or has no frames, is an InputError that starts with `name`.
Audio decode_audio(std::string_view bytes, const std::string& name);

/// The same sound at another rate.
std::vector<float> resample(std::span<const float> samples, int64_t from_rate, int64_t to_rate);

/// A float32 WAV file. `samples` holds one channel after the other.
std::string encode_wav(std::span<const float> samples, int64_t channels, int64_t rate);

/// Whether the name ends, in any letter case, like a sound file's. The second is for formats that graft
/// cannot read, such as .m4a. The first includes them, so that such a file is reported and not passed over.
bool has_audio_extension(std::string_view name);
bool has_unread_audio_extension(std::string_view name);

}  // namespace graft::core
