#include "io/audio.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <mutex>
#include <numeric>
#include <shared_mutex>

#include "io/bounds.h"
#include "io/bytes.h"

namespace graft::core {
namespace {

/// A file in memory, for libsndfile's callbacks.
struct Memory {
  std::string_view bytes;
  sf_count_t position = 0;

  static sf_count_t length(void* self) { return std::ssize(static_cast<Memory*>(self)->bytes); }
  static sf_count_t tell(void* self) { return static_cast<Memory*>(self)->position; }

  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    sf_count_t target = 0;
    if (whence != SEEK_SET) target = whence == SEEK_CUR ? tell(self) : length(self);
    if (__builtin_add_overflow(target, offset, &target) || target < 0) return -1;
    return static_cast<Memory*>(self)->position = target;
  }

  static sf_count_t read(void* out, sf_count_t count, void* self) {
    Memory& memory = *static_cast<Memory*>(self);
    if (count <= 0 || memory.position >= length(self)) return 0;
    const auto got =
        static_cast<sf_count_t>(memory.bytes.copy(static_cast<char*>(out), count, memory.position));
    memory.position += got;
    return got;
  }
};

using Sound = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

Sound open_sound(Memory& memory, SF_INFO& info) {
  const auto attempt = [&] {
    SF_VIRTUAL_IO callbacks{Memory::length, Memory::seek, Memory::read, nullptr, Memory::tell};
    memory.position = 0;
    info = {};
    return Sound(sf_open_virtual(&callbacks, SFM_READ, &info, &memory), sf_close);
  };
  // libsndfile keeps the reason for a failure in a global, so a failure is repeated alone to get it.
  static std::shared_mutex mutex;
  {
    const std::shared_lock together(mutex);
    if (Sound sound = attempt()) return sound;
  }
  const std::scoped_lock alone(mutex);
  if (Sound sound = attempt()) return sound;
  throw InputError("it cannot be read as sound: ", sf_strerror(nullptr));
}

/// Whether the chunk of samples in a WAV or AIFF file ends after the file does.
bool samples_are_cut(std::string_view bytes) {
  // A program that writes to a pipe cannot go back to the header, and leaves a length like this.
  constexpr uint64_t unknown_length = 0x7F000000;
  Cursor in(bytes, bytes.starts_with("RIFF") ? std::endian::little : std::endian::big);
  in.seek(12);
  while (in.left() >= 8) {
    const std::string_view type = in.take(4);
    const uint64_t length = in.u32();
    if (type == "data" || type == "SSND") return length > in.left() && length < unknown_length;
    in.take(std::min<uint64_t>(length + (length % 2), in.left()));
  }
  return false;
}

/// libsndfile reads what is left of a cut WAV, AIFF or Ogg file, and says nothing.
void check_container(std::string_view bytes) {
  const bool chunked = bytes.starts_with("RIFF") || bytes.starts_with("RIFX") || bytes.starts_with("FORM");
  if (chunked && samples_are_cut(bytes)) throw Truncated();
  for (Cursor in(bytes); in.rest().starts_with("OggS");) {
    in.take(26);
    const std::string_view lengths = in.take(in.u8());
    in.take(std::accumulate(unsigned_data(lengths), unsigned_data(lengths) + lengths.size(), size_t{0}));
  }
}

void check_length(int64_t frames) {
  if (frames > bounds::audio_frames) {
    throw InputError("a clip of ", with_commas(frames), " frames is past the limit of ",
                     with_commas(bounds::audio_frames));
  }
}

void check_rate(int64_t rate) {
  if (rate < 1 || rate > bounds::sample_rate) {
    throw InputError("a sample rate of ", rate, " Hz is not between 1 and ",
                     with_commas(bounds::sample_rate));
  }
}

void read_mixed(SNDFILE* sound, int64_t channels, std::vector<float>& samples) {
  const int64_t block_frames = std::max<int64_t>(16384 / channels, 1);
  std::vector<float> block(block_frames * channels);
  while (true) {
    const int64_t frames = sf_readf_float(sound, block.data(), block_frames);
    if (frames <= 0) return;
    check_length(std::ssize(samples) + frames);
    for (int64_t i = 0; i < frames; ++i) {
      const float* frame = &block[i * channels];
      samples.push_back(std::accumulate(frame + 1, frame + channels, *frame) / static_cast<float>(channels));
    }
  }
}

Audio decode(std::string_view bytes) {
  if (bytes.empty()) throw InputError("it is empty");
  check_container(bytes);
  Memory memory{bytes};
  SF_INFO info{};
  const Sound sound = open_sound(memory, info);
  check_rate(info.samplerate);
  const int64_t announced = info.frames == SF_COUNT_MAX ? 0 : info.frames;
  check_length(announced);

  Audio audio{{}, info.samplerate, info.channels};
  audio.samples.reserve(std::clamp<int64_t>(announced, 0, 16 * std::ssize(bytes)));
  read_mixed(sound.get(), info.channels, audio.samples);
  // The length of an MP3 file may be an estimate.
  const bool exact = (info.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_MPEG;
  if (exact && std::ssize(audio.samples) < announced) {
    throw InputError("it is truncated or damaged: only ", audio.samples.size(), " of its ", announced,
                     " frames can be read");
  }
  if (audio.samples.empty()) throw InputError("it has no frames");
  if (!std::ranges::all_of(audio.samples, [](float sample) { return std::isfinite(sample); })) {
    throw InputError("it has samples that are NaN or infinite");
  }
  return audio;
}

}  // namespace

Audio decode_audio(std::string_view bytes, const std::string& name) {
  return naming(name, [&] { return decode(bytes); });
}

std::vector<float> resample(std::span<const float> samples, int64_t from_rate, int64_t to_rate) {
  check_rate(from_rate);
  check_rate(to_rate);
  if (from_rate == to_rate || samples.empty()) return {samples.begin(), samples.end()};
  // Rounded up, as librosa and torchaudio do; soxr rounds to the nearest and may leave the last at 0.
  const int64_t length = ((std::ssize(samples) * to_rate) + from_rate - 1) / from_rate;
  check_length(length);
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

}  // namespace graft::core
