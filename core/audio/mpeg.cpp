// MP3 and the other layers of MPEG audio, by mpg123. libsndfile would stop at an estimate of the length.
#include <mpg123.h>

#include <algorithm>
#include <array>

#include "audio/codecs.h"
#include "base/bytes.h"

namespace graft::core {
namespace {

using Mpg123 = std::unique_ptr<mpg123_handle, decltype(&mpg123_delete)>;

/// A decoder that is fed does not know the file's size, so any length that it gives is a Xing header's.
Mpg123 open_decoder(std::string_view bytes) {
  Mpg123 decoder(mpg123_new(nullptr, nullptr), mpg123_delete);
  if (!decoder) throw std::bad_alloc();
  mpg123_param(decoder.get(), MPG123_REMOVE_FLAGS, MPG123_AUTO_RESAMPLE, 0);
  mpg123_param(decoder.get(), MPG123_ADD_FLAGS,
               MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS | MPG123_SKIP_ID3V2, 0);
  mpg123_param(decoder.get(), MPG123_RESYNC_LIMIT, -1, 0);
  if (mpg123_open_feed(decoder.get()) != MPG123_OK ||
      mpg123_feed(decoder.get(), unsigned_data(bytes), bytes.size()) != MPG123_OK) {
    throw Error("cannot start the MP3 decoder: ", mpg123_strerror(decoder.get()));
  }
  return decoder;
}

/// Files that were joined have tags between their frames.
bool starts_with_tag(std::string_view bytes) {
  return std::ranges::any_of(std::array{"ID3", "TAG", "APETAGEX", "LYRICSBEGIN"},
                             [&](const char* mark) { return bytes.starts_with(mark); });
}

}  // namespace

bool starts_with_mpeg_frame(std::string_view bytes) {
  if (bytes.size() < 3) return false;
  const auto header = ByteReader(bytes, std::endian::big).number(3);
  const auto bits = [&](int shift, unsigned mask) { return (header >> shift) & mask; };
  // The sync word, then no reserved value for the version, the layer, the bit rate or the sample rate.
  return bits(13, 0x7FF) == 0x7FF && bits(11, 3) != 1 && bits(9, 3) != 0 && bits(4, 15) != 15 &&
         bits(2, 3) != 3;
}

Audio decode_mpeg(std::string_view bytes) {
  const Mpg123 decoder = open_decoder(bytes);
  Audio audio;
  int channels = 0;
  int64_t announced = 0;
  size_t end = 0;  // Of the last frame that was decoded.
  while (true) {
    unsigned char* decoded = nullptr;
    size_t size = 0;
    const int status = mpg123_decode_frame(decoder.get(), nullptr, &decoded, &size);
    if (status == MPG123_NEED_MORE || status == MPG123_DONE) break;
    if (status == MPG123_NEW_FORMAT) {
      long rate = 0;
      mpg123_getformat(decoder.get(), &rate, &channels, nullptr);
      if (audio.rate == 0) {
        audio = {{}, rate, channels};
        announced = mpg123_length(decoder.get());
        check_clip_length(announced);
      }
      if (rate != audio.rate)
        throw InputError("its sample rate changes from ", audio.rate, " to ", rate, " Hz");
      continue;
    }
    mpg123_frameinfo frame{};
    if (status != MPG123_OK || mpg123_info(decoder.get(), &frame) != MPG123_OK) {
      throw InputError("it cannot be decoded as MP3: ", mpg123_strerror(decoder.get()));
    }
    const auto start = static_cast<size_t>(mpg123_framepos(decoder.get()));
    if (end > 0 && start > end && !starts_with_tag(bytes.substr(end))) {
      throw InputError("it is damaged: bytes ", end, " to ", start, " are no MP3 frames");
    }
    end = std::min(start + frame.framesize, bytes.size());
    append_mixed({reinterpret_cast<const float*>(decoded), size / sizeof(float)}, channels, audio.samples);
  }
  const std::string_view rest = bytes.substr(end);
  if (end == 0 || starts_with_mpeg_frame(rest) || (rest.size() < 3 && rest.starts_with('\xFF')))
    throw Truncated();
  // Some encoders count the frame of the Xing header too, which holds no sound.
  if (std::ssize(audio.samples) + mpg123_spf(decoder.get()) < announced) check_all_read(audio, announced);
  return audio;
}

}  // namespace graft::core
