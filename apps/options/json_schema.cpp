#include "options/json_schema.h"

#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "options/declared_options.h"

namespace graft::core {
namespace {

using Type = Option::Type;

/// Editors read YAML 1.2, in which 1_000 is text, and older readers take 1e-4 for text too.
constexpr std::string_view number_pattern =
    R"([-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?)";

Json reference_to(const std::string& definition) { return {{"$ref", "#/definitions/" + definition}}; }

Json if_type(const char* type, Json then, Json otherwise) {
  return {{"if", {{"type", type}}}, {"then", std::move(then)}, {"else", std::move(otherwise)}};
}

/// A pattern for the names, each with or without a pinned version.
std::string names_pattern(const std::vector<std::string>& names) {
  std::string pattern;
  for (const std::string& name : names) {
    if (!pattern.empty()) pattern += '|';
    for (const char letter : name) {
      if (std::string_view(R"(\^$.|?*+()[]{})").find(letter) != std::string_view::npos) pattern += '\\';
      pattern += letter;
    }
  }
  return str("^(", pattern, ")(@.+)?$");
}

std::string length_pattern(Type type) {
  const std::string steps = "steps?|ep|epochs?";
  const std::string times = "s|sec|seconds?|m|min|minutes?|h|hours?|d|days?";
  std::string units = type == Type::time ? times : steps;
  if (type == Type::interval) units += '|' + times;
  return str("^(", number_pattern, "[ \u00a0]*(", units, ")?",
             type == Type::length ? "" : "|[0-9.]+:[0-9.]+:[0-9.]+", ")$");
}

Json number_schema(const Option& option) {
  Json schema = {{"type", Json::array({option.type == Type::integer ? "integer" : "number", "string"})},
                 {"pattern", str('^', number_pattern, '$')},
                 {"patternErrorMessage", "It must be " + option.type_text()}};
  const Range& range = option.range;
  if (std::isfinite(range.min)) schema[range.above_min ? "exclusiveMinimum" : "minimum"] = range.min;
  if (std::isfinite(range.max)) schema[range.below_max ? "exclusiveMaximum" : "maximum"] = range.max;
  return schema;
}

Json choices_schema(const std::vector<std::string>& choices) {
  Json values = choices;
  for (const std::string& choice : choices) {
    // What a reader of YAML makes of the bare word.
    if (const Json value = parse_json(choice); value.is_number() || value.is_boolean())
      values.push_back(value);
    if (choice == "on" || choice == "yes") values.push_back(true);
    if (choice == "off" || choice == "no") values.push_back(false);
  }
  return {{"enum", values}};
}

/// One value of the option, or one entry if it is a list.
Json scalar_schema(const Option& option) {
  if (!option.choices.empty()) return choices_schema(option.choices);
  switch (option.type) {
    case Type::flag:
      return {{"type", Json::array({"boolean", "integer", "string"})},
              {"minimum", 0},
              {"maximum", 1},
              {"pattern", "^([Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[Tt]rue|TRUE|[Ff]alse|FALSE|0|1)$"},
              {"patternErrorMessage", "It must be " + option.type_text()}};
    case Type::integer:
    case Type::real:
      return number_schema(option);
    case Type::text:
    case Type::path:
      return {{"type", Json::array({"string", "number", "boolean"})}};
    default:
      return {{"type", Json::array({option.type == Type::time ? "number" : "integer", "string"})},
              {"minimum", 0},
              {"pattern", length_pattern(option.type)},
              {"patternErrorMessage", "It must be " + option.type_text()}};
  }
}

/// Null gives the default. A list may be one bare value, or a section that sets entries by their indices.
Json value_schema(const Option& option) {
  const Json one = scalar_schema(option);
  Json schema = one;
  schema[one.contains("enum") ? "enum" : "type"].push_back(one.contains("enum") ? Json() : Json("null"));
  if (!option.list) return schema;
  if (one.contains("enum")) return if_type("array", {{"items", one}}, schema);
  schema["type"].push_back("array");
  schema["type"].push_back("object");
  schema["items"] = one;
  schema["patternProperties"] = {{"^[0-9]+$", one}};
  schema["additionalProperties"] = false;
  return schema;
}

/// A key with all the meanings that it has.
Json key_schema(const std::vector<Option>& meanings) {
  Json forms = Json::array();
  std::vector<std::string> texts;
  for (const Option& option : meanings) {
    if (const Json form = value_schema(option); std::ranges::count(forms, form) == 0) forms.push_back(form);
    const std::string text =
        str(option.help, " (", option.type_text(), option.required ? "; required)" : ")");
    if (std::ranges::count(texts, text) == 0) texts.push_back(text);
  }
  Json schema = {{"description", join(texts, "\n\nOr: ")}};
  const Json& fallback = meanings.front().fallback;
  const bool is_entry_name = fallback.is_string() && is_placeholder(fallback.get<std::string>());
  if (!fallback.is_null() && !is_entry_name &&
      std::ranges::count(meanings, fallback, &Option::fallback) == std::ssize(meanings))
    schema["default"] = fallback;
  schema.update(forms.size() == 1 ? forms.front() : Json{{"anyOf", forms}});
  return schema;
}

std::vector<Option> options_below(const std::string& key, const std::vector<Option>& options) {
  std::vector<Option> below;
  std::ranges::copy_if(options, std::back_inserter(below), [&](const Option& option) {
    return key.empty() || option.name.starts_with(key + '.');
  });
  return below;
}

/// The names of a section's entries, in the order of their declaration.
std::vector<std::string> entry_names(const std::string& key, const std::vector<Option>& options) {
  std::vector<std::string> names;
  for (const Option& option : options_below(key, options)) {
    const std::string name = split(option.name.substr(key.empty() ? 0 : key.size() + 1), '.').front();
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

Json changes_schema() {
  const Json keys = {
      {"step", key_schema({{.type = Type::integer,
                            .required = true,
                            .range = Range::at_least(1),
                            .help = "The first step with the new values."}})},
      {"set",
       {{"description", "The keys that change, such as optim.model.lr, and their values."},
        {"type", "object"}}},
      {"plugins", {{"description", "The hashes of the libraries that it loaded."}, {"type", "object"}}},
      {"accepted", {{"description", "When a running job accepted it."}}}};
  return {{"description", "Settings that change at given steps."},
          {"type", Json::array({"array", "null"})},
          {"items",
           {{"type", "object"},
            {"required", Json::array({"step", "set"})},
            {"properties", keys},
            {"additionalProperties", false}}}};
}

class SchemaBuilder {
 public:
  explicit SchemaBuilder(Registry& registry) : common_(common_options()) {
    for (const ComponentSection& section : component_sections()) {
      std::vector<ComponentOptions>& components = components_[section.kind];
      for (const std::string& name : component_names(section.kind, registry)) {
        try {
          components.push_back(component_options(section.kind, name, registry));
        } catch (const Error& error) {
          log::warn("the schema lacks the ", section.kind, " '", name, "': ", error.what());
        }
      }
    }
    // A model also has options in the host's sections.
    host_ = common_;
    for (const ComponentOptions& model : components_["model"]) {
      std::ranges::copy_if(model.options, std::back_inserter(host_),
                           [](const Option& option) { return !option.name.starts_with("model."); });
    }
  }

  Json schema() const {
    Json root = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                 {"title", str("A config of graft ", version())}};
    root.update(section_schema("", host_));
    Json& keys = root["properties"];
    keys["extends"] = key_schema({{.type = Type::path,
                                   .list = true,
                                   .help = "Config files that this one is merged over; later ones win."}});
    keys["changes"] = changes_schema();
    keys["data"]["properties"]["val"] = keys["data"]["properties"]["train"];
    for (const ComponentOptions& model : components_.at("model"))
      root["allOf"].push_back(model_limits(model));
    for (const ComponentSection& section : component_sections()) {
      root["definitions"][section.kind + "_name"] = name_schema(section.kind);
      root["definitions"][section.kind] = component_schema(section);
    }
    return root;
  }

 private:
  Json section_schema(const std::string& key, const std::vector<Option>& options) const {
    Json schema = {{"type", Json::array({"object", "null"})},
                   {"properties", Json::object()},
                   {"additionalProperties", false}};
    for (const std::string& name : entry_names(key, options)) {
      (is_placeholder(name) ? schema["additionalProperties"] : schema["properties"][name]) =
          entry_schema(key.empty() ? name : str(key, '.', name), options);
    }
    return schema;
  }

  Json entry_schema(const std::string& key, const std::vector<Option>& options) const {
    std::vector<Option> meanings;
    std::ranges::copy_if(options, std::back_inserter(meanings),
                         [&](const Option& option) { return option.name == key; });
    for (const ComponentSection& section : component_sections()) {
      if (section.key == key) return reference_to(section.kind);
      if (section.key == key + ".<index>") return list_schema(section.kind, meanings.at(0).help);
    }
    if (meanings.empty()) return section_schema(key, options);
    if (entry_names(key, options).empty()) return key_schema(meanings);
    return if_type("object", section_schema(key, options), key_schema(meanings));
  }

  /// An entry may be just a name, and one entry needs no brackets.
  static Json list_schema(const std::string& kind, const std::string& help) {
    const Json entry = if_type("string", reference_to(kind + "_name"), reference_to(kind));
    const Json by_index = {
        {"if", {{"type", "object"}, {"propertyNames", {{"pattern", "^[0-9]+$"}}}, {"minProperties", 1}}},
        {"then", {{"additionalProperties", entry}}},
        {"else", entry}};
    Json schema = {{"description", help}};
    schema.update(if_type("array", {{"items", entry}}, by_index));
    return schema;
  }

  /// Editors offer the constants, each with its help.
  Json name_schema(const std::string& kind) const {
    Json forms = Json::array();
    std::vector<std::string> names;
    for (const ComponentOptions& component : components_.at(kind)) {
      forms.push_back({{"const", component.name}});
      if (!component.help.empty()) forms.back()["description"] = component.help;
      names.push_back(component.name);
    }
    forms.push_back({{"type", Json::array({"string", "null"})}, {"pattern", names_pattern(names)}});
    return {{"anyOf", forms}};
  }

  static Json selects(const std::string& selector, const std::string& pattern) {
    return {{"type", "object"},
            {"required", Json::array({selector})},
            {"properties", {{selector, {{"type", "string"}, {"pattern", pattern}}}}}};
  }

  /// The host's keys are described once. Each component's branch adds its own, and allows no others.
  Json component_schema(const ComponentSection& section) const {
    Json schema = section_schema(section.key, host_);
    schema.erase("additionalProperties");
    Json& selector = schema["properties"][section.selector];
    selector.erase("type");
    selector["allOf"] = Json::array({reference_to(section.kind + "_name")});

    const auto branch = [&](Json condition, const std::vector<Option>& options) {
      Json keys = section_schema(section.key, options);
      for (const std::string& name : entry_names(section.key, host_)) keys["properties"].emplace(name, true);
      return Json{{"if", std::move(condition)}, {"then", keys}};
    };
    Json branches = Json::array();
    std::vector<Option> of_any;
    for (const ComponentOptions& component : components_.at(section.kind)) {
      branches.push_back(
          branch(selects(section.selector, names_pattern({component.name})), component.options));
      std::ranges::copy(component.options, std::back_inserter(of_any));
    }
    // The component may be selected by a file that this one extends, or by the model's defaults.
    branches.push_back(branch({{"not", selects(section.selector, "")}}, of_any));
    schema["allOf"] = branches;
    return schema;
  }

  /// A model decides which networks there are, and which keys `sample` has.
  Json model_limits(const ComponentOptions& model) const {
    std::vector<std::string> sample_keys = entry_names("sample", common_);
    std::ranges::copy(entry_names("sample", model.options), std::back_inserter(sample_keys));
    Json networks = {{"properties", Json::object()}, {"additionalProperties", false}};
    for (const std::string& network : model.networks) networks["properties"][network] = true;
    return {{"if",
             {{"required", Json::array({"model"})},
              {"properties", {{"model", selects("plugin", names_pattern({model.name}))}}}}},
            {"then",
             {{"properties",
               {{"sample", {{"propertyNames", {{"enum", sample_keys}}}}},
                {"optim", networks},
                {"init", networks}}}}}};
  }

  std::vector<Option> common_;
  std::vector<Option> host_;  ///< With what any model adds to the host's sections.
  std::map<std::string, std::vector<ComponentOptions>> components_;
};

}  // namespace

Json config_schema(Registry& registry) { return SchemaBuilder(registry).schema(); }

}  // namespace graft::core
