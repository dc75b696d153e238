#include "report/gallery.h"

#include <nlohmann/json.hpp>
#include <turbojpeg.h>

#include <cmath>
#include <map>

#include "base/error.h"
#include "image/resample.h"
#include "report/base64.h"

namespace graft::core {
namespace {

constexpr size_t most_series = 24;
constexpr uint64_t most_frames = 40;
constexpr uint64_t longest_text = 8 << 10;
/// Rather than make pictures smaller than this, a series has fewer of them.
constexpr uint64_t fair_picture = 128 << 10;
constexpr double longest_side = 1600;

struct SampleFile {
  fs::path path;
  uint64_t size = 0;
};

struct Series {
  std::string name;
  std::string kind;
  std::map<int64_t, SampleFile> files;  ///< By step.

  /// The bytes that one frame takes if nothing is reduced.
  uint64_t frame_size() const {
    uint64_t largest = 1;
    for (const auto& [step, file] : files) largest = std::max(largest, file.size);
    return kind == "text" ? std::min(largest, longest_text) : largest;
  }
  uint64_t wanted_frames() const { return std::min<uint64_t>(files.size(), most_frames); }
  uint64_t wanted_size() const { return wanted_frames() * frame_size(); }
};

class SeriesFinder {
 public:
  explicit SeriesFinder(const RunFolder& run) {
    for (const fs::path& path : entries_of(run.samples())) {
      // NAME-step-N, or NAME-step-N-I for one of several clips.
      const std::string stem = path.stem();
      const size_t start = stem.rfind("-step-");
      if (start == std::string::npos) continue;
      const size_t end = std::min(stem.find('-', start + std::string_view("-step-").size()), stem.size());
      add(stem.substr(0, start) + stem.substr(end), step_in(stem.substr(start + 1, end - start - 1)), path);
    }
    for (const fs::path& folder : entries_of(run.validation())) {
      for (const fs::path& path : entries_of(folder))
        add(path.stem(), step_in(folder.filename().string()), path);
    }
  }

  std::vector<Series> series;
  std::string left_out;  ///< One of those that found no room.

 private:
  /// Links are never followed: the page may be passed on, and one could lead to any file of this machine.
  static std::vector<fs::path> entries_of(const fs::path& folder) {
    std::error_code gone;
    return fs::is_directory(fs::symlink_status(folder, gone)) ? list_folder(folder) : std::vector<fs::path>();
  }

  void add(const std::string& name, int64_t step, const fs::path& path) {
    static const std::map<fs::path, std::string> kinds{
        {".png", "image"}, {".wav", "audio"}, {".txt", "text"}};
    const auto kind = kinds.find(path.extension());
    std::error_code gone;
    if (step < 0 || kind == kinds.end() || !fs::is_regular_file(fs::symlink_status(path, gone))) return;
    const uint64_t size = fs::file_size(path, gone);
    if (gone) return;
    auto found = std::ranges::find_if(
        series, [&](const Series& other) { return other.name == name && other.kind == kind->second; });
    if (found == series.end() && series.size() == most_series) {
      left_out = name;
      return;
    }
    if (found == series.end()) found = series.insert(found, {name, kind->second});
    found->files.try_emplace(step, SampleFile{path, size});
  }
};

std::string encode_jpeg(const Image& image) {
  const std::unique_ptr<void, int (*)(tjhandle)> encoder(tjInitCompress(), tjDestroy);
  const auto width = static_cast<int>(image.width());
  const auto height = static_cast<int>(image.height());
  const bool is_grey = image.channels() == 1;
  const int sampling = is_grey ? TJSAMP_GRAY : TJSAMP_444;
  auto size = tjBufSize(width, height, sampling);
  std::string bytes(size, '\0');
  auto* buffer = reinterpret_cast<unsigned char*>(bytes.data());
  if (tjCompress2(encoder.get(), image.row(0), width, 0, height, is_grey ? TJPF_GRAY : TJPF_RGB, &buffer,
                  &size, sampling, /*jpegQual=*/88, TJFLAG_NOREALLOC) != 0)
    throw Error("cannot encode a JPEG: ", tjGetErrorStr2(encoder.get()));
  bytes.resize(size);
  return bytes;
}

/// A JPEG of at most `most_bytes`, or "" if even a thumbnail is larger.
std::string reduced_picture(const fs::path& path, uint64_t most_bytes) {
  const Image image = decode_image(read_file(path), path);
  const Region whole{0, 0, static_cast<double>(image.width()), static_cast<double>(image.height())};
  const double side = std::max(whole.width, whole.height);
  double scale = std::min(1.0, longest_side / side);
  while (true) {
    const Size size{std::max<int64_t>(1, std::llround(whole.width * scale)),
                    std::max<int64_t>(1, std::llround(whole.height * scale))};
    std::string bytes =
        encode_jpeg(size == image.size() ? image : resize(image, whole, size, Filter::bilinear));
    if (bytes.size() <= most_bytes) return bytes;
    scale *= 0.95 * std::sqrt(static_cast<double>(most_bytes) / static_cast<double>(bytes.size()));
    if (side * scale < 32) return "";
  }
}

/// The start of a text, up to a whole character.
std::string start_of(const fs::path& path, uint64_t most_bytes) {
  const File file = File::read(path);
  std::string text = file.read_at(0, std::min(file.size(), most_bytes + 1));
  if (text.size() <= most_bytes) return text;
  while (text.size() > 1 && (static_cast<uint8_t>(text.back()) & 0xC0U) == 0x80U) text.pop_back();
  text.pop_back();
  return text;
}

/// Nothing, if it cannot be made to fit.
std::optional<std::string> content_within(const SampleFile& file, const std::string& kind,
                                          uint64_t most_bytes) {
  if (kind == "text") return start_of(file.path, most_bytes);
  if (file.size <= most_bytes) {
    return str("data:", kind == "image" ? "image/png" : "audio/wav", ";base64,",
               base64(read_file(file.path)));
  }
  const std::string jpeg = kind == "image" ? reduced_picture(file.path, most_bytes) : "";
  return jpeg.empty() ? std::nullopt : std::optional("data:image/jpeg;base64," + base64(jpeg));
}

Json read_frames(const Series& series, uint64_t most_bytes, std::vector<std::string>& notes) {
  const uint64_t full_size = series.frame_size();
  const uint64_t least_size = series.kind == "image" ? std::min(full_size, fair_picture) : full_size;
  const uint64_t count = std::clamp<uint64_t>(most_bytes / least_size, 1, series.wanted_frames());
  const uint64_t room = std::min(full_size, most_bytes / count);
  const std::vector<std::pair<int64_t, SampleFile>> files(series.files.begin(), series.files.end());
  Json frames = Json::array();
  std::string problem;
  for (uint64_t i = 0; i < count; ++i) {
    const auto& [step, file] = files[count == 1 ? files.size() - 1 : i * (files.size() - 1) / (count - 1)];
    try {
      if (const std::optional<std::string> content = content_within(file, series.kind, room)) {
        frames.push_back({{"step", step}, {"content", *content}, {"reduced", file.size > room}});
      } else {
        problem = str(file.path.filename(), " is too large for the page");
      }
    } catch (const InputError& error) {
      problem = error.what();
    }
  }
  if (!problem.empty()) notes.push_back(str("Samples of ", series.name, " are left out: ", problem, '.'));
  return frames;
}

}  // namespace

Json read_gallery(const RunFolder& run, uint64_t most_bytes, std::vector<std::string>& notes) {
  SeriesFinder found(run);
  if (!found.left_out.empty()) {
    notes.push_back(str("Some samples, such as ", found.left_out, ", are left out: a page has at most ",
                        most_series, " names of a run."));
  }
  // The small ones come first, and leave what they do not need to the others.
  std::ranges::stable_sort(found.series, {}, &Series::wanted_size);
  uint64_t room = most_bytes / 4 * 3;  // Before base64.
  Json gallery = Json::array();
  for (size_t left = found.series.size(); const Series& series : found.series) {
    const uint64_t share = std::min(series.wanted_size(), room / left--);
    room -= share;
    if (Json frames = read_frames(series, share, notes); !frames.empty()) {
      gallery.push_back({{"name", series.name},
                         {"kind", series.kind},
                         {"count", series.files.size()},
                         {"frames", std::move(frames)}});
    }
  }
  return gallery;
}

}  // namespace graft::core
