// The host's decoders, for plugins that read files of their own.
#include "abi/boundary.h"
#include "abi/host_table.h"
#include "audio/audio.h"
#include "image/image.h"

namespace graft::core {
namespace {

std::string_view content_of(const char* bytes, size_t size) {
  return size == 0 ? std::string_view() : std::string_view(given(bytes, "the file's content"), size);
}

Tensor sound_at(int64_t& rate, std::string_view bytes, const std::string& name) {
  const Audio audio = decode_audio(bytes, name);
  if (rate == 0) rate = audio.rate;
  const std::vector<float> samples = resample(audio.samples, audio.rate, rate);
  const Array array(DType::f32, {std::ssize(samples)});
  std::ranges::copy(samples, array.as<float>().begin());
  return to_tensor(array);
}

}  // namespace

void add_decoders(graft_host& host) {
  host.image_decode = [](const char* bytes, size_t size, const char* name, graft_tensor** pixels) {
    return guarded([&] {
      const Image image = decode_image(content_of(bytes, size), given(name, "the file's name"));
      *pixels = give(to_tensor(image.pixels).permute({2, 0, 1}).contiguous());
    });
  };
  host.mask_decode = [](const char* bytes, size_t size, const char* name, graft_tensor** values) {
    return guarded([&] {
      *values = give(to_tensor(decode_mask(content_of(bytes, size), given(name, "the file's name"))));
    });
  };
  host.audio_decode = [](const char* bytes, size_t size, const char* name, int64_t* rate,
                         graft_tensor** samples) {
    return guarded([&] {
      *samples =
          give(sound_at(*given(rate, "the rate"), content_of(bytes, size), given(name, "the file's name")));
    });
  };
}

}  // namespace graft::core
