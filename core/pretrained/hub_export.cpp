#include "pretrained/hub_export.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/system.h"
#include "weights/safetensors.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

constexpr const char* exported_weights = "model.safetensors";
/// In its metadata: the checksum of each file that was written with it, as JSON.
constexpr const char* companions_key = "graft_files";

Json height_and_width(int64_t height, int64_t width) { return {{"height", height}, {"width", width}}; }

/// Padding makes no difference to a centre crop, which is black beyond the picture in both programs.
Json exported_geometry(const Json& image) {
  const int64_t height = image.at("size").at(0);
  const int64_t width = image.at("size").at(1);
  const int64_t side = std::min(height, width);
  const Json size = height_and_width(height, width);
  const Json& resize = image.at("resize");
  const int64_t edge = resize.empty() ? side : resize[0].get<int64_t>();
  const bool stretches = image.at("crop") == "none";
  if (stretches && (edge == 0 || edge == side))
    return {{"image_processor_type", "ViTImageProcessor"}, {"do_resize", true}, {"size", size}};
  if (resize.empty() && height != width) {
    throw InputError("transformers' image processors cannot scale a picture just enough to cover ", height,
                     " x ", width, " pixels. Add data.val.resize=", side, " or data.val.crop=none.");
  }

  const auto scaled = [&](int64_t length) {
    return std::llround(static_cast<double>(length * edge) / static_cast<double>(side));
  };
  // Every release of transformers has this one resize by the short side and then crop.
  return {{"image_processor_type", "BitImageProcessor"},
          {"do_resize", edge > 0},
          {"size", stretches ? height_and_width(scaled(height), scaled(width))
                             : Json{{"shortest_edge", edge > 0 ? edge : side}}},
          {"do_center_crop", true},
          {"crop_size", size}};
}

/// Null unless the file is an export's.
Json companions_of(const fs::path& weights) {
  try {
    const SafetensorsReader reader(File::read(weights));
    const auto found = reader.metadata().find(companions_key);
    const Json companions = found == reader.metadata().end() ? Json() : parse_json(found->second);
    return companions.is_object() ? companions : Json();
  } catch (const InputError&) {
    return {};
  }
}

/// A hidden folder beside another, which is removed with this object.
class FolderAside {
 public:
  FolderAside(const fs::path& folder, const char* purpose)
      : path_(unused_path(folder.parent_path() / str('.', folder.filename(), '.', purpose, '-', getpid()))) {}
  FolderAside(const FolderAside&) = delete;
  FolderAside& operator=(const FolderAside&) = delete;
  ~FolderAside() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace

std::string processor_config(const Json& image) {
  if (!image.at("box").empty()) {
    throw InputError("transformers' image processors cannot cut out the data's `box`. To leave that to the ",
                     "caller, add data.train.box=[].");
  }
  if (image.at("filter") == "box") {
    throw InputError("transformers' image processors lack the filter 'box'. To take another, add ",
                     "data.val.filter=bilinear.");
  }
  Json processor = exported_geometry(image);
  processor.update({{"resample", image.at("filter") == "bicubic" ? 3 : 2},  // Pillow's numbers.
                    {"do_convert_rgb", image.at("channels") == 3},
                    {"do_rescale", true},
                    {"rescale_factor", 1.0 / 255},
                    {"do_normalize", true},
                    {"image_mean", image.at("mean")},
                    {"image_std", image.at("std")}});
  return to_text(processor, true) + '\n';
}

void check_replaceable(const fs::path& folder) {
  if (is_same_folder(folder, "."))
    throw InputError("--out is the working folder, which cannot be replaced; name a new folder in it");
  const Json companions = companions_of(folder / exported_weights);
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = entry.filename();
    const bool written = !companions.is_null() && fs::is_regular_file(fs::symlink_status(entry)) &&
                         (name == exported_weights || companions.contains(name));
    if (written && (name == exported_weights || companions[name] == hash_of(File::read(entry)))) continue;
    throw InputError("--out would replace ", folder, ", whose ", name,
                     written ? " has been edited" : " is not from an export", "; name another place");
  }
}

void write_hub_folder(const fs::path& folder, const Arrays& tensors, const std::string& note,
                      const std::map<std::string, std::string>& files) {
  if (files.contains(exported_weights)) throw Error("the model gives a text for ", exported_weights);
  const FolderAside partial(folder, "partial");
  make_folder(partial.path());
  Json companions = Json::object();
  for (const auto& [name, text] : files) {
    write_file(partial.path() / name, text);
    companions[name] = hash_of(text);
  }
  write_safetensors(partial.path() / exported_weights, tensors,
                    {{"format", "pt"}, {weights_note_key, note}, {companions_key, to_text(companions)}});
  sync_folder(partial.path());

  check_replaceable(folder);  // Writing may have taken a while.
  const FolderAside earlier(folder, "replaced");
  if (fs::exists(folder)) move_path(folder, earlier.path());
  move_path(partial.path(), folder);
  sync_folder(folder.parent_path());
}

}  // namespace graft::core
