// Every sound format but MPEG, by libsndfile.
#include <sndfile.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "audio/codecs.h"
#include "base/error.h"
#include "base/memory_file.h"

namespace graft::core {
namespace {

using Sound = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

Sound open_sound(MemoryFile& memory, SF_INFO& info) {
  const auto attempt = [&] {
    SF_VIRTUAL_IO callbacks{
        .get_filelen = [](void* file) { return MemoryFile::at(file).size(); },
        .seek = [](sf_count_t offset, int whence,
                   void* file) { return MemoryFile::at(file).seek(offset, whence); },
        .read = [](void* out, sf_count_t count, void* file) { return MemoryFile::at(file).read(out, count); },
        .tell = [](void* file) { return MemoryFile::at(file).position; }};
    memory.position = 0;
    info = {};
    return Sound(sf_open_virtual(&callbacks, SFM_READ, &info, &memory), sf_close);
  };
  // libsndfile keeps the reason for a failure in a global, so a failure is repeated alone to get it.
  static std::shared_mutex mutex;
  {
    const std::shared_lock reader_lock(mutex);
    if (Sound sound = attempt()) return sound;
  }
  const std::scoped_lock exclusive_lock(mutex);
  if (Sound sound = attempt()) return sound;
  throw InputError("it cannot be read as sound: ", sf_strerror(nullptr));
}

}  // namespace

Audio decode_with_sndfile(std::string_view bytes, int64_t frames) {
  MemoryFile memory{bytes};
  SF_INFO info{};
  const Sound sound = open_sound(memory, info);
  check_sample_rate(info.samplerate);
  const int64_t announced = std::max(frames, info.frames == SF_COUNT_MAX ? 0 : info.frames);
  check_clip_length(announced);

  Audio audio{{}, info.samplerate, info.channels};
  audio.samples.reserve(std::min<int64_t>(announced, 16 * std::ssize(bytes)));
  const int64_t block_frames = std::max(16384 / info.channels, 1);
  std::vector<float> block(block_frames * info.channels);
  // No more than announced is asked for, or the FLAC decoder would take a tag at the end for damage.
  const auto wanted = [&] {
    return announced == 0 ? block_frames : std::min(block_frames, announced - std::ssize(audio.samples));
  };
  for (int64_t got = 1; got > 0 && wanted() > 0;) {
    got = std::max<int64_t>(sf_readf_float(sound.get(), block.data(), wanted()), 0);
    if (sf_error(sound.get()) != SF_ERR_NO_ERROR) {
      throw InputError("it is truncated or damaged: ", sf_strerror(sound.get()));
    }
    append_mixed(std::span(block).first(got * info.channels), info.channels, audio.samples);
  }
  check_all_read(audio, announced);
  return audio;
}

}  // namespace graft::core
