#include "audio/audio.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "audio/codecs.h"
#include "base/bounds.h"
#include "base/bytes.h"

namespace graft::core {
namespace {

/// The name of a format that graft knows and cannot read, or "".
std::string_view unreadable_format(std::string_view bytes) {
  if (bytes.size() < 8) return "";
  if (bytes.substr(4, 4) == "ftyp") return "MP4 (M4A)";
  if (bytes[0] == '\xFF' && (static_cast<uint8_t>(bytes[1]) & 0xF6) == 0xF0) return "AAC";
  if (bytes.starts_with("\x30\x26\xB2\x75")) return "WMA";
  if (bytes.starts_with("\x1A\x45\xDF\xA3")) return "WebM (Matroska)";
  if (bytes.starts_with("\x0B\x77")) return "AC-3";
  if (bytes.starts_with("#!AMR")) return "AMR";
  if (bytes.starts_with("MAC ")) return "Monkey's Audio";
  if (bytes.starts_with("wvpk")) return "WavPack";
  if (bytes.starts_with("ajkg")) return "Shorten";
  if (bytes.starts_with("NIST_1A") && bytes.substr(0, 1024).find("shorten") != std::string_view::npos) {
    return "SPHERE with Shorten";
  }
  return "";
}

std::string_view without_leading_zeros(std::string_view bytes) {
  return bytes.substr(std::min(bytes.find_first_not_of('\0'), bytes.size()));
}

/// Taggers put ID3v2 tags before files of any format, and some add zeros that the tag does not count.
std::string_view without_id3_tags(std::string_view bytes) {
  while (bytes.starts_with("ID3")) {
    ByteReader in(bytes);
    constexpr uint8_t has_footer = 0x10;
    const uint64_t footer = (in.seek(5).u8() & has_footer) != 0 ? 10 : 0;
    uint64_t length = 0;
    for (int i = 0; i < 4; ++i) length = (length << 7) | (in.u8() & 0x7F);
    in.take(length + footer);
    bytes = without_leading_zeros(in.rest());
  }
  return bytes;
}

/// A chained file holds one stream after another, and libsndfile would read only the first.
Audio decode_ogg(std::string_view bytes) {
  Audio whole;
  for (const std::string_view link : ogg_links(bytes)) {
    Audio part = decode_with_sndfile(link);
    if (whole.rate == 0) {
      whole = std::move(part);
      continue;
    }
    if (part.rate != whole.rate)
      throw InputError("its sample rate changes from ", whole.rate, " to ", part.rate, " Hz");
    check_clip_length(std::ssize(whole.samples) + std::ssize(part.samples));
    whole.samples.insert(whole.samples.end(), part.samples.begin(), part.samples.end());
  }
  return whole;
}

Audio decode_by_content(std::string_view file) {
  const std::string_view bytes = without_id3_tags(file);
  if (const std::string_view format = unreadable_format(bytes); !format.empty()) {
    throw InputError("it is in the ", format, " format, which graft cannot read; convert it to FLAC or WAV");
  }
  if (const auto frames = without_leading_zeros(bytes); starts_with_mpeg_frame(frames))
    return decode_mpeg(frames);
  if (bytes.starts_with("OggS")) return decode_ogg(bytes);
  const SoundContainer container = check_container(bytes);
  if (!container.mpeg_frames.empty()) return decode_mpeg(container.mpeg_frames);
  return decode_with_sndfile(container.completed.empty() ? bytes : container.completed, container.frames);
}

Audio decode(std::string_view bytes) {
  if (bytes.empty()) throw InputError("it is empty");
  Audio audio = decode_by_content(bytes);
  if (audio.samples.empty()) throw InputError("it has no frames");
  if (!std::ranges::all_of(audio.samples, [](float sample) { return std::isfinite(sample); })) {
    throw InputError("it has samples that are NaN or infinite");
  }
  return audio;
}

}  // namespace

void check_clip_length(int64_t frames) {
  if (frames > bounds::audio_frames) {
    throw InputError("a clip of ", with_commas(frames), " frames is past the limit of ",
                     with_commas(bounds::audio_frames));
  }
}

void check_sample_rate(int64_t rate) {
  if (rate < 1 || rate > bounds::sample_rate) {
    throw InputError("a sample rate of ", rate, " Hz is not between 1 and ",
                     with_commas(bounds::sample_rate));
  }
}

void check_all_read(const Audio& audio, int64_t announced_frames) {
  if (std::ssize(audio.samples) < announced_frames) {
    throw InputError("it is truncated or damaged: only ", audio.samples.size(), " of its ", announced_frames,
                     " frames can be read");
  }
}

void append_mixed(std::span<const float> interleaved, int64_t channels, std::vector<float>& samples) {
  const int64_t frames = std::ssize(interleaved) / channels;
  check_clip_length(std::ssize(samples) + frames);
  for (int64_t i = 0; i < frames; ++i) {
    const float* frame = &interleaved[i * channels];
    samples.push_back(std::accumulate(frame + 1, frame + channels, *frame) / static_cast<float>(channels));
  }
}

Audio decode_audio(std::string_view bytes, const std::string& name) {
  return naming(name, [&] { return decode(bytes); });
}

std::vector<float> resample(std::span<const float> samples, int64_t from_rate, int64_t to_rate) {
  check_sample_rate(from_rate);
  check_sample_rate(to_rate);
  if (from_rate == to_rate || samples.empty()) return {samples.begin(), samples.end()};
  // Rounded up, as librosa and torchaudio do; soxr rounds to the nearest and may leave the last at 0.
  const int64_t length = ((std::ssize(samples) * to_rate) + from_rate - 1) / from_rate;
  check_clip_length(length);
  std::vector<float> out(length);
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  const soxr_error_t failure =
      soxr_oneshot(static_cast<double>(from_rate), static_cast<double>(to_rate), 1, samples.data(),
                   samples.size(), nullptr, out.data(), out.size(), nullptr, nullptr, &quality, &one_thread);
  if (failure != nullptr) {
    throw InputError("cannot resample from ", from_rate, " Hz to ", to_rate, " Hz: ", failure);
  }
  return out;
}

// Written by hand because libsndfile puts the time of day into float files.
std::string encode_wav(std::span<const float> samples, int64_t channels, int64_t rate) {
  constexpr size_t header_size = 58;
  constexpr int ieee_float = 3;
  if (channels < 1 || channels > 1024 || samples.size() % channels != 0 || rate < 1 ||
      samples.size_bytes() > UINT32_MAX - header_size) {
    throw Error("cannot write a WAV file of ", samples.size(), " samples in ", channels, " channels at ",
                rate, " Hz");
  }
  const size_t frames = samples.size() / channels;
  std::string wav = "RIFF";
  wav.reserve(header_size + samples.size_bytes());
  append_number(wav, header_size - 8 + samples.size_bytes(), 4);
  wav += "WAVEfmt ";
  append_number(wav, 18, 4);
  append_number(wav, ieee_float, 2);
  append_number(wav, channels, 2);
  append_number(wav, rate, 4);
  append_number(wav, rate * channels * sizeof(float), 4);
  append_number(wav, channels * sizeof(float), 2);
  append_number(wav, 8 * sizeof(float), 2);
  append_number(wav, 0, 2);  // The length of the format's extension.
  wav += "fact";
  append_number(wav, 4, 4);
  append_number(wav, frames, 4);
  wav += "data";
  append_number(wav, samples.size_bytes(), 4);
  for (size_t i = 0; i < frames; ++i) {
    for (int64_t c = 0; c < channels; ++c) {
      append_number(wav, std::bit_cast<uint32_t>(samples[(c * frames) + i]), 4);
    }
  }
  return wav;
}

bool has_unread_audio_extension(std::string_view name) {
  static const std::vector<std::string> endings =
      split("m4a m4b aac ac3 wma amr ape wv shn spx mka weba", ' ');
  return std::ranges::count(endings, ending_of(name)) > 0;
}

bool has_audio_extension(std::string_view name) {
  static const std::vector<std::string> endings = split(
      "wav wave bwf flac ogg oga opus mp3 mp2 mpga aif aiff aifc au snd caf w64 rf64 sph nist voc", ' ');
  return std::ranges::count(endings, ending_of(name)) > 0 || has_unread_audio_extension(name);
}

}  // namespace graft::core
