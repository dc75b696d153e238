#include "config/config.h"

#include "base/error.h"

namespace graft::core {
namespace {

using Type = Option::Type;

template <class T>
Option declared(const std::string& name, Type type, const std::optional<T>& fallback, Range range,
                const std::string& help) {
  return {.name = name,
          .type = type,
          .required = !fallback,
          .fallback = fallback ? Json(*fallback) : Json(),
          .range = range,
          .help = help};
}

template <class T>
std::optional<T> if_given(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<T>());
}

Length length_of(const Json& value, Type type) {
  const std::string text = value.is_string() ? value.get<std::string>() : str(value);
  return parse_length(text, type == Type::time ? Length::Unit::seconds : Length::Unit::steps)
      .value_or(Length{});
}

Json placeholder(const Option& option) {
  const double number = std::clamp(1.0, option.range.min, option.range.max);
  Json value = option.choices.empty() ? "" : option.choices[0];
  if (option.type == Type::flag) value = false;
  if (option.type == Type::integer) value = static_cast<int64_t>(number);
  if (option.type == Type::real) value = number;
  return option.list ? Json::array({value}) : value;
}

std::vector<std::string> extended(std::vector<std::string> path, const std::string& name) {
  path.push_back(name);
  return path;
}

void add_differences(const Json& before, const Json& after, const std::string& key, Json& found) {
  if (before == after) return;
  const auto section = [](const Json& value) { return value.is_object() || value.is_null(); };
  if (!section(before) || !section(after)) {
    append_member(found, key, {{"from", before}, {"to", after}});
    return;
  }
  const Json absent;
  const std::string prefix = key.empty() ? "" : key + '.';
  std::unordered_map<std::string, const Json*> unmatched;
  for (const auto& item : before.items()) unmatched[item.key()] = &item.value();
  for (const auto& item : after.items()) {
    const auto match = unmatched.extract(item.key());
    add_differences(match ? *match.mapped() : absent, item.value(), prefix + item.key(), found);
  }
  for (const auto& item : before.items()) {
    if (unmatched.contains(item.key())) add_differences(item.value(), absent, prefix + item.key(), found);
  }
}

}  // namespace

Section Config::root() { return {*this, {}, std::nullopt}; }

void Config::add_defaults(Node defaults) {
  record_removed(defaults, root_, {});
  merge(defaults, root_);
  root_ = std::move(defaults);
  children_.clear();
}

const Node* Config::find(const Path& path) const {
  const Node* node = &root_;
  for (size_t i = 0; i < path.size(); ++i) {
    if (!node->is_map()) {
      throw InputError(node->origin, ": ", join(std::span(path).first(i), "."),
                       " must be a section with keys such as '", path[i], "'.");
    }
    node = child_of(*node, path[i]);
    if (node == nullptr || node->kind == Node::Kind::null) return nullptr;
  }
  return node;
}

const Node* Config::child_of(const Node& map, const std::string& name) const {
  const auto [entry, is_new] = children_.try_emplace(&map);
  auto& by_name = entry->second;
  if (is_new) {
    for (const Node& child : map.children) by_name.emplace(child.key, &child);
  }
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

size_t Config::open_list(const Path& path) {
  Node* list = const_cast<Node*>(find(path));
  const bool is_new = lists_.insert(path).second;
  if (list == nullptr || read_.contains(path)) return 0;
  if (!is_new) return list->children.size();

  Node entries{.kind = Node::Kind::list, .key = join(path, ".")};
  if (is_by_index(*list)) {
    merge(entries, *list);
  } else {
    entries.children = list->kind == Node::Kind::list ? list->children : std::vector{*list};
  }
  constexpr size_t most_entries = 100;
  if (entries.children.size() > most_entries)
    throw InputError(list->origin, ": ", entries.key, " may have at most ", most_entries, " entries.");
  for (size_t index = 0; Node& entry : entries.children) {
    entry = as_component(std::move(entry));
    entry.key = str(index++);
  }
  children_.erase(list);
  list->kind = Node::Kind::map;
  list->children = std::move(entries.children);
  record(path, Json::array());
  return list->children.size();
}

Json& Config::resolved_entry(Json& section, const Path& path) {
  if (section.is_array()) return section[std::stoul(path.back())];
  const auto [place, is_new] = resolved_places_.try_emplace(path, std::ssize(section));
  if (is_new) return append_member(section, path.back(), nullptr);
  return section.get_ref<Json::object_t&>().begin()[place->second].second;
}

void Config::record(const Path& path, Json value) {
  Json* place = &resolved_;
  Path reached;
  for (const std::string& name : path) {
    // A removed section that gets keys again is no longer null, so each of its defaults must be.
    if (const auto removed = removed_.extract(reached)) {
      for (const Node& child : removed.mapped().children) {
        resolved_entry(*place, extended(reached, child.key));
        if (child.is_map()) removed_[extended(reached, child.key)] = child;
      }
    }
    reached.push_back(name);
    place = &resolved_entry(*place, reached);
  }
  if (!place->is_object()) *place = std::move(value);
}

/// The resolved config keeps the nulls that remove defaults, which would otherwise come back on a resume.
void Config::record_removed(const Node& defaults, const Node& given, const Path& path) {
  for (const Node& fallback : defaults.children) {
    const Node* own = given.find(fallback.key);
    if (own == nullptr) continue;
    const Path below = extended(path, fallback.key);
    if (own->kind == Node::Kind::null) {
      record(below, nullptr);
      if (fallback.is_map()) removed_[below] = fallback;
    } else if (fallback.is_map()) {
      record_removed(fallback, *own, below);
    }
  }
}

void Config::reject_unknown() const { reject_unknown(root_, {}); }

void Config::reject_unknown(const Node& node, const Path& path) const {
  for (const Node& child : node.children) {
    const Path below = extended(path, child.key);
    if (child.stale != 0 || read_.contains(below)) continue;
    if (sections_.contains(below)) {
      reject_unknown(child, below);
    } else if (!child.may_be_unused) {
      fail_unknown(child, below);
    }
  }
}

void Config::fail_unknown(const Node& node, const Path& path) const {
  std::set<std::string> siblings;
  std::vector<std::string> namesakes;  // The right word in the wrong section.
  for (const std::set<Path>* known : {&read_, &sections_}) {
    for (const Path& other : *known) {
      if (other.size() == path.size() && std::equal(path.begin(), path.end() - 1, other.begin()))
        siblings.insert(other.back());
      if (other.back() == path.back()) namesakes.push_back(join(other, "."));
    }
  }
  Path guess = path;
  guess.back() = nearest(path.back(), {siblings.begin(), siblings.end()});
  std::string hint = str(" The keys here are: ", join_some({siblings.begin(), siblings.end()}, 50), ".");
  if (siblings.empty()) hint.clear();
  if (path.back().find('.') != std::string::npos) {
    hint = " In a file, write a dotted key as nested sections.";
  } else if (!guess.back().empty()) {
    hint = str(" Did you mean '", join(guess, "."), "'?");
  } else if (!namesakes.empty()) {
    hint = str(" Did you mean '", namesakes.front(), "'?");
  }
  if (node.kind == Node::Kind::null && listed_.contains({path.begin(), path.end() - 1}))
    throw InputError(node.origin, ": there is no '", join(path, "."), "' for null to remove.", hint);
  throw InputError(node.origin, ": unknown key '", join(path, "."), "'.", hint);
}

Config::Path Section::below(const Config::Path& names) const {
  Config::Path path = path_;
  for (const std::string& name : names) {
    if (!path.empty()) config_->sections_.insert(path);
    path.push_back(name);
  }
  return path;
}

const Node* Section::find(const Config::Path& path) const {
  const Node* node = config_->find(path);
  if (node == nullptr || !owner_ || path.size() <= *owner_) return node;
  // The component's own section counts, and so do its subsections, which may have a `use` themselves.
  const uint64_t own_levels = (uint64_t{2} << (path.size() - *owner_)) - 1;
  return (node->stale & own_levels) != 0 ? nullptr : node;
}

Section Section::operator[](const std::string& name) const {
  Config::Path path = below({name});
  config_->sections_.insert(path);
  return {*config_, std::move(path), owner_};
}

Section Section::own() const { return {*config_, path_, path_.size()}; }

bool Section::present() const { return find(path_) != nullptr; }

bool Section::has(const std::string& name) const { return find(below({name})) != nullptr; }

bool Section::has_section(const std::string& name) const {
  const Node* node = find(below({name}));
  return node != nullptr && node->is_map();
}

std::vector<std::string> Section::names() const {
  const Node* node = find(path_);
  if (node == nullptr) return {};
  if (!node->is_map())
    throw InputError(node->origin, ": ", key(), " must be a section of named entries, like {name: ...}.");
  config_->listed_.insert(path_);
  std::vector<std::string> names;
  for (const Node& child : node->children) {
    if (child.kind != Node::Kind::null) names.push_back(child.key);
  }
  return names;
}

std::vector<Section> Section::items(const std::string& name, const std::string& help) const {
  const Section list = (*this)[name];
  if (!config_->lists_.contains(list.path_))
    config_->options_.push_back({.name = list.key(), .type = Type::components, .help = help});
  std::vector<Section> entries;
  for (const size_t count = config_->open_list(list.path_); entries.size() < count;)
    entries.push_back(list[str(entries.size())]);
  return entries;
}

std::string Section::key(const std::string& name) const {
  return str(join(path_, "."), path_.empty() || name.empty() ? "" : ".", name);
}

void Section::fail(const std::string& name, const std::string& complaint) const {
  const Node* node = find(name.empty() ? path_ : below({name}));
  throw InputError(node == nullptr ? "" : node->origin + ": ", key(name), " ", complaint);
}

void Section::fail_missing(const Config::Path& path, const Option& option) const {
  // A misspelling is the likelier cause, and reject_unknown() would come too late to say so.
  for (size_t depth = 0; depth < path.size(); ++depth) {
    const Config::Path place(path.begin(), path.begin() + static_cast<ptrdiff_t>(depth));
    const Node* parent = find(place);
    if (parent == nullptr || parent->find(path[depth]) != nullptr) continue;
    for (const Node& child : parent->children) {
      Config::Path sibling = place;
      sibling.push_back(child.key);
      if (child.stale != 0 || config_->read_.contains(sibling) || config_->sections_.contains(sibling) ||
          nearest(child.key, {path[depth]}).empty())
        continue;
      throw InputError(child.origin, ": unknown key '", join(sibling, "."), "', and ", option.name,
                       " is missing. Did you mean '", path[depth], "'?");
    }
  }
  throw InputError("the config lacks ", option.name, " (", option.type_text(), "): ", option.help);
}

Json Section::read_at(const Config::Path& path, Option option) const {
  option.name = join(path, ".");
  const Node* node = find(path);
  Json value = node == nullptr ? option.fallback : option.parse(*node, option.name);
  if (node == nullptr && option.required) {
    if (!config_->listing_) fail_missing(path, option);
    value = placeholder(option);
  }
  if (!value.is_null()) config_->record(path, value);
  if (config_->read_.insert(path).second) config_->options_.push_back(std::move(option));
  return value;
}

Json Section::read(const Option& option) const { return read_at(below(split(option.name, '.')), option); }

const Node* Section::raw(const std::string& name) const {
  config_->read_.insert(below({name}));
  return find(below({name}));
}

Json Section::entry(const std::string& name, Type type, const std::string& help, bool is_list) const {
  return read_at(below({name}), {.type = type, .list = is_list, .required = true, .help = help});
}

bool Section::flag(const std::string& name, bool fallback, const std::string& help) const {
  return read(declared(name, Type::flag, std::optional(fallback), {}, help));
}

int64_t Section::integer(const std::string& name, std::optional<int64_t> fallback, Range range,
                         const std::string& help) const {
  return read(declared(name, Type::integer, fallback, range, help));
}

double Section::real(const std::string& name, std::optional<double> fallback, Range range,
                     const std::string& help) const {
  return read(declared(name, Type::real, fallback, range, help));
}

std::optional<int64_t> Section::optional_integer(const std::string& name, Range range,
                                                 const std::string& help) const {
  return if_given<int64_t>(read({.name = name, .type = Type::integer, .range = range, .help = help}));
}

std::optional<double> Section::optional_real(const std::string& name, Range range,
                                             const std::string& help) const {
  return if_given<double>(read({.name = name, .type = Type::real, .range = range, .help = help}));
}

std::string Section::text(const std::string& name, const std::optional<std::string>& fallback,
                          const std::string& help) const {
  Option option = declared(name, Type::text, fallback, {}, help);
  if (fallback == "") option.fallback = nullptr;
  return if_given<std::string>(read(option)).value_or("");
}

std::string Section::choice(const std::string& name, const std::vector<std::string>& choices,
                            const std::string& help) const {
  return read({.name = name, .fallback = choices.at(0), .choices = choices, .help = help});
}

fs::path Section::path(const std::string& name, bool is_required, const std::string& help) const {
  return if_given<std::string>(
             read({.name = name, .type = Type::path, .required = is_required, .help = help}))
      .value_or("");
}

Length Section::length(const std::string& name, const std::optional<std::string>& fallback,
                       const std::string& help, Type type) const {
  Option option{.name = name, .type = type, .required = !fallback, .help = help};
  if (fallback && !fallback->empty())
    option.fallback = option.parse({.kind = Node::Kind::scalar, .text = *fallback}, name);
  return length_of(read(option), type);
}

std::vector<int64_t> Section::integers(const std::string& name, const std::vector<int64_t>& fallback,
                                       Range range, const std::string& help) const {
  return read({.name = name,
               .type = Type::integer,
               .list = true,
               .fallback = fallback,
               .range = range,
               .help = help});
}

std::vector<double> Section::reals(const std::string& name, const std::vector<double>& fallback, Range range,
                                   const std::string& help) const {
  return read(
      {.name = name, .type = Type::real, .list = true, .fallback = fallback, .range = range, .help = help});
}

std::vector<std::string> Section::texts(const std::string& name, const std::string& help, Type type) const {
  return read({.name = name, .type = type, .list = true, .fallback = Json::array(), .help = help});
}

std::vector<Length> Section::lengths(const std::string& name, const std::string& help) const {
  std::vector<Length> lengths;
  for (const Json& value :
       read({.name = name, .type = Type::length, .list = true, .fallback = Json::array(), .help = help})) {
    lengths.push_back(length_of(value, Type::length));
  }
  return lengths;
}

Json value_at(const Json& resolved, const std::string& key) {
  const Json* value = &resolved;
  for (const std::string& name : split(key, '.')) {
    if (!value->contains(name)) return nullptr;
    value = &value->at(name);
  }
  return *value;
}

Json differences(const Json& before, const Json& after) {
  Json found = Json::object();
  add_differences(before, after, "", found);
  return found;
}

}  // namespace graft::core
