// The sound decoders and checks behind decode_audio(). Their errors do not name the file.
#pragma once

#include "audio/audio.h"

namespace graft::core {

/// `frames` is a count that the header announces and libsndfile does not heed, or 0.
Audio decode_with_sndfile(std::string_view bytes, int64_t frames = 0);

/// MPEG audio of layers 1 to 3.
bool starts_with_mpeg_frame(std::string_view bytes);
Audio decode_mpeg(std::string_view bytes);

/// The streams that follow one another in an Ogg file. Throws if one lacks a page.
std::vector<std::string_view> ogg_links(std::string_view bytes);

/// What libsndfile would get wrong about a file, if anything.
struct SoundContainer {
  std::string completed;         ///< A copy with the length filled in, if the header has none.
  std::string_view mpeg_frames;  ///< The content, if this is MPEG audio in a WAV file.
  int64_t frames = 0;            ///< If the header counts them.
};

/// Compares the length in the header of a WAV, RF64, W64, AIFF, CAF, AU, VOC or SPHERE file with the
/// file's own, and throws if they disagree. libsndfile would read what there is, and say nothing.
SoundContainer check_container(std::string_view bytes);

void check_clip_length(int64_t frames);
void check_sample_rate(int64_t rate);
void check_all_read(const Audio& audio, int64_t announced_frames);

/// Appends the mean of each frame's channels.
void append_mixed(std::span<const float> interleaved, int64_t channels, std::vector<float>& samples);

}  // namespace graft::core
