// The scripts in completions/ hand the line to `graft completion SHELL --line`, so they never go out of date.
#include "base/system.h"
#include "command.h"
#include "options/key_completion.h"

namespace graft::core {
namespace {

/// The words of an unfinished command, without their quotes. The last is the one under the cursor, or "".
std::vector<std::string> typed_words(const std::string& text) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\' && quote != '\'') {
      ++i;
      if (i < text.size() && text[i] != '\n') words.back() += text[i];
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else if (quote != 0 || (letter != ' ' && letter != '\t' && letter != '\n')) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

bool is_one_of(const std::string& word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

/// What the words before the cursor have settled.
class TypedCommand {
 public:
  explicit TypedCommand(std::span<const std::string> words) {
    for (const std::string& word : words) {
      if (awaited_ != nullptr) {
        note(*std::exchange(awaited_, nullptr), word);
      } else if (word.starts_with('-')) {
        take_option(word);
      } else {
        take_positional(word);
      }
    }
  }

  Completions complete(const std::string& word) const {
    if (awaited_ != nullptr) return values_of(*awaited_, "");
    Completions found;
    if (word.starts_with('-')) {
      const size_t equals = word.find('=');
      if (const ArgumentSyntax* option = find_option(word); option != nullptr && equals != std::string::npos)
        return values_of(*option, word.substr(0, equals + 1));
      for (const ArgumentSyntax& argument : command_->arguments) {
        if (argument.is_option()) found.words.emplace(argument.name, argument.help);
      }
      return found;
    }
    if (const ArgumentSyntax* argument = next_positional()) {
      found = takes_overrides(*argument) ? complete_key(word) : values_of(*argument, "");
    }
    if (positionals_ > 0) return found;
    for (const CommandSyntax& subcommand : command_->subcommands)
      found.words.emplace(subcommand.name, subcommand.help);
    return found;
  }

 private:
  static bool takes_overrides(const ArgumentSyntax& argument) {
    return is_one_of(argument.name, "OVERRIDES SETTINGS");
  }

  static Completions values_of(const ArgumentSyntax& argument, const std::string& prefix) {
    Completions found;
    if (argument.values) {
      for (const std::string& value : argument.values()) found.words.emplace(prefix + value, "");
    }
    if (is_one_of(argument.value_name, "DIR RUN")) {
      found.paths = Completions::Paths::folders;
    } else if (argument.is_path) {
      found.paths = Completions::Paths::files;
    }
    return found;
  }

  const ArgumentSyntax* find_option(const std::string& word) const {
    const auto found =
        std::ranges::find(command_->arguments, word.substr(0, word.find('=')), &ArgumentSyntax::name);
    return found == command_->arguments.end() ? nullptr : &*found;
  }

  const ArgumentSyntax* next_positional() const {
    size_t place = 0;
    for (const ArgumentSyntax& argument : command_->arguments) {
      if (!argument.is_option() && (argument.repeats || place++ == positionals_)) return &argument;
    }
    return nullptr;
  }

  void take_option(const std::string& word) {
    const ArgumentSyntax* option = find_option(word);
    if (option == nullptr || option->value_name.empty()) return;
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      note(*option, word.substr(equals + 1));
    } else {
      awaited_ = option;
    }
  }

  void take_positional(const std::string& word) {
    if (command_ == &program_syntax() && word == "help") return;
    const auto subcommand = std::ranges::find(command_->subcommands, word, &CommandSyntax::name);
    if (positionals_ == 0 && subcommand != command_->subcommands.end()) {
      command_ = &*subcommand;
      return;
    }
    if (const ArgumentSyntax* argument = next_positional()) note(*argument, word);
    ++positionals_;
  }

  void note(const ArgumentSyntax& argument, const std::string& value) {
    if (takes_overrides(argument)) {
      config_.overrides.push_back(value);
    } else if (argument.name == "--plugin-path") {
      config_.plugin_path.push_back(written_path(value, fs::current_path()));
    } else if (is_one_of(argument.name, "CONFIG FROM RUN FILE")) {
      config_.from = written_path(value, fs::current_path());
    }
  }

  /// The config's own `plugin_path` is left out: to press Tab must not run code that a file has chosen.
  Completions complete_key(const std::string& word) const {
    Node config{.kind = Node::Kind::map};
    try {
      if (fs::exists(config_.from)) config = load_for_training({.from = config_.from}).config;
      apply_overrides(config, config_.overrides);
    } catch (const InputError& error) {
      log::debug(error.what());  // The host's keys are still of use.
    }
    Registry registry(plugin_search_path(config_.plugin_path));
    return complete_override(word, std::move(config), registry);
  }

  const CommandSyntax* command_ = &program_syntax();
  const ArgumentSyntax* awaited_ = nullptr;  ///< The option whose value comes next.
  size_t positionals_ = 0;
  ConfigArguments config_;
};

/// A line that says which paths to offer, and then one for each word, with its help after a tab.
std::string completions_text(const std::string& typed) {
  std::vector<std::string> words = typed_words(typed);
  const std::string word = words.back();
  words.pop_back();
  const Completions found = TypedCommand(std::span(words).subspan(words.empty() ? 0 : 1)).complete(word);
  std::string text = line(std::array{"none", "folders", "files"}.at(static_cast<size_t>(found.paths)));
  for (const auto& [candidate, help] : found.words) {
    if (candidate.starts_with(word) && printable(candidate) == candidate)
      text += str(candidate, '\t', line(help));
  }
  return text;
}

}  // namespace

void define_completion(Command& command) {
  auto& shell = command.make<std::string>();
  auto& typed = command.make<std::string>();
  command.choice("SHELL", shell, {"bash", "zsh", "fish"}, "bash, zsh or fish");
  command.optional("--line TEXT", typed,
                   "Print the completions of this command line instead, as the scripts ask");
  command.action([&] {
    console::reserve_stdout();
    print(typed.empty() ? read_file(share_folder() / "completions" / ("graft." + shell))
                        : completions_text(typed));
    return 0;
  });
}

}  // namespace graft::core
