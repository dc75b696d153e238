#include "hub_export.h"

#include <graft/cpp/vit_export.hpp>

namespace averaging {
namespace {

using graft::vit::HubConfig;

HubConfig class_members(std::vector<std::string> names, int64_t classes, bool multi_label) {
  while (std::ssize(names) < classes) names.push_back("LABEL_" + std::to_string(names.size()));
  HubConfig::object_t by_number;  // Appended to, since an insertion would search all earlier classes.
  std::map<std::string, size_t> by_name;
  for (size_t number = 0; const std::string& name : names) {
    by_number.emplace_back(std::to_string(number), name);
    by_name[name] = number++;
  }
  HubConfig members = {{"id2label", std::move(by_number)}, {"label2id", by_name}};
  if (multi_label || classes > 1)
    members["problem_type"] = multi_label ? "multi_label_classification" : "single_label_classification";
  return members;
}

/// transformers' ViT reads only the class token. Its BEiT, with these settings, is a ViT with mean pooling.
HubConfig mean_pooling_config(const Architecture& architecture, const graft::MapView& own) {
  graft::vit::require_squares(architecture.patches, "with model.pooling=mean, transformers");
  HubConfig config = graft::vit::encoder_config("BeitForImageClassification", "beit", own,
                                                architecture.patches, architecture.blocks);
  config.update({{"use_mean_pooling", true},
                 {"use_absolute_position_embeddings", true},
                 {"use_relative_position_bias", false},
                 {"use_shared_relative_position_bias", false},
                 {"layer_scale_init_value", 0.0},
                 {"drop_path_rate", architecture.blocks.drop_path}});
  return config;
}

}  // namespace

void export_to_hub(const Architecture& architecture, const std::vector<std::string>& names, bool multi_label,
                   const graft::MapView& own, const graft::Map& foreign, const graft::Map& files) {
  const bool mean = architecture.mean_pooling;
  HubConfig config = mean ? mean_pooling_config(architecture, own)
                          : graft::vit::encoder_config("ViTForImageClassification", "vit", own,
                                                       architecture.patches, architecture.blocks);
  config.update(class_members(names, architecture.classes, multi_label));
  graft::vit::set_config(files, config);
  graft::vit::export_tensors(own, foreign, mean ? "beit" : "vit", /*key_biases=*/!mean);
}

}  // namespace averaging
