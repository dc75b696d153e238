#include "data/sources/source.h"

#include <algorithm>

#include "base/error.h"
#include "plugin/kinds.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

using Factory = std::unique_ptr<Source> (*)(const Section&, const DataRole&);

template <Content content>
std::unique_ptr<Source> make_folder_of(const Section& section, const DataRole& role) {
  return make_folder_source(section, role, content);
}

const std::map<std::string, Factory>& factories() {
  static const std::map<std::string, Factory> table = {{"audio_folder", make_folder_of<Content::audio>},
                                                       {"cifar10", make_cifar10},
                                                       {"external", make_external},
                                                       {"idx", make_idx},
                                                       {"image_folder", make_folder_of<Content::images>},
                                                       {"synthetic", make_synthetic},
                                                       {"tar", make_tar},
                                                       {"tensors", make_tensors}};
  return table;
}

}  // namespace

std::vector<std::string> built_in_sources() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : factories()) names.push_back(name);
  return names;
}

std::unique_ptr<Source> make_source(const Section& section, Registry& registry, const DataRole& role) {
  const std::string name = section.text("source", Section::required, source_help);
  if (const auto found = factories().find(name); found != factories().end())
    return found->second(section, role);
  const Component component = load_unless_own(section, "source", name, built_in_sources(),
                                              [&] { return registry.load("source", name); });
  return make_plugin_source(component, section, role);
}

bool has_extension_of(Content content, std::string_view name) {
  static const std::vector<std::string> tensors = split("pt pth pkl ckpt bin safetensors npy", ' ');
  if (content == Content::tensors) return std::ranges::count(tensors, ending_of(name)) > 0;
  return content == Content::images ? has_image_extension(name) : has_audio_extension(name);
}

bool names_a_sample(Content content, std::string_view name, const PriorData& prior) {
  if (!prior.rules_of_1_0) {
    return has_extension_of(content, name) && !has_unread_image_extension(name) &&
           !has_unread_audio_extension(name);
  }
  static const std::vector<std::string> images = split("jpg jpeg jpe jfif png webp bmp", ' ');
  static const std::vector<std::string> audio =
      split("wav wave flac ogg oga opus mp3 aif aiff aifc au snd caf w64 rf64 sph voc", ' ');
  return std::ranges::count(content == Content::images ? images : audio, ending_of(name)) > 0;
}

bool keeps_numbers(const PriorData& prior) {
  return prior.rules_of_1_0 && are_numbered(prior.known.value("classes", ClassNames()));
}

bool reads_test_part(const Section& section, const DataRole& role, const std::string& help) {
  Option option{.name = "split", .fallback = "train", .choices = {"train", "test"}, .help = help};
  if (role.validates && (!role.other || role.other->read(option) == "train")) option.fallback = "test";
  return section.read(option) == "test";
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
