#include "train/opened.h"

#include "plugin/modes.h"
#include "train/device.h"
#include "train/experiment.h"

namespace graft::core {

/// Only the model: the other run's losses and sources need not be at hand.
struct OpenedModels::Frozen : Foundation {
  Frozen(const Origin& origin, Json its_record) : Foundation(origin), record(std::move(its_record)) {}

  void load(const Arrays& tensors, const std::string& prefix) {
    const Key key = Key(record.at("config").at("seed").get<int64_t>()) / "init";
    seed_generator(key);
    model.build(record.at("data"), opened.opener(key));
    for (const Variable& variable : model.variables()) {
      const auto saved = tensors.find(prefix + variable.full_name());
      if (saved == tensors.end() || saved->second.shape() != variable.tensor.sizes()) {
        throw InputError("the model of ", record.at("path").get<std::string>(),
                         " does not fit this build of ", model.name(), ": ", variable.full_name(),
                         " is missing or misshapen.");
      }
      assign(variable.tensor, saved->second, variable.full_name());
      variable.tensor.set_requires_grad(false);
    }
  }

  Json record;
};

OpenedModels::OpenedModels(std::vector<fs::path> plugin_path, const std::optional<Checkpoint>& keeper)
    : plugin_path_(std::move(plugin_path)) {
  if (keeper) add_copies(keeper->state(), keeper->folder() / opened_file, "");
}

void OpenedModels::add_copies(const Json& holder, const fs::path& file, const std::string& prefix) {
  for (int number = 0; const Json& record : holder.value("opened", Json::array()))
    copies_[record.at("path")] = {record, file, str(prefix, number++, '/')};
}

std::vector<std::shared_ptr<OpenedModels::Frozen>> OpenedModels::alive() const {
  std::vector<std::shared_ptr<Frozen>> models;
  for (const std::weak_ptr<Frozen>& entry : opened_) {
    if (std::shared_ptr<Frozen> frozen = entry.lock()) models.push_back(std::move(frozen));
  }
  return models;
}

std::shared_ptr<OpenedModels::Frozen> OpenedModels::open_copy(const Copy& copy) const {
  auto frozen = std::make_shared<Frozen>(Origin{.config = tree_of(copy.record.at("config"), copy.file),
                                                .plugin_path = plugin_path_,
                                                .recorded_plugins = copy.record.at("plugins")},
                                         copy.record);
  frozen->opened.add_copies(copy.record, copy.file, copy.prefix);
  frozen->load(read_safetensors(copy.file), copy.prefix);
  return frozen;
}

std::shared_ptr<OpenedModels::Frozen> OpenedModels::open_original(const fs::path& path) const {
  if (fs::is_regular_file(path)) throw InputError(path, " is a file, and not a run or a checkpoint");
  const Checkpoint checkpoint = open_checkpoint(path);
  const Json& state = checkpoint.state();
  const Json config = config_in_effect(checkpoint);
  auto frozen = std::make_shared<Frozen>(
      open_origin({.plugin_path = plugin_path_}, checkpoint),
      Json{{"path", path.string()},
           {"step", checkpoint.step()},
           {"hash", state.at("files").at(checkpoint.has(ema_file) ? ema_file : model_file).at("xxh128")},
           {"plugins", state.at("plugins")},
           {"config",
            {{"seed", config.at("seed")}, {"model", config.at("model")}, {"sample", config.at("sample")}}},
           {"data", state.at("data")}});
  Arrays tensors = checkpoint.read(ema_file);
  tensors.merge(checkpoint.read(model_file));
  frozen->load(tensors, "");
  return frozen;
}

std::shared_ptr<OpenedModels::Frozen> OpenedModels::open(const fs::path& path) {
  for (std::shared_ptr<Frozen>& frozen : alive()) {
    if (frozen->record.at("path") == path.string()) return std::move(frozen);
  }
  static thread_local int depth = 0;
  const Override deeper(depth, depth + 1);
  if (depth > 8) throw InputError(path, " opens a model that opens another, without end");
  const auto copy = copies_.extract(path.string());
  std::shared_ptr<Frozen> frozen = copy ? open_copy(copy.mapped()) : open_original(path);
  opened_.push_back(frozen);
  return frozen;
}

ModelOpener OpenedModels::opener(Key key) {
  return [this, key, held = std::vector<std::shared_ptr<Frozen>>()](const fs::path& path) mutable {
    const Frozen& frozen = *held.emplace_back(open(path));
    seed_generator(key / "after opening" / std::ssize(held));  // The other's build has used its own seed.
    Map offered = frozen.model.methods();
    for (auto& [name, value] : to_map(frozen.record.at("data")).entries)
      offered.set("data." + name, std::move(value));
    return offered;
  };
}

Json OpenedModels::records() const {
  Json list = Json::array();
  for (const std::shared_ptr<Frozen>& frozen : alive())
    list.emplace_back(frozen->record)["opened"] = frozen->opened.records();
  return list;
}

NamedTensors OpenedModels::tensors() const {
  NamedTensors all;
  for (int number = 0; const std::shared_ptr<Frozen>& frozen : alive()) {
    const std::string prefix = str(number++, '/');
    for (const Variable& variable : frozen->model.variables())
      all[prefix + variable.full_name()] = variable.tensor;
    for (const auto& [name, tensor] : frozen->opened.tensors()) all[prefix + name] = tensor;
  }
  return all;
}

}  // namespace graft::core
