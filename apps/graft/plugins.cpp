#include "command.h"
#include "installation.h"
#include "plugin/kinds.h"

namespace graft::core {

namespace {

/// The files on the plugin path. It runs none of their code.
Json list_plugins(const std::vector<fs::path>& plugin_path) {
  const Registry registry(plugin_search_path(plugin_path));
  Json files = Json::array();
  for (const PluginFile& file : registry.files()) {
    const Manifest& manifest = file.manifest;
    Json entry = {{"name", manifest.name.empty() ? file.path.stem().string() : manifest.name},
                  {"version", manifest.version},
                  {"abi", str(manifest.abi_major, '.', manifest.abi_minor)},
                  {"path", file.path.string()},
                  {"provides", Json::array()}};
    for (const Manifest::ComponentId& component : manifest.provides)
      entry["provides"].push_back({{"kind", component.kind}, {"name", component.name}});
    if (!file.problem.empty()) entry["problem"] = file.problem;
    files.push_back(entry);
  }
  return files;
}

/// The names of the libraries in these places, and of their components if `with_components`.
std::vector<std::string> plugin_names(const std::vector<fs::path>& search_path, bool with_components) {
  const Registry registry(search_path);
  std::vector<std::string> names;
  for (const PluginFile& file : registry.files()) {
    if (!file.manifest.name.empty()) names.push_back(file.manifest.name);
    if (with_components)
      std::ranges::transform(file.manifest.provides, std::back_inserter(names), &Manifest::ComponentId::name);
  }
  return names;
}

/// The components that `arguments.from` names.
Json describe_plugin(const ConfigArguments& arguments) {
  std::vector<fs::path> path = arguments.plugin_path;
  if (names_a_file(arguments.from)) path.insert(path.begin(), arguments.from);
  Registry registry(plugin_search_path(path));
  Json components = Json::array();
  for (const auto& [kind, name] : registry.select(arguments.from))
    components.push_back(describe_component(registry.load(kind, name), arguments.overrides));
  return components;
}

std::string text_of(const Json& value) {
  return printable(value.is_string() ? value.get<std::string>() : str(value));
}

std::string file_text(const Json& file) {
  if (file.contains("problem")) return str("unusable: ", text_of(file["problem"]), '\n');
  std::map<std::string, std::vector<std::string>> by_kind;
  for (const Json& component : file["provides"]) by_kind[component["kind"]].push_back(component["name"]);
  std::string text =
      str(text_of(file["name"]), ' ', text_of(file["version"]), "  ", text_of(file["path"]), '\n');
  for (const auto& [kind, names] : by_kind) text += str("  ", kind, ": ", join(names), '\n');
  return text;
}

std::string options_text(const char* title, const Json& options) {
  std::string text = options.empty() ? "" : str(title, '\n');
  for (const Json& option : options) {
    const std::string fallback =
        option["default"].is_null() ? "optional" : "default " + text_of(option["default"]);
    text +=
        str("  ", text_of(option["key"]), "  (", text_of(option["type"]), "; ",
            option["required"] == true ? "required" : fallback, ")\n      ", text_of(option["help"]), '\n');
  }
  return text;
}

std::string model_text(const Json& model) {
  std::string text = str("networks: ", join(model["networks"].get<std::vector<std::string>>()), "\nstages\n");
  for (const Json& stage : model["stages"]) {
    std::vector<std::string> phases;
    for (const Json& phase : stage["phases"])
      phases.push_back(str("the phase ", text_of(phase["name"]), " trains ", text_of(phase["network"])));
    text += str("  ", text_of(stage["name"]), ": ", join(phases),
                stage["repeat"] == 1 ? "" : str("; ", stage["repeat"], " times a step"),
                stage["every"] == 1 ? "" : str("; every ", stage["every"], " steps"), '\n');
  }
  text += "slots\n";
  for (const Json& slot : model["slots"]) {
    text += str("  ", text_of(slot["name"]), "  (", text_of(slot["kind"]), ")\n      ", text_of(slot["help"]),
                '\n');
  }
  text += options_text("options of each loss term", model["term_options"]);
  if (model["defaults"].empty()) return text;
  text += "defaults\n";
  for (const std::string& line : split(to_yaml(model["defaults"]), '\n')) {
    if (!line.empty()) text += str("  ", line, '\n');
  }
  return text;
}

std::string component_text(const Json& component) {
  std::string text = str(text_of(component["kind"]), ' ', text_of(component["name"]), ' ',
                         text_of(component["version"]), "  ", text_of(component["path"]), '\n',
                         component.value("help", ""), '\n', options_text("options", component["options"]));
  if (component.contains("slot_kinds")) {
    text +=
        str("fits slots of kind: ", join(component["slot_kinds"].get<std::vector<std::string>>()), "\n\n");
  }
  if (component.contains("input_kinds"))
    text += str("reads: ", join(component["input_kinds"].get<std::vector<std::string>>(), " or "), "\n\n");
  if (component.contains("works_on")) {
    text += str(component["preprocessing"] == true ? "preprocesses " : "augments ",
                text_of(component["works_on"]), "\n\n");
  }
  if (component["kind"] == "optimizer") text += str("defaults: ", component["defaults"], "\n\n");
  return component["kind"] == "model" ? text + model_text(component) : text;
}

void define_install(Command& command) {
  auto& file = command.make<fs::path>();
  command.required("FILE", file, "A plugin's file");
  command.action([&] {
    install_plugin(file);
    return 0;
  });
}

void define_remove(Command& command) {
  auto& name = command.make<std::string>();
  command.required("NAME", name, "A library's name, for all its versions, or NAME@VERSION");
  command.suggest([] { return plugin_names({user_plugin_folder()}, /*with_components=*/false); });
  command.action([&] {
    remove_plugin(name);
    return 0;
  });
}

}  // namespace

void define_plugins(Command& command) {
  define_install(command.subcommand(
      "install", "Copy a plugin into the user's plugin folder, beside its other versions"));
  define_remove(command.subcommand("remove", "Remove a plugin from that folder"));
  auto& arguments = command.make<ConfigArguments>();
  auto& json = command.make<bool>();
  command.optional(
      "NAME", arguments.from,
      "A model, loss or other component, a library or a file to show; without it, all are listed");
  command.suggest([] { return plugin_names(plugin_search_path({}), /*with_components=*/true); },
                  /*or_path=*/true);
  command.overrides(arguments);
  command.flag("--json", json, "Print a JSON list");
  command.action([&] {
    console::reserve_stdout();
    const bool listing = arguments.from.empty();
    const Json found = listing ? list_plugins(arguments.plugin_path) : describe_plugin(arguments);
    if (json) {
      print(to_text(found) + '\n');
    } else {
      for (const Json& entry : found) print(listing ? file_text(entry) : component_text(entry));
    }
    return 0;
  });
}

}  // namespace graft::core
