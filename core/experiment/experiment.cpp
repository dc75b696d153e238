#include "experiment/experiment.h"

#include "base/hash.h"
#include "data/source_options.h"
#include "experiment/weights/load.h"

namespace graft::core {
namespace {

DataHistory history_of(const LoadedConfig& loaded, ClassNames class_names) {
  const Node* length = loaded.config.at("data.val.length");
  DataHistory history{.class_names = std::move(class_names),
                      .whole_val_clips = length != nullptr && length->kind == Node::Kind::null,
                      .val_has_own_data = has_own_val_data(loaded.config),
                      .trains = loaded.trains};
  if (loaded.checkpoint) {
    history.description = loaded.checkpoint->state().data;
    history.config = loaded.checkpoint->state().config.value("data", Json::object());
    history.fingerprints = [checkpoint = *loaded.checkpoint] { return checkpoint.read(data_file); };
  } else if (!loaded.weights.empty()) {
    const WeightsDescription& weights = loaded.weights.front();
    history.transforms = {weights.transforms, str("the description of ", weights.path)};
    // A new run has the classes and the split of its own data, and a fixed box is for other pictures.
    if (loaded.trains && weights.transforms.contains("image"))
      history.transforms.values["image"].erase("box");
    if (!loaded.trains) history.weights_classes = weights.classes;
    if (!loaded.trains) history.weights_split = weights.split;
    history.has_bare_weights = !loaded.trains && weights.models.empty();
  }
  return history;
}

}  // namespace

Experiment::Experiment(LoadedConfig config)
    : loaded(with_imported_options(std::move(config))),
      setup(loaded),
      data(setup.config.root()["data"], setup.registry, history_of(loaded, class_names())),
      active(setup.config.root(), structure(),
             [this](const std::string& kind, const std::string& /*key*/, const std::string& use) {
               return setup.registry.load(kind, use);
             }),
      changes(read_changes(setup.config.root().raw("changes"))),
      metrics(read_metrics(setup.config.root()["metrics"], model(), setup.registry)),
      mismatches(setup.config.root()),
      input(setup.config.root()["sample"]),
      init(setup.config.root(), structure()) {
  const Section root = setup.config.root();
  const Section renames = root["probe"]["rename"];
  for (const std::string& name : renames.names()) {
    probe_renames[name] = renames.entry(
        name, Option::Type::text, "What `graft probe`'s files call this tensor, or those below this prefix.");
  }
  setup.config.reject_unknown();
  active.in_effect = initial_config();

  for (const Change& change : loaded.accepted) {
    if (std::ranges::count(changes, change.accepted, &Change::accepted) == 0) insert_change(changes, change);
  }
  const int64_t done = loaded.trains && loaded.checkpoint ? loaded.checkpoint->step() : 0;
  const auto upcoming = std::ranges::upper_bound(changes, done, {}, &Change::step);
  active = settings_after({changes.begin(), upcoming});
  settings_after({upcoming, changes.end()});  // A change that cannot work fails now, and not days later.
  data.use_transforms(active.transforms);
}

Json Experiment::initial_config() const {
  Json config = setup.config.resolved();
  config.erase("plugin_path");
  drop_inherited_source(config, loaded.config);
  return config;
}

std::string Experiment::val_hash() {
  const Json inherited = active.inherited_transforms();
  return inherited.empty() || !data.has_val() ? data.val_hash()
                                              : hash_of(data.val_hash() + to_text(inherited));
}

Json Experiment::saved_config() const {
  Json saved = initial_config();
  for (const Change& change : changes) saved["changes"].push_back(change.to_json());
  return saved;
}

ActiveSettings Experiment::settings_after(std::span<Change> some) const {
  ActiveSettings result = active;
  for (Change& change : some) {
    try {
      result = apply_change(result, change, structure(), setup.registry.search_path());
    } catch (const InputError& error) {
      throw InputError("the change at step ", change.step, ": ", error.what());
    }
  }
  return result;
}

ActiveSettings Experiment::activate(ActiveSettings other) {
  std::swap(active, other);
  update_timeline();
  return other;
}

std::vector<PluginRecord> Experiment::plugin_records() const {
  std::vector<Component> components = setup.registry.loaded();
  // A change may have replaced those of the other kinds.
  std::erase_if(components, [](const Component& component) {
    return std::ranges::count(split("model source kernel metric", ' '), component.kind) == 0;
  });
  for (const auto& [key, component] : active.components) {
    if (std::ranges::count(components, component) == 0) components.push_back(component);
  }
  std::vector<PluginRecord> records;
  for (const Component& component : components) {
    const Library& library = *component.library;
    records.push_back({component.kind, component.name, library.manifest.version, library.path, library.hash});
  }
  return records;
}

ClassNames Experiment::class_names() const {
  const Json names = value_at(setup.config.resolved(), "model.class_names");
  return names.is_array() && std::ranges::all_of(names, &Json::is_string) ? names.get<ClassNames>()
                                                                          : ClassNames();
}

void Experiment::build_model(Json data_description) {
  data_description_ = std::move(data_description);
  update_timeline();
  setup.build_model(data_description_, settings().seed,
                    loaded.checkpoint ? loaded.checkpoint->read(kept_file) : Arrays());
}

void Experiment::build_losses() {
  for (const Term& term : terms()) {
    const Key key = Key(settings().seed) / "init" / term.name;
    seed_generator(key);
    if (term.weight != 0 && !term.loss->is_built())
      term.loss->build(data_description_, setup.frozen.opener(key));
  }
}

void Experiment::build_metrics() {
  for (const MetricEntry& metric : metrics) {
    if (metric.plugin->is_built()) continue;
    const Key key = Key(settings().seed) / "init" / "metrics" / metric.name;
    seed_generator(key);
    metric.plugin->build(metric.plugin->table.build, data_description_, frozen_for_metrics_.opener(key));
  }
}

void Experiment::update_timeline() {
  const int64_t batches = data_description_.value("size", int64_t{0}) / settings().train.batch_size;
  timeline.steps_per_epoch = static_cast<double>(std::max<int64_t>(batches, 1)) /
                             static_cast<double>(structure().batches_per_step());
  timeline.total_steps = timeline.steps(settings().train.steps);
}

std::vector<Variable> Experiment::variables() const {
  std::vector<Variable> all = model().variables();
  for (const Term& term : terms())
    all.insert(all.end(), term.loss->variables().begin(), term.loss->variables().end());
  return all;
}

std::vector<Variable> Experiment::variables(const std::string& network) const {
  std::vector<Variable> some = variables();
  std::erase_if(some, [&](const Variable& variable) { return variable.network != network; });
  return some;
}

Buffers Experiment::buffers() const {
  std::vector<Variable> transients = model().transients();
  for (const Term& term : terms()) std::ranges::copy(term.loss->transients(), std::back_inserter(transients));
  return Buffers(variables(), transients);
}

}  // namespace graft::core
