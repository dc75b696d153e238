// Whether the data is prepared as it was for the weights.
#include <numeric>

#include "base/log.h"
#include "experiment/weights/load.h"

namespace graft::core {
namespace {

/// Whether two numbers agree, or two lists of one for each channel.
bool nearly_equal(const Json& a, const Json& b) {
  const auto close = [](double x, double y) {
    return std::abs(x - y) <= 2e-3 * std::max(std::abs(x), std::abs(y));
  };
  if (a.size() == b.size()) return std::equal(a.begin(), a.end(), b.begin(), close);
  const auto mean = [](const Json& list) {
    return std::accumulate(list.begin(), list.end(), 0.0,
                           [](double sum, const Json& value) { return sum + value.get<double>(); }) /
           static_cast<double>(list.size());
  };
  return close(mean(a), mean(b));
}

}  // namespace

void check_transforms(Experiment& experiment) {
  const bool trains = experiment.loaded.trains;
  const std::vector<WeightsDescription>& weights = experiment.loaded.weights;
  const Json& description = experiment.data_description();
  const Dataset* used = trains ? &experiment.data.train() : experiment.data.for_inference();
  if (weights.empty() || used == nullptr) return;
  // What the options leave open is settled as it was for the data that the model is built for.
  Json ours = used->fixed_transforms();
  for (const auto& [member, place] :
       {std::pair{"mean", "/image/mean"}, {"std", "/image/std"}, {"sample_rate", "/audio/rate"}}) {
    if (description.contains(member) && !ours.contains(Json::json_pointer(place)))
      ours[Json::json_pointer(place)] = description[member];
  }
  const Json found = differences(weights.front().transforms, ours);
  for (const auto& [name, values] : found.items()) {
    const bool matters =
        name == "image.mean" || name == "image.std" || name == "audio.rate" || name.starts_with("audio.mel.");
    if (!matters || values["from"].is_null() || values["to"].is_null() ||
        nearly_equal(values["from"], values["to"]))
      continue;
    const std::string ending = name.substr(name.find('.'));
    const bool inherited = !used->section().has(split(name, '.')[1]);
    const std::string key = (inherited ? "data.train" : used->key()) + ending;
    if (!trains) experiment.mismatches.refuse(key, values["to"], values["from"], weights.front().path);
    if (!trains || experiment.mismatches.allows(key)) continue;
    log::warn(key, " is ", values["to"], ", but ", weights.front().path, " was made with ", values["from"],
              ", so the model must adapt to it. Leave it out of the config to keep theirs.");
  }
}

}  // namespace graft::core
