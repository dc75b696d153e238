// What a run remembers of the commands that launched it.
#include "config/edits.h"
#include "train/launch/launch.h"

namespace graft::core {
namespace {

/// Links to folders are followed. A link to the file is not, since relative paths start beside the link.
fs::path config_identity(const fs::path& path) {
  std::error_code failure;
  const fs::path normal = normal_path(path);
  const fs::path folder = fs::weakly_canonical(normal.parent_path(), failure);
  return failure ? normal : folder / normal.filename();
}

fs::path config_file_of(const fs::path& from) {
  if (!fs::is_directory(from)) return config_identity(from);
  return config_identity(fs::exists(from / state_file) ? from / state_file : RunFolder{from}.config());
}

/// Without `plugin_path`: a run folder never decides where code is loaded from.
Json remembered_values(const Node& tree) {
  Json values = written_values(tree);
  values.erase("plugin_path");
  return values;
}

/// CONFIG and the overrides, from the words of `graft train ...`.
std::vector<std::string> positional_words(const std::vector<std::string>& command) {
  const std::vector<std::string> with_value = split("--run-dir --resume --nproc --plugin-path", ' ');
  std::vector<std::string> words;
  for (size_t i = 1; i < command.size(); ++i) {
    if (std::ranges::count(with_value, command[i]) > 0) {
      ++i;
    } else if (!command[i].starts_with("--")) {
      words.push_back(command[i]);
    }
  }
  if (!words.empty()) words.erase(words.begin());
  return words;
}

LaunchRecord launch_from_command(const Json& record, const RunFolder& run) {
  LaunchRecord launch;
  std::vector<std::string> words = positional_words(record.value("command", std::vector<std::string>()));
  if (words.empty()) return launch;
  const fs::path from = words.front();
  for (std::string& word : words) word += word.ends_with('=') ? "null" : "";
  launch.latest_config = config_file_of(from);
  launch.latest_overrides = remembered_values(parse_overrides(std::span(words).subspan(1), {}));

  // A resume that named the run has replaced the command line that told how it began.
  const bool names_run = !matches("*.y*ml", from.filename()) ||
                         (from.filename() == "config.yaml" &&
                          normal_path(from).parent_path().filename() == normal_path(run.path).filename());
  if (names_run && !record.value("resumes", Json()).empty()) {
    launch.overridden = nullptr;
  } else {
    launch.config = launch.latest_config;
    launch.overrides = launch.overridden = launch.latest_overrides;
  }
  return launch;
}

}  // namespace

Node without_length(const Json& overrides) {
  Node tree = tree_of(overrides, "");
  for (const char* key : {"train.steps", "train.max_time"}) subtract(tree, nested(key, {}));
  return tree;
}

LaunchCommand::LaunchCommand(const ConfigArguments& arguments)
    : path(config_file_of(arguments.from)),
      is_saved(fs::is_directory(arguments.from) ||
               (path.filename() == "config.yaml" && RunFolder{path.parent_path()}.holds_run())),
      file(load_for_training({.from = arguments.from, .plugin_path = arguments.plugin_path})),
      overrides(parse_overrides(arguments.overrides, fs::current_path())) {}

LoadedConfig LaunchCommand::loaded() const {
  LoadedConfig whole = file;
  merge(whole.config, overrides);
  return whole;
}

LaunchRecord new_launch(const LaunchCommand& command, const fs::path& run) {
  const Json given = remembered_values(command.overrides);
  return {.config = command.path,
          .run = fs::weakly_canonical(normal_path(run)),
          .overrides = given,
          .values = remembered_values(command.file.config),
          .folders = folders_of(command.file.config),
          .overridden = given,
          .latest_config = command.path,
          .latest_overrides = given};
}

LaunchRecord read_launch(const RunFolder& run) {
  const Json record = read_json_object(run.record());
  if (record.is_null()) return {};
  try {
    return record.contains("launch") ? record["launch"].get<LaunchRecord>()
                                     : launch_from_command(record, run);
  } catch (const Json::exception&) {
    throw InputError(run.record(),
                     " is damaged. Remove it, and the run goes on from its checkpoint's record.");
  }
}

bool has_same_config(const LaunchRecord& launch, const LaunchCommand& command, const fs::path& folder) {
  if (launch.config == command.path) return true;
  // The project may have moved, with its configs and its runs.
  return !launch.run.empty() && !launch.config.empty() &&
         config_identity(folder / fs::path(launch.config).lexically_relative(launch.run)) == command.path;
}

bool has_same_overrides(const LaunchRecord& launch, const LaunchCommand& command) {
  return same_value(without_length(launch.overrides), without_length(remembered_values(command.overrides)));
}

}  // namespace graft::core
