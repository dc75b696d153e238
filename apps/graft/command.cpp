#include "command.h"

#include <CLI/CLI.hpp>

#include <iostream>
#include <list>

#include "base/log.h"
#include "base/system.h"
#include "plugin/library.h"

namespace graft::core {
namespace {

std::vector<std::string> own_arguments;

/// The help shows the value's word from `name`, in place of CLI11's account of its type.
template <class T>
CLI::Option* add(CLI::App& app, const char* name, T& value, const std::string& help, bool required = false) {
  const std::vector<std::string> words = split(name, ' ');
  const std::string word = words.size() > 1 ? words[1] : " ";
  const bool mark = required && words[0].starts_with('-');
  return app.add_option(words[0], value, mark ? help + " (required)" : help)
      ->type_name(word)
      ->option_text(word)
      ->required(required);
}

void add_verbose(CLI::App& app) {
  app.add_flag_callback(
      "--verbose", [] { log::set_verbose(true); },
      "Show debug messages, and LibTorch's own account of an error");
}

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

void Command::required(const char* name, fs::path& value, const char* help) {
  add(*app_, name, value, help, true);
}

void Command::optional(const char* name, fs::path& value, const char* help) { add(*app_, name, value, help); }

void Command::optional(const char* name, std::string& value, const char* help) {
  add(*app_, name, value, help);
}

void Command::required(const char* name, std::string& value, const char* help) {
  add(*app_, name, value, help, true);
}

void Command::choice(const char* name, std::string& value, const std::vector<std::string>& choices,
                     const char* help) {
  add(*app_, name, value, help, value.empty())->check(CLI::IsMember(choices));
}

void Command::words(const char* name, std::vector<std::string>& values, const char* help) {
  add(*app_, name, values, help, true);
}

void Command::count(const char* name, int64_t& value, const char* help) {
  add(*app_, name, value, help)->check(CLI::Range(1, 1'000'000));
}

void Command::numbers(const char* name, std::vector<int64_t>& values, const char* help) {
  add(*app_, name, values, help)->delimiter(',')->allow_extra_args(false);
}

void Command::flag(const char* name, bool& value, const char* help) { app_->add_flag(name, value, help); }

void Command::overrides(ConfigArguments& arguments) {
  add(*app_, "OVERRIDES", arguments.overrides, "New values for config keys, such as train.steps=100");
  add(*app_, "--plugin-path PATH", arguments.plugin_path,
      "A folder or file to look for plugins in first; it may be repeated")
      ->allow_extra_args(false);
}

void Command::trained(InferenceArguments& arguments) {
  required("FROM", arguments.from, "A run, a checkpoint or a config");
  overrides(arguments);
  optional("--weights FILE", arguments.weights,
           "Use these weights: safetensors, a torch.save file, a Hugging Face folder, a checkpoint or a run");
  flag("--no-ema", arguments.no_ema, "Use a checkpoint's plain weights, even if it has EMA ones");
}

Command& Command::subcommand(const char* name, const char* help) {
  CLI::App& parser = *app_->add_subcommand(name, help);
  add_verbose(parser);
  const auto below = std::make_shared<Command>(parser, *chosen_);
  owned_.push_back(below);
  return *below;
}

void Command::action(std::function<int()> body) {
  app_->callback([chosen = chosen_, body = std::move(body)] {
    if (!*chosen) *chosen = body;  // A nested subcommand, if any, came first.
  });
}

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
  add_verbose(app);

  std::function<int()> chosen;
  std::list<Command> commands;
  std::vector<std::string> names;
  for (const Subcommand& subcommand : subcommands) {
    CLI::App& parser = *app.add_subcommand(subcommand.name, subcommand.help)->footer("");
    subcommand.define(commands.emplace_back(parser, chosen));
    add_verbose(parser);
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
