#include "train/saving/scores.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace graft::core {

double score_of(const Values& validation, const std::string& metric, const std::string& wanted_by) {
  if (validation.contains(metric)) return validation.at(metric);
  std::vector<std::string> names;
  for (const auto& [name, value] : validation) names.push_back(name);
  throw InputError(wanted_by, " '", metric, "', but validation gives only: ", join(names), ".",
                   did_you_mean(metric, names));
}

std::string key_invalidating_scores(const std::string& metric, const Json& changed, bool from_other_release) {
  const std::vector<std::string> parts = split(metric, '/');
  const std::string term = metric.starts_with("val/loss/") ? str("losses.", parts[2], '.') : "";
  for (const auto& [key, change] : changed.items()) {
    if (key.starts_with("losses.")) {
      const bool counts =
          metric == "val/loss" || (!term.empty() && key.starts_with(term) && key != term + "weight");
      if (counts && !key.ends_with(".start")) return key;
    } else if (key == "seed" || key == "checkpoint.best_mode" || key == "train.early_stop.mode" ||
               key.starts_with("data.val") ||
               (parts.size() > 1 && key.starts_with(str("metrics.", parts[1], '.'))) ||
               (key.starts_with("model.") && key != "model.plugin")) {
      const bool added_or_dropped = change["from"].is_null() || change["to"].is_null();
      if (!from_other_release || !added_or_dropped) return key;
    }
  }
  return "";
}

}  // namespace graft::core
