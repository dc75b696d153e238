#include "base/file.h"
#include "base/system.h"
#include "command.h"
#include "common/program.h"
#include "data/sources/source.h"
#include "optim/settings.h"

namespace graft::core {
namespace {

struct Project {
  std::string kind;
  std::string name;
  std::string language = "c++";

  bool is_of_abi_1_0() const { return kind == "model" || kind == "loss" || kind == "source"; }
};

/// The host's own components of a kind, which come before any plugin's.
std::vector<std::string> own_names(const std::string& kind) {
  if (kind == "optimizer") return built_in_optimizers();
  if (kind == "schedule") return built_in_schedules();
  return kind == "source" ? built_in_sources() : std::vector<std::string>();
}

void check_project_name(const std::string& name) {
  std::string tidy = name;
  std::ranges::replace_if(tidy, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  if (!matches("[A-Za-z]*", name) || tidy != name) {
    throw InputError("'", name, "' cannot name a plugin: use a letter and then letters, digits and _",
                     matches("[A-Za-z]*", tidy) ? ", as in " + tidy : "");
  }
  // Words that CMake, the compiler, YAML or `graft plugins` has a use for.
  if (std::ranges::count(split("all clean help install remove package linux unix null Null NULL", ' '),
                         name) > 0)
    throw InputError("'", name, "' cannot name a plugin, because the word is taken; try my_", name);
}

/// The files of the project, by name.
std::map<std::string, std::string> project_files(const Project& project) {
  const bool in_c = project.language == "c";
  const std::string source = project.name + (in_c ? ".c" : ".cpp");
  const std::vector<std::pair<std::string, std::string>> blanks = {
      {"my_plugin", project.name},
      {"@LANGUAGE@", in_c ? "C" : "CXX"},
      {"@SOURCES@", str(project.language == "torch" ? "NATIVE " : "",
                        project.is_of_abi_1_0() ? "" : "ABI_MINOR 1 ", "SOURCES ", source)},
      {"@PREFIX@", install_prefix()}};
  const auto filled = [&](const std::string& name) {
    std::string text = read_file(share_folder() / "templates" / name);
    for (const auto& [blank, word] : blanks) {
      for (size_t at = 0; (at = text.find(blank, at)) != std::string::npos; at += word.size())
        text.replace(at, blank.size(), word);
    }
    return text;
  };
  std::map<std::string, std::string> files = {
      {source,
       filled(str(project.kind, project.language == "torch" ? ".torch" : "", fs::path(source).extension()))},
      {"CMakeLists.txt", filled("CMakeLists.txt.in")},
      {"config.yaml", filled(project.kind + ".yaml")},
      {".gitignore", "/build/\n/runs/\n"}};
  if (in_c) files["plugin.h"] = filled("plugin.h");
  return files;
}

}  // namespace

void define_new(Command& command) {
  auto& project = command.make<Project>();
  command.choice(
      "KIND", project.kind, split("model loss source optimizer schedule transform metric reporter", ' '),
      "What the plugin provides: model, loss, source, optimizer, schedule, transform, metric or reporter");
  command.required("NAME", project.name, "Its name in configs, and the folder to create");
  command.choice("--lang LANGUAGE", project.language, {"c++", "c", "torch"},
                 "c++ (the default) for the SDK's C++ layer, c for the bare ABI, or torch for a native "
                 "plugin on torch::nn");
  command.action([&] {
    const fs::path folder = project.name;
    check_project_name(project.name);
    if (std::ranges::count(own_names(project.kind), project.name) > 0)
      throw InputError("'", project.name, "' is one of graft's own ", project.kind, "s; choose another name");
    if (project.language == "torch" && !project.is_of_abi_1_0())
      throw InputError("--lang torch is for a model, a loss or a source");
    if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder)))
      throw InputError(normal_path(folder), " exists already; choose another name");
    const auto files = project_files(project);
    make_folder(folder);
    for (const auto& [name, text] : files) write_file(folder / name, text, /*durable=*/false);
    const std::string graft =
        shell_word(command_line().front().find('/') == std::string::npos ? "graft" : own_program().string());
    print(str("wrote the ", project.kind, ' ', project.name, ". Next:\n  cd ", folder,
              "\n  cmake -B build && cmake --build build\n  ", graft, " check build/", project.name,
              ".so config.yaml\n  ", graft, " train config.yaml\n"));
    return 0;
  });
}

}  // namespace graft::core
