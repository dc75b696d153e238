#include "pretrained/hub_folder.h"

#include <array>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/file.h"

namespace graft::core {
namespace {

/// An empty object if there is no such file.
Json read_settings(const fs::path& file) {
  if (!fs::exists(file)) return Json::object();
  const std::string text = read_file(file, 1 << 26);
  Json settings = parse_json(text);
  if (settings.is_object()) return settings;
  const char* cause = text.find('\0') == std::string::npos
                          ? "; look for a comma too many, a comment or a missing end"
                          : "; if it is in UTF-16, save it as UTF-8";
  throw InputError(file, text.empty() ? " is empty" : str(" is no JSON object", cause),
                   ". The weights beside it cannot be used without what it says.");
}

/// The member, unless it is absent or null.
Json member(const Json& object, const char* name, const Json& fallback = nullptr) {
  return object.is_object() && object.contains(name) && !object[name].is_null() ? object[name] : fallback;
}

/// From a list, or a table such as {"0": "cat", "1": "dog"}.
ClassNames names_in(const Json& labels) {
  if (labels.is_array()) return labels;
  ClassNames names(labels.size());
  for (const auto& [key, name] : labels.items()) {
    const size_t number = key.size() < 9 && matches("[0-9]*", key) ? std::stoul(key) : SIZE_MAX;
    if (number >= names.size() || !names[number].empty())
      throw InputError("the labels in config.json do not count from 0 without a gap: one is '", key, "'");
    names[number] = name.is_string() ? name.get<std::string>() : name.dump();
    if (names[number] == "LABEL_" + key) names[number] = key;  // What transformers writes for no name.
  }
  return names;
}

ClassNames classes_in(const Json& config) {
  for (const Json& holder : {config, member(config, "pretrained_cfg")}) {
    for (const char* key : {"id2label", "label_names"}) {
      if (const Json labels = member(holder, key); !labels.empty()) return names_in(labels);
    }
  }
  return numbered_classes(std::max<int64_t>(member(config, "num_classes", 0).get<int64_t>(), 0));
}

/// [height, width], from one number, two, or {"height", "width"}; else null.
Json sides_of(const Json& size) {
  if (size.is_number()) return {size, size};
  if (size.is_array()) return size;
  return size.contains("height") ? Json{size.at("height"), size.at("width")} : Json();
}

int64_t shorter(const Json& sides) {
  return std::min(sides.at(0).get<int64_t>(), sides.at(1).get<int64_t>());
}

/// The geometry of a transformers image processor.
Json processor_geometry(const Json& processor) {
  const Json size = member(processor, "do_resize", true) ? member(processor, "size") : Json();
  const bool crops = member(processor, "do_center_crop", false);
  const Json crop = crops ? sides_of(member(processor, "crop_size")) : Json();
  // A lone number is a square's side for the ViT's and DeiT's processors, and the short side for those
  // that crop.
  const std::string kind =
      member(processor, "image_processor_type", member(processor, "feature_extractor_type", ""));
  Json edge = member(size, "shortest_edge");
  if (size.is_number() && crops && !kind.starts_with("DeiT") && !kind.starts_with("Beit")) edge = size;

  if (!edge.is_null()) {
    const double share = edge < 384 ? member(processor, "crop_pct", 1.0).get<double>() : 1.0;
    return {{"size", crop.is_null() ? sides_of(edge) : crop},
            {"resize", Json::array({static_cast<int64_t>(edge.get<double>() / share)})},
            {"crop", "center"}};
  }
  const Json sides = size.is_null() ? Json() : sides_of(size);
  if (sides.is_null()) {
    return crop.is_null() ? Json::object()
                          : Json{{"size", crop}, {"resize", Json::array({0})}, {"crop", "center"}};
  }
  const bool whole = crop.is_null() || crop == sides;
  return {{"size", whole ? sides : crop},
          {"resize", whole ? Json::array() : Json::array({shorter(sides)})},
          {"crop", "none"}};
}

Json from_processor(const Json& processor) {
  constexpr std::array filters{"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"};  // Pillow's.
  Json image = processor_geometry(processor);
  const Json filter = member(processor, "resample", 2);
  image["filter"] = filter.is_number_integer() && filter >= 0 && filter < filters.size()
                        ? Json(filters.at(filter.get<size_t>()))
                        : filter;
  // Theirs is (level * factor - mean) / std, and graft's (level / 255 - mean) / std.
  double scale = 255;
  if (member(processor, "do_rescale", true))
    scale *= member(processor, "rescale_factor", 1.0 / 255).get<double>();
  if (std::abs(scale - 1) < 1e-6) scale = 1;
  const bool normalises = member(processor, "do_normalize", true);
  for (const auto& [own, theirs, neutral] :
       {std::tuple{"mean", "image_mean", 0.0}, {"std", "image_std", 1.0}}) {
    const Json given = normalises ? member(processor, theirs, 0.5) : Json(neutral);
    for (const Json& value : given) image[own].push_back(value.get<double>() / scale);
  }
  return image;
}

Json from_timm(const Json& settings) {
  const Json& shape = settings.at("input_size");
  const Json size = {shape.at(1), shape.at(2)};
  const std::string mode = member(settings, "crop_mode", "center");
  const double share = member(settings, "crop_pct", 0.875);
  if (!(share > 0.01)) throw InputError("crop_pct in config.json is ", share);
  return {{"size", size},
          {"channels", shape.at(0)},
          {"resize", Json::array({static_cast<int64_t>(static_cast<double>(shorter(size)) / share)})},
          {"crop", mode == "squash" ? "none" : mode},
          {"filter", member(settings, "interpolation", "bicubic")},
          {"mean", settings.at("mean")},
          {"std", settings.at("std")}};
}

/// What the folder says of the pictures that its model takes.
Json transforms_in(const fs::path& folder, const Json& config) {
  Json image = Json::object();
  if (const Json size = member(config, "image_size"); !size.is_null()) image["size"] = sides_of(size);
  if (const Json channels = member(config, "num_channels"); channels.is_number())
    image["channels"] = channels;
  Json processor = read_settings(folder / "preprocessor_config.json");
  if (processor.empty())
    processor = member(read_settings(folder / "processor_config.json"), "image_processor");
  const Json timm = member(config, "pretrained_cfg", config);
  if (timm.contains("input_size") && timm.contains("mean")) {
    image.update(from_timm(timm));
  } else if (!processor.empty()) {
    image.update(from_processor(processor));
  }
  if (image.contains("mean")) image["fast_decode"] = false;  // Pillow decodes at full size.
  return image;
}

}  // namespace

fs::path hub_weights_file(const fs::path& folder, bool required) {
  constexpr std::array names{"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                             "pytorch_model.bin.index.json"};
  for (const char* name : names) {
    if (fs::exists(folder / name)) return folder / name;
  }
  if (required) throw InputError(folder, " is no run or checkpoint, and has none of ", join(names));
  return {};
}

bool is_shard_index(const fs::path& file) { return file.filename().string().ends_with(".index.json"); }

Weights read_sharded_weights(const fs::path& file) {
  if (!is_shard_index(file)) return read_weights(file);
  const Json map = member(read_settings(file), "weight_map");
  if (!map.is_object() || map.empty()) throw InputError(file, " has no weight_map");
  std::set<std::string> shards;
  for (const Json& shard : map) {
    if (!shard.is_string() || shard.get<std::string>().find('/') != std::string::npos)
      throw InputError(file, " names the shard ", shard, ", which is not a file beside it");
    shards.insert(shard);
  }
  Weights whole;
  for (const std::string& shard : shards) {
    Weights part = read_weights(file.parent_path() / shard);
    whole.format = part.format;
    whole.tensors.merge(part.tensors);
    if (!part.tensors.empty())
      throw InputError("two shards of ", file, " have ", part.tensors.begin()->first);
  }
  for (const auto& [name, shard] : map.items()) {
    if (!whole.tensors.contains(name))
      throw InputError(file, " puts ", name, " in ", shard, ", which lacks it");
  }
  whole.everything = whole.tensors;
  return whole;
}

void add_hub_description(const fs::path& folder, WeightsDescription& description) {
  const Json config = read_settings(folder / "config.json");
  if (!config.empty()) description.models.push_back(config);
  if (ClassNames classes = classes_in(config);
      !classes.empty() && (description.classes.size() != classes.size() || !are_numbered(classes)))
    description.classes = std::move(classes);
  if (const Json image = transforms_in(folder, config);
      image.contains("mean") || (!image.empty() && description.transforms.empty()))
    description.transforms = {{"image", image}};
}

}  // namespace graft::core
