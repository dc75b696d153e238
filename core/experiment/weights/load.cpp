#include "experiment/weights/load.h"

#include "base/log.h"
#include "pretrained/hub_address.h"
#include "pretrained/hub_folder.h"

namespace graft::core {
namespace {

/// Returns the networks that `init` has weights for.
std::set<std::string> apply_init(Experiment& experiment, bool fresh, bool averaged) {
  std::set<std::string> found;
  for (size_t i = 0; const auto& [network, path] : experiment.init.files) {
    found.merge(load_weights(experiment, open_weights(path, averaged), experiment.loaded.weights.at(i++),
                             {network, experiment.init.skip, fresh, averaged}));
  }
  return found;
}

}  // namespace

Weights open_weights(const fs::path& path, bool averaged) {
  const fs::path place = local_weights(path);
  if (!fs::is_directory(place)) return read_sharded_weights(place);
  if (!fs::exists(place / state_file) && !RunFolder{place}.holds_run())
    return read_sharded_weights(hub_weights_file(place));
  const Checkpoint checkpoint = open_checkpoint(place);
  Arrays tensors = averaged ? checkpoint.read(ema_file) : Arrays();
  if (!tensors.empty()) log::info("taking the EMA weights of ", path, "; --no-ema takes the plain ones");
  tensors.merge(checkpoint.read(model_file));
  return {.tensors = tensors};
}

void load_initial_weights(Experiment& experiment) {
  if (experiment.init.files.empty()) return;
  const std::set<std::string> found = apply_init(experiment, true, false);
  for (const std::string& network : experiment.structure().networks) {
    if (!found.contains(network)) log::info("init has no weights for '", network, "', so that starts anew");
  }
  check_transforms(experiment);
}

std::set<std::string> load_trained(Experiment& experiment, bool no_ema) {
  const LoadedConfig& loaded = experiment.loaded;
  const fs::path& weights = loaded.weights_path;
  const std::vector<std::string>& networks = experiment.structure().networks;
  std::set<std::string> absent(networks.begin(), networks.end());
  if (loaded.checkpoint) {
    Arrays tensors = no_ema ? Arrays() : loaded.checkpoint->read(ema_file);
    tensors.merge(loaded.checkpoint->read(model_file));
    const std::string misfit = restore_variables(experiment, tensors);
    if (!misfit.empty() && weights.empty()) {
      throw InputError("the tensors of ", loaded.checkpoint->folder(),
                       " do not fit the model with these overrides: ", misfit, ".");
    }
    if (misfit.empty()) absent.clear();
  } else if (weights.empty() && experiment.init.files.empty()) {
    if (experiment.model().kept_files().empty()) {
      log::warn("the model is untrained: name a run or a checkpoint, or give --weights.");
    } else {
      log::record("the model has the weights of the files that it is built from");
    }
    return {};
  }
  std::set<std::string> found;
  if (!weights.empty()) {
    found = load_weights(experiment, open_weights(weights, !no_ema), experiment.loaded.weights.at(0),
                         {.skip = experiment.init.skip, .averaged = !no_ema});
  } else if (!loaded.checkpoint) {
    found = apply_init(experiment, false, !no_ema);
  }
  check_transforms(experiment);

  std::erase_if(absent, [&](const std::string& network) {
    return found.contains(network) || experiment.variables(network).empty();
  });
  for (const std::string& network : absent) {
    for (const Variable& variable : experiment.variables(network))
      variable.tensor.set_data(variable.tensor.new_empty({0}));
  }
  return absent;
}

std::string description_to_save(const Experiment& experiment) {
  Json config = experiment.setup.config.resolved();
  for (const Option& option : experiment.setup.config.options()) {
    // Exported weights get shared, so they must not reveal local paths.
    if (option.type != Option::Type::path || !option.name.starts_with("model.")) continue;
    const Json::json_pointer place('/' + join(split(option.name, '.'), "/"));
    if (config.contains(place)) config[place.parent_pointer()].erase(place.back());
  }
  return describe_run(config, experiment.data_description()).text();
}

}  // namespace graft::core
