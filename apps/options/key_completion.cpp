#include "options/key_completion.h"

#include "base/error.h"
#include "base/log.h"
#include "options/declared_options.h"

namespace graft::core {
namespace {

using KeyParts = std::vector<std::string>;

/// Whether the declared key begins with the typed parts.
bool begins_with(const KeyParts& declared, std::span<const std::string> typed) {
  if (declared.size() < typed.size()) return false;
  for (size_t i = 0; i < typed.size(); ++i) {
    const bool is_val = i == 1 && typed[0] == "data" && typed[1] == "val";
    if (!is_placeholder(declared[i]) && declared[i] != (is_val ? "train" : typed[i])) return false;
  }
  return true;
}

/// A list of components as a section of its entries, by index.
Node by_index(const Node& list) {
  if (is_by_index(list) || list.kind == Node::Kind::null) return list;
  Node entries{.kind = Node::Kind::map};
  for (const Node& entry : list.kind == Node::Kind::list ? list.children : std::vector{list}) {
    const std::string index = str(entries.children.size());
    entries.children.emplace_back(as_component(entry)).key = index;
  }
  return entries;
}

class KeyCompleter {
 public:
  /// `parents` are the parts of the key that are complete.
  KeyCompleter(KeyParts parents, Node config, Registry& registry)
      : parents_(std::move(parents)),
        config_(std::move(config)),
        registry_(&registry),
        options_(common_options()) {
    add_model();
    for (const ComponentSection& section : component_sections()) {
      const KeyParts key = split(section.key, '.');
      if (section.kind != "model" && key.size() <= parents_.size() &&
          begins_with(key, std::span(parents_).first(key.size())))
        add_component(section.kind, selected(section, key));
    }
  }

  Completions keys() const {
    Completions found;
    for (const Option& option : options_) {
      const KeyParts key = split(option.name, '.');
      if (key.size() <= parents_.size() || !begins_with(key, parents_)) continue;
      const bool is_last = key.size() == parents_.size() + 1;
      for (const std::string& name : names_for(key))
        found.words.emplace(str(prefix(), name, is_last ? '=' : '.'), is_last ? option.help : "");
    }
    return found;
  }

  Completions values(const std::string& name) const {
    KeyParts typed = parents_;
    typed.push_back(name);
    Completions found;
    for (const Option& option : options_) {
      const KeyParts key = split(option.name, '.');
      if (key.size() != typed.size() || !begins_with(key, typed)) continue;
      if (option.type == Option::Type::path) found.paths = Completions::Paths::files;
      for (const std::string& value : values_of(option))
        found.words.emplace(str(prefix(), name, '=', value), "");
    }
    return found;
  }

 private:
  std::string prefix() const { return parents_.empty() ? "" : join(parents_, ".") + '.'; }

  void add_model() {
    const Node* name = config_.at("model.plugin");
    ComponentOptions model = add_component("model", name == nullptr ? "" : name->text);
    merge(model.defaults, config_);
    config_ = std::move(model.defaults);
    networks_ = model.networks;
  }

  ComponentOptions add_component(const std::string& kind, const std::string& name) {
    try {
      if (name.empty()) return {};
      const ComponentOptions component = component_options(kind, name, *registry_);
      std::ranges::copy(component.options, std::back_inserter(options_));
      return component;
    } catch (const Error& error) {
      log::debug(error.what());  // The host's keys are still of use.
      return {};
    }
  }

  /// What the config has under the first `count` of the parents, which `key` declares. A list that they end
  /// at or lead through counts by its indices.
  Node entry_at(const KeyParts& key, size_t count) const {
    Node node = config_;
    for (size_t i = 0; i < count; ++i) {
      const Node* child = node.find(parents_[i]);
      Node next = child == nullptr ? Node() : *child;
      node = i + 1 < key.size() && key[i + 1] == "<index>" ? by_index(next) : std::move(next);
    }
    return node;
  }

  /// The name of the component in the section that the parents lead through, or "".
  std::string selected(const ComponentSection& section, const KeyParts& key) const {
    const Node entry = entry_at(key, key.size());
    if (const Node* name = entry.find(section.selector); name != nullptr && !name->text.empty())
      return name->text;
    const auto selector = std::ranges::find(options_, str(section.key, '.', section.selector), &Option::name);
    if (selector == options_.end() || !selector->fallback.is_string()) return "";
    const std::string fallback = selector->fallback;
    return is_placeholder(fallback) ? parents_[key.size() - 1] : fallback;
  }

  /// What may stand for the part of `key` that follows the parents.
  std::vector<std::string> names_for(const KeyParts& key) const {
    const std::string& part = key[parents_.size()];
    if (prefix() == "data." && part == "train") return {"train", "val"};
    if (!is_placeholder(part)) return {part};
    if (part == "<network>" && !networks_.empty()) return networks_;
    const Node section = entry_at(key, parents_.size());
    std::vector<std::string> names;
    for (const Node& entry : section.children) {
      if (section.is_map() && entry.kind != Node::Kind::null) names.push_back(entry.key);
    }
    if (part == "<index>") names.push_back(str(names.size()));
    return names;
  }

  std::vector<std::string> values_of(const Option& option) const {
    for (const ComponentSection& section : component_sections()) {
      if (option.name == str(section.key, '.', section.selector) || option.name + ".<index>" == section.key)
        return component_names(section.kind, *registry_);
    }
    return option.type == Option::Type::flag ? std::vector<std::string>{"true", "false"} : option.choices;
  }

  KeyParts parents_;
  Node config_;
  Registry* registry_;
  std::vector<Option> options_;
  std::vector<std::string> networks_;
};

}  // namespace

Completions complete_override(const std::string& word, Node config, Registry& registry) {
  const size_t equals = word.find('=');
  const std::string key = word.substr(0, equals);
  const size_t dot = key.rfind('.');
  const bool is_nested = dot != std::string::npos;
  const KeyCompleter completer(is_nested ? split(key.substr(0, dot), '.') : KeyParts(), std::move(config),
                               registry);
  return equals == std::string::npos ? completer.keys()
                                     : completer.values(is_nested ? key.substr(dot + 1) : key);
}

}  // namespace graft::core
