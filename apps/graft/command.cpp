#include "command.h"

#include <CLI/CLI.hpp>

#include <iostream>

#include "base/log.h"
#include "base/system.h"
#include "plugin/library.h"

namespace graft::core {
namespace {

std::vector<std::string> own_arguments;
CommandSyntax own_syntax;

/// An unset shell variable leaves an empty word, which would otherwise mean that the flag was not given.
void reject_empty_values(const std::vector<std::string>& arguments) {
  for (size_t i = 1; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      throw InputError(word, " lacks a value; is a shell variable unset?");
    if (word.empty())
      throw InputError("the argument after ", arguments[i - 1], " is empty; is a shell variable unset?");
  }
}

/// What to say after a command line that could not be parsed.
std::string advice_on(const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    if (matches("--*.*", argument.substr(0, argument.find('='))))
      return " Config keys take no dashes: write them like train.steps=100.";
  }
  return str(" See: graft ", arguments[1].starts_with('-') ? "" : arguments[1] + ' ', "--help");
}

}  // namespace

Command::Command(CLI::App& app, CommandSyntax& syntax, std::function<int()>& chosen)
    : app_(&app), syntax_(&syntax), chosen_(&chosen) {
  const char* help = "Show debug messages, and LibTorch's own account of an error";
  app.add_flag_callback("--verbose", [] { log::set_verbose(true); }, help);
  syntax.arguments = {{.name = "--help", .help = "Show what this command takes"},
                      {.name = "--verbose", .help = help}};
}

/// The help shows the value's word from `name`, in place of CLI11's account of its type.
template <class T>
CLI::Option* Command::add(const char* name, T& value, const std::string& help, bool is_required) {
  const std::vector<std::string> parts = split(name, ' ');
  syntax_->arguments.push_back(
      {.name = parts.front(),
       .value_name = parts.back(),
       .help = help,
       .is_path = std::is_same_v<T, fs::path> || std::is_same_v<T, std::vector<fs::path>>,
       .repeats = std::is_same_v<T, std::vector<std::string>>});
  const std::string word = parts.size() > 1 ? parts[1] : " ";
  const bool mark = is_required && parts[0].starts_with('-');
  return app_->add_option(parts[0], value, mark ? help + " (required)" : help)
      ->type_name(word)
      ->option_text(word)
      ->required(is_required);
}

void Command::required(const char* name, fs::path& value, const char* help) { add(name, value, help, true); }

void Command::optional(const char* name, fs::path& value, const char* help) { add(name, value, help); }

void Command::optional(const char* name, std::string& value, const char* help) { add(name, value, help); }

void Command::required(const char* name, std::string& value, const char* help) {
  add(name, value, help, true);
}

void Command::choice(const char* name, std::string& value, const std::vector<std::string>& choices,
                     const char* help) {
  add(name, value, help, value.empty())->check(CLI::IsMember(choices));
  suggest([choices] { return choices; });
}

void Command::words(const char* name, std::vector<std::string>& values, const char* help) {
  add(name, values, help, true);
}

void Command::count(const char* name, int64_t& value, const char* help) {
  add(name, value, help)->check(CLI::Range(1, 1'000'000));
}

void Command::numbers(const char* name, std::vector<int64_t>& values, const char* help) {
  add(name, values, help)->delimiter(',')->allow_extra_args(false);
}

void Command::flag(const char* name, bool& value, const char* help) {
  app_->add_flag(name, value, help);
  syntax_->arguments.push_back({.name = name, .help = help});
}

void Command::suggest(std::function<std::vector<std::string>()> values, bool or_path) {
  syntax_->arguments.back().values = std::move(values);
  syntax_->arguments.back().is_path = or_path;
}

void Command::plugin_path(std::vector<fs::path>& places) {
  add("--plugin-path PATH", places, "A folder or file to look for plugins in first; it may be repeated")
      ->allow_extra_args(false);
}

void Command::overrides(ConfigArguments& arguments) {
  add("OVERRIDES", arguments.overrides, "New values for config keys, such as train.steps=100");
  plugin_path(arguments.plugin_path);
}

void Command::trained(InferenceArguments& arguments) {
  required("FROM", arguments.from, "A run, a checkpoint or a config");
  overrides(arguments);
  optional("--weights FILE", arguments.weights,
           "Use these weights: safetensors, a torch.save file, a Hugging Face folder, a checkpoint or a run");
  flag("--no-ema", arguments.no_ema, "Use a checkpoint's plain weights, even if it has EMA ones");
}

Command& Command::subcommand(const char* name, const char* help) {
  syntax_->subcommands.push_back({name, help});
  const auto below = std::make_shared<Command>(*app_->add_subcommand(name, help)->footer(""),
                                               syntax_->subcommands.back(), *chosen_);
  owned_.push_back(below);
  return *below;
}

void Command::action(std::function<int()> body) {
  app_->callback([chosen = chosen_, body = std::move(body)] {
    if (!*chosen) *chosen = body;  // A nested subcommand, if any, came first.
  });
}

const CommandSyntax& program_syntax() { return own_syntax; }

const std::vector<std::string>& command_line() { return own_arguments; }

void print(const std::string& text) {
  if (!(std::cout << printable_lines(text) << std::flush)) throw Error("cannot write to standard output");
}

int run_command_line(std::vector<std::string> arguments, const std::vector<Subcommand>& subcommands) {
  own_arguments = arguments;
  CLI::App app("graft trains neural networks without Python. Models and losses are plugins.", "graft");
  app.set_version_flag("--version", str("graft ", version(), " (plugin ABI ", GRAFT_ABI_MAJOR, '.',
                                        GRAFT_ABI_MINOR, ", LibTorch ", libtorch_version(), ')'));
  app.require_subcommand(0, 1);
  app.footer(str("`graft COMMAND --help` has more. The manual: ", share_folder() / "docs"));

  std::function<int()> chosen;
  Command program(app, own_syntax, chosen);
  own_syntax.arguments.push_back({.name = "--version", .help = "Print the release"});
  std::vector<std::string> names;
  for (const Subcommand& subcommand : subcommands) {
    subcommand.define(program.subcommand(subcommand.name, subcommand.help));
    names.emplace_back(subcommand.name);
  }

  reject_empty_values(arguments);
  if (arguments.size() > 1 && arguments[1] == "help") {
    arguments.erase(arguments.begin() + 1);
    arguments.emplace_back("--help");
  }
  const std::string first = arguments.size() > 1 ? arguments[1] : "";
  if (!first.empty() && !first.starts_with('-') && std::ranges::count(names, first) == 0) {
    throw InputError("unknown command '", first, "'.", did_you_mean(first, names),
                     " The commands are: ", join(names), ".");
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what(), '.', advice_on(arguments));
  }
  if (chosen) return chosen();
  std::cerr << app.help();
  return 2;
}

}  // namespace graft::core
