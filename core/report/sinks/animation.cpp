// A GIF's frames are the PNG files beside it, so it has no state of its own to lose: after a crash or a
// resume it is put together from them again.
#include <gif_lib.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "report/sinks/palette.h"
#include "report/sinks/sinks.h"

namespace graft::core {
namespace {

constexpr size_t most_frames = 100;
constexpr int frame_delay = 20;  // Hundredths of a second.
constexpr int last_frame_delay = 200;

void check(int result) {
  if (result != GIF_OK) throw Error("cannot encode a GIF");
}

void put_frame(GifFileType* gif, const IndexedImage& frame, int delay) {
  const GraphicsControlBlock control{DISPOSE_DO_NOT, false, delay, NO_TRANSPARENT_COLOR};
  std::array<GifByteType, 4> extension{};
  check(EGifPutExtension(gif, GRAPHICS_EXT_FUNC_CODE,
                         static_cast<int>(EGifGCBToExtension(&control, extension.data())), extension.data()));

  std::vector<GifColorType> colours;
  colours.reserve(frame.palette.size());
  for (const auto& [red, green, blue] : frame.palette) colours.push_back({red, green, blue});
  const ColorMapObject palette{static_cast<int>(colours.size()), 8, false, colours.data()};
  check(EGifPutImageDesc(gif, 0, 0, static_cast<int>(frame.size.width), static_cast<int>(frame.size.height),
                         false, &palette));
  std::vector<GifPixelType> indices = frame.indices;  // giflib masks them in place.
  check(EGifPutLine(gif, indices.data(), static_cast<int>(indices.size())));
}

std::string encode_gif(const std::map<int64_t, IndexedImage>& frames) {
  std::string bytes;
  const auto append = [](GifFileType* gif, const GifByteType* data, int count) {
    static_cast<std::string*>(gif->UserData)->append(data, data + count);
    return count;
  };
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif(
      EGifOpen(&bytes, append, nullptr), [](GifFileType* open) { EGifCloseFile(open, nullptr); });
  if (!gif) throw std::bad_alloc();

  const auto& [last_step, last] = *frames.rbegin();
  EGifSetGifVersion(gif.get(), true);
  check(EGifPutScreenDesc(gif.get(), static_cast<int>(last.size.width), static_cast<int>(last.size.height), 8,
                          0, nullptr));
  constexpr std::string_view application = "NETSCAPE2.0";
  constexpr std::array<GifByteType, 3> loop_for_ever{1, 0, 0};
  check(EGifPutExtensionLeader(gif.get(), APPLICATION_EXT_FUNC_CODE));
  check(EGifPutExtensionBlock(gif.get(), application.size(), application.data()));
  check(EGifPutExtensionBlock(gif.get(), loop_for_ever.size(), loop_for_ever.data()));
  check(EGifPutExtensionTrailer(gif.get()));
  for (const auto& [step, frame] : frames) {
    // A resume may have changed sample.count.
    if (frame.size == last.size)
      put_frame(gif.get(), frame, step == last_step ? last_frame_delay : frame_delay);
  }
  gif.reset();
  return bytes;
}

/// `<folder>/<name>.gif`, of the pictures `<folder>/<name>-step-<N>.png`.
class Animation {
 public:
  Animation(fs::path folder, std::string name) : folder_(std::move(folder)), name_(std::move(name)) {}

  /// Rewrites the file, atomically, with the pictures up to `step`. A long run is thinned out evenly.
  void update(int64_t step);

 private:
  std::vector<int64_t> chosen_steps(int64_t last) const;

  fs::path folder_;
  std::string name_;
  std::map<int64_t, IndexedImage> frames_;
};

std::vector<int64_t> Animation::chosen_steps(int64_t last) const {
  std::vector<int64_t> all;
  for (const fs::path& entry : list_folder(folder_)) {
    const std::string stem = entry.stem();
    const int64_t step = entry.extension() == ".png" && stem.starts_with(name_ + '-')
                             ? step_in(stem.substr(name_.size() + 1))
                             : -1;
    if (step >= 0 && step <= last) all.push_back(step);
  }
  std::ranges::sort(all);
  // The stride only ever doubles, so most frames are those that were chosen the last time.
  size_t stride = 1;
  while (all.size() > stride * most_frames) stride *= 2;
  std::vector<int64_t> chosen;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i % stride == 0 || i + 1 == all.size()) chosen.push_back(all[i]);
  }
  return chosen;
}

void Animation::update(int64_t step) {
  std::map<int64_t, IndexedImage> frames;
  for (const int64_t chosen : chosen_steps(step)) {
    const fs::path picture = folder_ / str(name_, '-', step_name(chosen), ".png");
    try {
      auto known = frames_.extract(chosen);
      frames[chosen] =
          known ? std::move(known.mapped()) : to_indexed(decode_image(read_file(picture), picture));
    } catch (const InputError& error) {
      log::warn("the GIF goes without a frame: ", error.what());
    }
  }
  frames_ = std::move(frames);
  if (!frames_.empty()) write_file(folder_ / (name_ + ".gif"), encode_gif(frames_));
}

class AnimationSink final : public Sink {
 public:
  AnimationSink(fs::path folder, int64_t last_step) : folder_(std::move(folder)) {
    for (const fs::path& entry : list_folder(folder_)) {
      if (entry.extension() == ".gif") update(entry.stem(), last_step);
    }
  }

  void artefact(int64_t step, const ArtefactReport& report) override {
    if (!report.from_validation && report.artefact.animate && report.artefact.kind == Artefact::Kind::image)
      update(report.artefact.label(), step);
  }

 private:
  void update(const std::string& name, int64_t step) {
    animations_.try_emplace(name, folder_, name).first->second.update(step);
  }

  fs::path folder_;
  std::map<std::string, Animation> animations_;
};

}  // namespace

std::unique_ptr<Sink> make_animation_sink(const RunFolder& run, int64_t last_step) {
  return std::make_unique<AnimationSink>(run.samples(), last_step);
}

}  // namespace graft::core
