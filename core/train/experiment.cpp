#include "train/experiment.h"

#include "plugin/modes.h"
#include "train/device.h"

namespace graft::core {
namespace {

Registry open_registry(const std::vector<fs::path>& first, const Origin& origin) {
  Registry registry(plugin_search_path(first));
  for (const Json& plugin : origin.recorded_plugins)
    registry.prefer(plugin.at("kind"), plugin.at("name"), plugin.at("hash"));
  std::string flags;
  for (const std::string& place : origin.suggested_path) flags += " --plugin-path " + shell_word(place);
  if (!flags.empty())
    registry.set_advice(str(" The run had plugins of its own; if you trust them, add", flags, "."));
  return registry;
}

std::string model_name(Config& config) {
  return config.root()["model"].text("plugin", Section::required, "The model; `graft plugins` lists them.");
}

DataHistory history_of(const Origin& origin, ClassNames class_names) {
  const Node* length = origin.config.at("data.val.length");
  DataHistory history{.class_names = std::move(class_names),
                      .whole_val_clips = length != nullptr && length->kind == Node::Kind::null,
                      .trains = origin.trains};
  if (origin.checkpoint) {
    history.description = origin.checkpoint->state().at("data");
    history.config = origin.checkpoint->state().at("config").value("data", Json::object());
  } else if (!origin.weights.empty()) {
    const WeightsDescription& weights = origin.weights.front();
    history.transforms = {weights.transforms, str("the description of ", weights.path)};
    // A new run has the classes and the split of its own data, and a fixed box is for other pictures.
    if (origin.trains && weights.transforms.contains("image"))
      history.transforms.values["image"].erase("box");
    if (!origin.trains) history.weights_classes = weights.classes;
    if (!origin.trains) history.weights_split = weights.split;
  }
  return history;
}

}  // namespace

std::vector<fs::path> read_plugin_path(const Origin& origin, Config& config) {
  std::vector<fs::path> path;
  path.reserve(origin.plugin_path.size());
  for (const fs::path& place : origin.plugin_path) path.push_back(normal_path(place));
  for (const std::string& place : config.root().texts(
           "plugin_path", "Folders, or files, where plugins are looked for first.", Option::Type::path))
    path.emplace_back(place);
  return path;
}

InitSettings::InitSettings(const Section& root, const Structure& structure)
    : skip(root.texts(
          "init_skip",
          "Patterns of tensors that `init` leaves out, and that a file may have beyond the model's.")) {
  const std::string help = "A weights file, run or checkpoint that a fresh run starts from.";
  if (root.has_section("init")) {
    for (const std::string& network : structure.networks)
      files.emplace_back(network, root["init"].path(network, false, help));
  } else {
    files.emplace_back("", root.path("init", false, help));
  }
  std::erase_if(files, [](const auto& entry) { return entry.second.empty(); });
}

std::vector<fs::path> InitSettings::paths() const {
  std::vector<fs::path> all;
  all.reserve(files.size());
  for (const auto& [network, path] : files) all.push_back(path);
  return all;
}

Mismatches::Mismatches(const Section& root)
    : patterns_(
          root.texts("allow_mismatch",
                     "Patterns of keys in which the config may contradict the weights, or `classes`.")) {}

bool Mismatches::allows(const std::string& key) const {
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) { return matches(pattern, key); });
}

void Mismatches::refuse(const std::string& key, const Json& ours, const Json& theirs,
                        const fs::path& weights) const {
  if (allows(key)) return;
  throw InputError(key, " is ", ours, ", but ", weights, " was made with ", theirs,
                   ". Leave it out of the config, or if it is meant, add it to allow_mismatch.");
}

Foundation::Foundation(const Origin& origin)
    : config(origin.config),
      plugin_path(read_plugin_path(origin, config)),
      registry(open_registry(plugin_path, origin)),
      opened(plugin_path, origin.checkpoint),
      model(registry.load("model", model_name(config)), config.root()["model"], config.root()["sample"]) {
  config.add_defaults(model.structure().defaults);
}

Experiment::Experiment(const Origin& origin)
    : Foundation(origin),
      Revision(config.root(), model.structure(),
               [&registry = registry](const std::string& /*term*/, const std::string& use) {
                 return registry.load("loss", use);
               }),
      changes(read_changes(config.root().raw("changes"))),
      weights(origin.weights),
      trains(origin.trains),
      data(config.root()["data"], registry, history_of(origin, class_names())),
      loader(data.loader),
      mismatches(config.root()),
      input(config.root()["sample"]),
      init(config.root(), structure()) {
  const Section root = config.root();
  const Section renames = root["probe"]["rename"];
  for (const std::string& name : renames.names()) {
    probe_renames[name] = renames.entry(
        name, Option::Type::text, "What `graft probe`'s files call this tensor, or those below this prefix.");
  }
  config.reject_unknown();
  in_effect = config.resolved();
  in_effect.erase("plugin_path");

  for (const Change& change : origin.accepted) {
    if (std::ranges::count(changes, change.accepted, &Change::accepted) == 0) insert_change(changes, change);
  }
  revised(changes);  // A change that cannot work fails now, and not days later.
}

Json Experiment::saved_config() const {
  Json saved = config.resolved();
  saved.erase("plugin_path");
  for (const Change& change : changes) saved["changes"].push_back(change.to_json());
  return saved;
}

Revision Experiment::revised(std::span<Change> some) const {
  Revision result = static_cast<const Revision&>(*this);
  for (Change& change : some) {
    try {
      result = revise(result, change, structure(), registry.search_path());
    } catch (const InputError& error) {
      throw InputError("the change at step ", change.step, ": ", error.what());
    }
  }
  return result;
}

Revision Experiment::exchange(Revision other) {
  std::swap(static_cast<Revision&>(*this), other);
  if (!data_description_.is_null()) measure_timeline();
  return other;
}

void Experiment::skip_to(int64_t step) {
  exchange(revised({changes.begin(), std::ranges::upper_bound(changes, step, {}, &Change::step)}));
}

Json Experiment::own_plugin_path() const {
  return std::vector<std::string>(plugin_path.begin(), plugin_path.end());
}

Json Experiment::plugin_records() const {
  Json records = Json::array();
  std::vector<Component> components = registry.loaded();
  std::erase_if(components, [](const Component& component) { return component.kind == "loss"; });
  for (const Term& term : terms) {
    if (std::ranges::count(components, term.loss->component()) == 0)
      components.push_back(term.loss->component());
  }
  for (const Component& component : components) {
    const Library& library = *component.library;
    records.push_back({{"kind", component.kind},
                       {"name", component.name},
                       {"version", library.manifest.version},
                       {"path", library.path.string()},
                       {"hash", library.hash}});
  }
  return records;
}

ClassNames Experiment::class_names() const {
  const Json names = value_at(config.resolved(), "model.class_names");
  return names.is_array() && std::ranges::all_of(names, &Json::is_string) ? names.get<ClassNames>()
                                                                          : ClassNames();
}

Arrays Experiment::read_input(const fs::path& file) const {
  return core::read_input(file, data.for_inference(), data_description_, input.fit);
}

void Experiment::build_model(Json data_description) {
  data_description_ = std::move(data_description);
  measure_timeline();
  const Key key = Key(settings.seed) / "init";
  seed_generator(key);
  model.build(data_description_, opened.opener(key));
}

void Experiment::build_model(const Origin& origin) {
  if (origin.checkpoint) {
    build_model(origin.checkpoint->state()["data"]);
  } else {
    build_model((data.has_train() || !data.has_val() ? train_data() : val_data()).description());
  }
}

void Experiment::build_losses() {
  for (const Term& term : terms) {
    const Key key = Key(settings.seed) / "init" / term.name;
    seed_generator(key);
    if (term.weight != 0 && !term.loss->is_built()) term.loss->build(data_description_, opened.opener(key));
  }
}

void Experiment::measure_timeline() {
  const int64_t batches = data_description_.value("size", int64_t{0}) / settings.train.batch_size;
  timeline.steps_per_epoch = static_cast<double>(std::max<int64_t>(batches, 1)) /
                             static_cast<double>(structure().batches_per_step());
  timeline.total_steps = timeline.steps(settings.train.steps);
}

std::vector<Variable> Experiment::variables() const {
  std::vector<Variable> all = model.variables();
  for (const Term& term : terms)
    all.insert(all.end(), term.loss->variables().begin(), term.loss->variables().end());
  return all;
}

std::vector<Variable> Experiment::variables(const std::string& network) const {
  std::vector<Variable> some = variables();
  std::erase_if(some, [&](const Variable& variable) { return variable.network != network; });
  return some;
}

Buffers Experiment::buffers() const {
  std::vector<Variable> transients = model.transients();
  for (const Term& term : terms) std::ranges::copy(term.loss->transients(), std::back_inserter(transients));
  return Buffers(variables(), transients);
}

Call Experiment::new_call(int64_t step) const {
  Call call;
  call.step = step;
  call.total_steps = timeline.total_steps;
  call.rank = rank;
  call.world_size = world_size;
  call.batch = &empty_batch_;
  nothing_carried_ = {};
  call.carried = &nothing_carried_;
  return call;
}

void Experiment::fill_slots(Call& call, const Phase& phase,
                            const std::function<bool(const Term&)>& counts) const {
  call.phase = phase.name.c_str();
  call.metric_prefix = call.training != 0 ? "train/" : "val/";
  call.wanted.clear();
  for (const Term& term : terms) {
    if (term.slot.phase == phase.name && counts(term)) call.wanted.insert(term.slot.name);
  }
  model.forward(call);
}

std::vector<TermValue> Experiment::run_phase(Call& call, const Phase& phase,
                                             const std::function<bool(const Term&)>& counts) const {
  fill_slots(call, phase, counts);
  std::vector<TermValue> values;
  for (const Term& term : terms) {
    if (term.slot.phase != phase.name || !counts(term)) continue;
    const std::string name = str(call.training != 0 ? "" : "val/", "loss/", term.name);
    const Override below_term(call.metric_prefix, name + '/');
    const Tensor value = term.loss->compute(call, term.slot.kind, call.slots[term.slot.name]);
    if (call.metrics != nullptr) call.metrics->push_back({name, value.detach(), call.share});
    values.push_back({term.name, term.slot.name, term.weight, value, &term.options});
  }
  call.slots.clear();
  return values;
}

}  // namespace graft::core
