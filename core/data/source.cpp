#include "data/source.h"

#include <algorithm>

#include "base/error.h"
#include "io/weights.h"
#include "plugin/source.h"

namespace graft::core {
namespace {

using Factory = std::unique_ptr<Source> (*)(const Section&);

const std::map<std::string, Factory>& factories() {
  static const std::map<std::string, Factory> table = {
      {"audio_folder", [](const Section& section) { return make_folder_source(section, Content::audio); }},
      {"cifar10", make_cifar10},
      {"idx", make_idx},
      {"image_folder", [](const Section& section) { return make_folder_source(section, Content::images); }},
      {"synthetic", make_synthetic},
      {"tar", make_tar},
      {"tensors", make_tensors}};
  return table;
}

class FromPlugin : public Source {
 public:
  FromPlugin(const Component& component, const Section& section) : plugin_(component, section) {}

  Content content() const override { return Content::tensors; }
  Json open(const Json& training) override { return plugin_.open(training); }
  RawSample read(int64_t index, Key key) const override { return {.fields = plugin_.get(index, key.bits())}; }

 private:
  PluginSource plugin_;
};

}  // namespace

std::vector<std::string> built_in_sources() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : factories()) names.push_back(name);
  return names;
}

std::unique_ptr<Source> make_source(const Section& section, Registry& registry) {
  const std::string name =
      section.text("source", Section::required, "The kind of data set: one of graft's, or a plugin's.");
  if (const auto found = factories().find(name); found != factories().end()) return found->second(section);
  std::optional<Component> component;
  try {
    component = registry.load("source", name);
  } catch (const InputError& error) {
    section.fail("source", str("is none of graft's own (", join(built_in_sources()), ").",
                               did_you_mean(name, built_in_sources()), " And ", error.what()));
  }
  return std::make_unique<FromPlugin>(*component, section);
}

std::vector<std::string> numbered_classes(int64_t count) {
  constexpr int64_t most_classes = 10'000'000;
  if (count > most_classes) {
    throw InputError("the label ", count - 1, " is past the limit of ", with_commas(most_classes),
                     " classes");
  }
  std::vector<std::string> names;
  names.reserve(static_cast<size_t>(count));
  for (int64_t label = 0; label < count; ++label) names.push_back(std::to_string(label));
  return names;
}

std::vector<std::string> read_class_names(const fs::path& path) {
  std::vector<std::string> names;
  if (!fs::exists(path)) return names;
  std::string text = read_file(path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  for (const std::string& line : split(text, '\n')) {
    const size_t first = line.find_first_not_of(" \t\r");
    if (first != std::string::npos)
      names.push_back(line.substr(first, line.find_last_not_of(" \t\r") + 1 - first));
  }
  return names;
}

bool has_extension_of(Content content, std::string_view name) {
  static const std::vector<std::string> images = split("jpg jpeg jpe jfif png webp bmp", ' ');
  static const std::vector<std::string> audio =
      split("wav wave flac ogg oga opus mp3 aif aiff aifc au snd caf w64 rf64 sph voc", ' ');
  static const std::vector<std::string> tensors = split("pt pth pkl ckpt bin safetensors npy", ' ');
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  const std::string extension = lower_case(std::string(name.substr(dot + 1)));
  if (content == Content::tensors) return std::ranges::count(tensors, extension) > 0;
  return std::ranges::count(content == Content::images ? images : audio, extension) > 0;
}

Content content_of(const fs::path& path) {
  const File file = File::read(path);
  if (file.size() == 0) throw InputError(path, " is empty");
  const std::string head = file.read_at(0, std::min<uint64_t>(file.size(), 64));
  if (is_image(head)) return Content::images;
  if (is_weights(head)) return Content::tensors;
  for (const Content content : {Content::images, Content::tensors}) {
    if (has_extension_of(content, path.string())) return content;
  }
  return Content::audio;
}

}  // namespace graft::core
