// A subcommand's arguments and action. This thin layer keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "base/escape.h"
#include "common/console.h"
#include "experiment/loaded_config.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace graft::core {

/// What shell completion knows of an option or a positional argument.
struct ArgumentSyntax {
  std::string name;        ///< "--out", or "RUN".
  std::string value_name;  ///< "FILE", or "RUN"; "" for a flag.
  std::string help;
  bool is_path = false;
  bool repeats = false;
  std::function<std::vector<std::string>()> values;

  bool is_option() const { return name.starts_with('-'); }
};

struct CommandSyntax {
  std::string name;
  std::string help;
  std::vector<ArgumentSyntax> arguments;
  std::list<CommandSyntax> subcommands;
};

class Command {
 public:
  Command(CLI::App& app, CommandSyntax& syntax, std::function<int()>& chosen);

  /// A new object for the arguments, which lives as long as the command.
  template <class T>
  T& make() {
    const auto arguments = std::make_shared<T>();
    owned_.push_back(arguments);
    return *arguments;
  }

  /// An option is named with a word for its value, as in "--out FILE"; a name without dashes is positional.
  void required(const char* name, fs::path& value, const char* help);
  void optional(const char* name, fs::path& value, const char* help);
  void optional(const char* name, std::string& value, const char* help);
  void required(const char* name, std::string& value, const char* help);
  void choice(const char* name, std::string& value, const std::vector<std::string>& choices,
              const char* help);
  /// A required list of one or more words.
  void words(const char* name, std::vector<std::string>& values, const char* help);
  /// An integer of at least 1.
  void count(const char* name, int64_t& value, const char* help);
  /// Integers separated by commas.
  void numbers(const char* name, std::vector<int64_t>& values, const char* help);
  void flag(const char* name, bool& value, const char* help);
  /// Has shell completion offer these values for the argument that was added last, and files if `or_path`.
  void suggest(std::function<std::vector<std::string>()> values, bool or_path = false);
  void plugin_path(std::vector<fs::path>& places);
  /// `k=v...` and --plugin-path. It comes after the positional argument that they modify.
  void overrides(ConfigArguments& arguments);
  /// FROM, its overrides, --weights and --no-ema.
  void trained(InferenceArguments& arguments);

  /// Adds a nested subcommand, whose action runs instead of this command's.
  Command& subcommand(const char* name, const char* help);

  /// Sets what runs if this subcommand is chosen. It returns the exit status.
  void action(std::function<int()> body);

 private:
  template <class T>
  CLI::Option* add(const char* name, T& value, const std::string& help, bool is_required = false);

  CLI::App* app_;
  CommandSyntax* syntax_;
  std::function<int()>* chosen_;
  std::vector<std::shared_ptr<void>> owned_;
};

struct Subcommand {
  const char* name;
  void (*define)(Command&);
  const char* help;
};

/// Parses the command line, runs the subcommand that it names, and returns the exit status.
int run_command_line(std::vector<std::string> arguments, const std::vector<Subcommand>& subcommands);

/// All commands and their arguments, once run_command_line() has defined them.
const CommandSyntax& program_syntax();

/// The program's own arguments, from its name on.
const std::vector<std::string>& command_line();

/// Writes a command's result to standard output, with control characters but line feeds and tabs escaped.
void print(const std::string& text);

/// One line of a result, whatever the names in it hold.
template <class... Parts>
std::string line(const Parts&... parts) {
  return printable(str(parts...)) + '\n';
}

// Each is in the file of its name.
void define_average(Command& command);
void define_check(Command& command);
void define_completion(Command& command);
void define_eval(Command& command);
void define_export(Command& command);
void define_fetch(Command& command);
void define_inspect(Command& command);
void define_new(Command& command);
void define_plugins(Command& command);
void define_predict(Command& command);
void define_probe(Command& command);
void define_report(Command& command);
void define_runs(Command& command);
void define_sample(Command& command);
void define_schema(Command& command);
void define_set(Command& command);
void define_status(Command& command);
void define_stop(Command& command);
void define_sweep(Command& command);
void define_train(Command& command);

}  // namespace graft::core
