#include "pretrained/description.h"

#include "base/error.h"
#include "data/data_sets.h"
#include "pretrained/hub_folder.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

WeightsDescription from_text(const std::string& text, const fs::path& file) {
  if (text.empty()) return {};
  const Json saved = parse_json(text);
  if (!saved.is_object()) throw InputError("the description in ", file, " is damaged");
  return {.models = {saved.at("model")},
          .classes = saved.at("classes"),
          .transforms = saved.at("transforms"),
          .split = saved.at("split")};
}

}  // namespace

std::string WeightsDescription::text() const {
  return to_text(
      {{"model", models.at(0)}, {"classes", classes}, {"transforms", transforms}, {"split", split}});
}

WeightsDescription describe_run(const Json& config, const Json& data) {
  Json split = split_of(data);
  // 1.0.0 kept no boundary, and did not stratify.
  if (split.empty() && has_rules_of_1_0(data)) split["split.stratified"] = false;
  Json model = config.at("model");
  // A model with this option has followed the data, and must do the same without it.
  if (model.contains("multi_label") && data.value("multi_label", 0) != 0) model["multi_label"] = true;
  return {.models = {model},
          .classes = data.value("classes", ClassNames()),
          .transforms = transforms_of(config.value("data", Json::object()), untransformed(data)),
          .split = split};
}

WeightsDescription describe_file(const fs::path& path) {
  const fs::path file = fs::is_directory(path) ? hub_weights_file(path) : path;
  const fs::path folder = normal_path(file).parent_path();
  try {
    WeightsDescription description = from_text(is_shard_index(file) ? "" : read_weights_note(file), file);
    // The config.json of some project says nothing about a file that graft has exported beside it.
    if (!description.is_own() || normal_path(file) == hub_weights_file(folder, false))
      add_hub_description(folder, description);
    return description;
  } catch (const Json::exception& error) {
    throw InputError("the description of ", path,
                     " is not as transformers, timm or graft write it: ", error.what());
  }
}

}  // namespace graft::core
