#include "experiment/frozen_models.h"

#include "base/hash.h"
#include "experiment/model_setup.h"
#include "runtime/device.h"

namespace graft::core {
namespace {

/// Sets a frozen model's kept files apart from its tensors.
constexpr const char* kept_prefix = "kept/";
constexpr int deepest_opening = 8;

}  // namespace

/// Only the model: the other run's losses and sources need not be at hand.
struct FrozenModels::Frozen {
  Frozen(const LoadedConfig& loaded, FrozenModelRecord its_record, int depth)
      : setup(loaded), record(std::move(its_record)) {
    setup.frozen.depth_ = depth;
  }

  void load(const Arrays& tensors, const std::string& prefix) {
    Arrays files;
    const std::string start = prefix + kept_prefix;
    for (const auto& [name, bytes] : tensors) {
      if (name.starts_with(start)) files[name.substr(start.size())] = bytes;
    }
    setup.build_model(record.data, record.config.at("seed"), std::move(files));
    const Model& model = setup.model;
    for (const Variable& variable : model.variables()) {
      const auto saved = tensors.find(prefix + variable.full_name());
      if (saved == tensors.end() || saved->second.shape() != variable.tensor.sizes()) {
        throw InputError("the model of ", record.path, " does not fit this build of ", model.name(), ": ",
                         variable.full_name(), " is missing or misshapen.");
      }
      assign(variable.tensor, saved->second, variable.full_name());
      variable.tensor.set_requires_grad(false);
    }
  }

  ModelSetup setup;
  FrozenModelRecord record;
};

FrozenModels::FrozenModels(std::vector<fs::path> plugin_path, const std::optional<Checkpoint>& checkpoint)
    : plugin_path_(std::move(plugin_path)) {
  if (checkpoint) add_copies(checkpoint->state().opened, checkpoint->folder() / opened_file, "");
}

void FrozenModels::add_copies(const std::vector<FrozenModelRecord>& records, const fs::path& file,
                              const std::string& prefix) {
  for (int number = 0; const FrozenModelRecord& record : records)
    copies_[record.path] = {record, file, str(prefix, number++, '/')};
}

std::vector<std::shared_ptr<FrozenModels::Frozen>> FrozenModels::alive() const {
  std::vector<std::shared_ptr<Frozen>> models;
  for (const std::weak_ptr<Frozen>& entry : opened_) {
    if (std::shared_ptr<Frozen> frozen = entry.lock()) models.push_back(std::move(frozen));
  }
  return models;
}

std::shared_ptr<FrozenModels::Frozen> FrozenModels::open_copy(const Copy& copy) const {
  auto frozen = std::make_shared<Frozen>(LoadedConfig{.config = tree_of(copy.record.config, copy.file),
                                                      .plugin_path = plugin_path_,
                                                      .recorded_plugins = copy.record.plugins},
                                         copy.record, depth_ + 1);
  frozen->setup.frozen.add_copies(copy.record.opened, copy.file, copy.prefix);
  frozen->load(read_safetensors(copy.file), copy.prefix);
  return frozen;
}

std::shared_ptr<FrozenModels::Frozen> FrozenModels::open_original(const fs::path& path) const {
  if (fs::is_regular_file(path)) throw InputError(path, " is a file, and not a run or a checkpoint");
  const Checkpoint checkpoint = open_checkpoint(path);
  const CheckpointState& state = checkpoint.state();
  const Json config = config_in_effect(checkpoint);
  auto frozen = std::make_shared<Frozen>(
      load_at_checkpoint({.plugin_path = plugin_path_}, checkpoint),
      FrozenModelRecord{.path = path,
                        .step = checkpoint.step(),
                        .hash = state.files.at(checkpoint.has(ema_file) ? ema_file : model_file).xxh128,
                        .plugins = state.plugins,
                        .config = {{"seed", config.at("seed")},
                                   {"model", config.at("model")},
                                   {"sample", config.at("sample")}},
                        .data = state.data},
      depth_ + 1);
  Arrays tensors = checkpoint.read(ema_file);
  tensors.merge(checkpoint.read(model_file));
  for (const auto& [name, bytes] : checkpoint.read(kept_file)) tensors[kept_prefix + name] = bytes;
  frozen->load(tensors, "");
  return frozen;
}

std::shared_ptr<FrozenModels::Frozen> FrozenModels::open(const fs::path& path) {
  for (std::shared_ptr<Frozen>& frozen : alive()) {
    if (frozen->record.path == path.string()) return std::move(frozen);
  }
  if (depth_ >= deepest_opening) throw InputError(path, " opens a model that opens another, without end");
  const auto copy = copies_.extract(path.string());
  std::shared_ptr<Frozen> frozen = copy ? open_copy(copy.mapped()) : open_original(path);
  opened_.push_back(frozen);
  return frozen;
}

std::shared_ptr<FrozenModels::Frozen> FrozenModels::create(const Json& options, const Json& data) const {
  if (depth_ >= deepest_opening) throw InputError("a model creates another, without end");
  Node config{.kind = Node::Kind::map};
  for (const auto& [key, value] : options.items())
    merge(config, nested("model." + key, tree_of(value, "a plugin")));
  auto frozen = std::make_shared<Frozen>(LoadedConfig{.config = config, .plugin_path = plugin_path_},
                                         FrozenModelRecord{.data = data}, depth_ + 1);
  const Config& read = frozen->setup.config;
  for (const auto& [key, value] : options.items()) {
    if (std::ranges::count(read.options(), "model." + key, &Option::name) == 0)
      throw Error("the model '", frozen->setup.model.name(), "' has no option '", key, "'");
  }
  frozen->setup.build_model(data, /*seed=*/0, {});
  std::string hashes;
  for (const Variable& variable : frozen->setup.model.variables()) {
    const Array values = to_array(variable.tensor.set_requires_grad(false));
    hashes += hash_of({values.as<char>().data(), values.bytes()});
  }
  frozen->record.hash = hash_of(hashes);
  return frozen;
}

ModelOpener FrozenModels::opener(Key key) {
  const auto offer = [key, held = std::make_shared<std::vector<std::shared_ptr<Frozen>>>()](
                         std::shared_ptr<Frozen> model) {
    const Frozen& frozen = *held->emplace_back(std::move(model));
    seed_generator(key / "after opening" / std::ssize(*held));  // The other's build has used its own seed.
    Map offered = frozen.setup.model.methods();
    for (auto& [name, value] : to_map(frozen.record.data).entries)
      offered.set("data." + name, std::move(value));
    return offered;
  };
  return {[this, offer](const fs::path& path) { return offer(open(path)); },
          [this, offer](const Json& options, const Json& data) {
            const std::shared_ptr<Frozen> frozen = create(options, data);
            Map offered = offer(frozen);
            offered.set("hash", Value::from_json(frozen->record.hash));
            return offered;
          }};
}

std::vector<FrozenModelRecord> FrozenModels::records() const {
  std::vector<FrozenModelRecord> list;
  for (const std::shared_ptr<Frozen>& frozen : alive())
    list.emplace_back(frozen->record).opened = frozen->setup.frozen.records();
  return list;
}

NamedTensors FrozenModels::tensors() const {
  NamedTensors all;
  for (int number = 0; const std::shared_ptr<Frozen>& frozen : alive()) {
    const std::string prefix = str(number++, '/');
    for (const Variable& variable : frozen->setup.model.variables())
      all[prefix + variable.full_name()] = variable.tensor;
    for (const auto& [name, bytes] : frozen->setup.model.kept_files())
      all[str(prefix, kept_prefix, name)] = to_tensor(bytes);
    for (const auto& [name, tensor] : frozen->setup.frozen.tensors()) all[prefix + name] = tensor;
  }
  return all;
}

}  // namespace graft::core
