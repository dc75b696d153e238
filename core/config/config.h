// Typed access to a config. Reading a key declares it, so each option has its type, default, range
// and help in one place, next to the code that it steers, and whatever nothing read is unknown.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "config/length.h"
#include "config/option.h"

namespace graft::core {

class Section;

class Config {
 public:
  explicit Config(Node root) : root_(std::move(root)) {}
  Config(const Config&) = delete;
  Config& operator=(const Config&) = delete;

  Section root();
  /// Puts defaults underneath what the user wrote.
  void add_defaults(Node defaults);
  /// From now on a required key that is absent reads as a placeholder, so that its reader can go on
  /// to declare the rest of its options.
  void only_list() { listing_ = true; }
  /// Fails on a key that nothing has read, or a null that removes nothing, and names the nearest known one.
  void reject_unknown() const;

  /// Every key that was read, with its value. Read again, it means the same from any folder.
  const Json& resolved() const { return resolved_; }
  /// Every option that was read, under its full key.
  const std::vector<Option>& options() const { return options_; }

 private:
  friend class Section;
  using Path = std::vector<std::string>;

  const Node* find(const Path& path) const;
  const Node* child_of(const Node& map, const std::string& name) const;
  /// Turns a list of components into a map by index, and returns how many they are.
  size_t open_list(const Path& path);
  void record(const Path& path, Json value);
  Json& resolved_entry(Json& section, const Path& path);
  void record_removed(const Node& defaults, const Node& given, const Path& path);
  void reject_unknown(const Node& node, const Path& path) const;
  [[noreturn]] void fail_unknown(const Node& node, const Path& path) const;

  Node root_;
  bool listing_ = false;
  Json resolved_ = Json::object();
  std::vector<Option> options_;
  std::set<Path> read_;
  std::set<Path> sections_;
  std::set<Path> lists_;          ///< Those that open_list() has seen.
  std::set<Path> listed_;         ///< The sections whose names() were asked for.
  std::map<Path, Node> removed_;  ///< The defaults that a null has removed.
  /// These two find an entry without a search through its section.
  std::map<Path, ptrdiff_t> resolved_places_;
  mutable std::unordered_map<const Node*, std::unordered_map<std::string_view, const Node*>> children_;
};

/// A view of one section. A key that is absent or null takes its default.
class Section {
 public:
  static constexpr std::nullopt_t required = std::nullopt;

  /// A subsection, present or not. `name` is taken literally, dots included.
  Section operator[](const std::string& name) const;
  /// The section as its selected component sees it: without keys given for a component selected earlier.
  Section own() const;
  /// Whether the section is there and not null.
  bool present() const;
  bool has(const std::string& name) const;
  /// For a key that may hold either a value or a section.
  bool has_section(const std::string& name) const;
  /// The names of its entries, without those that are null.
  std::vector<std::string> names() const;
  /// The entries of a list of components, each as a section under its index. One alone counts as a list of
  /// one. There are none if the section's plugin has read an option of this name.
  std::vector<Section> items(const std::string& name, const std::string& help) const;
  /// The full key of the section, or of an entry.
  std::string key(const std::string& name = "") const;
  /// Throws an InputError that says where the entry was given: "file:3: a.b <complaint>".
  [[noreturn]] void fail(const std::string& name, const std::string& complaint) const;

  /// Dots in the option's name lead into subsections.
  Json read(const Option& option) const;

  bool flag(const std::string& name, bool fallback, const std::string& help) const;
  int64_t integer(const std::string& name, std::optional<int64_t> fallback, Range range,
                  const std::string& help) const;
  double real(const std::string& name, std::optional<double> fallback, Range range,
              const std::string& help) const;
  std::optional<int64_t> optional_integer(const std::string& name, Range range,
                                          const std::string& help) const;
  std::optional<double> optional_real(const std::string& name, Range range, const std::string& help) const;
  /// With the default "", it may be absent.
  std::string text(const std::string& name, const std::optional<std::string>& fallback,
                   const std::string& help) const;
  /// The first choice is the default.
  std::string choice(const std::string& name, const std::vector<std::string>& choices,
                     const std::string& help) const;
  /// Absolute; empty if it is optional and absent.
  fs::path path(const std::string& name, bool is_required, const std::string& help) const;
  Length length(const std::string& name, const std::optional<std::string>& fallback, const std::string& help,
                Option::Type type = Option::Type::length) const;

  std::vector<int64_t> integers(const std::string& name, const std::vector<int64_t>& fallback, Range range,
                                const std::string& help) const;
  std::vector<double> reals(const std::string& name, const std::vector<double>& fallback, Range range,
                            const std::string& help) const;
  std::vector<std::string> texts(const std::string& name, const std::string& help,
                                 Option::Type type = Option::Type::text) const;
  std::vector<Length> lengths(const std::string& name, const std::string& help) const;
  /// An entry as it was written, or null, for a caller that checks it itself. It is not resolved.
  const Node* raw(const std::string& name) const;
  /// The entry `name` of a section whose keys are the user's to choose, taken literally.
  Json entry(const std::string& name, Option::Type type, const std::string& help, bool is_list = false) const;

 private:
  friend class Config;
  Section(Config& config, Config::Path path, std::optional<size_t> owner)
      : config_(&config), path_(std::move(path)), owner_(owner) {}

  Config::Path below(const Config::Path& names) const;
  const Node* find(const Config::Path& path) const;
  [[noreturn]] void fail_missing(const Config::Path& path, const Option& option) const;
  Json read_at(const Config::Path& path, Option option) const;

  Config* config_;
  Config::Path path_;
  std::optional<size_t> owner_;  ///< The depth of the section that own() was called on.
};

/// The value under a dotted key of a resolved config, or null.
Json value_at(const Json& resolved, const std::string& key);

/// The dotted keys whose values differ between two resolved configs, as {key: {"from", "to"}}.
Json differences(const Json& before, const Json& after);

}  // namespace graft::core
