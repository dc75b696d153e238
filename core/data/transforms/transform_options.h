// Transform options with inherited defaults: the training data inherits from the pretrained weights, and the
// validation data from the training data.
#pragma once

#include "config/config.h"

namespace graft::core {

struct InheritedOptions {
  /// Under the config's keys. They take the place of the defaults.
  Json values = Json::object();
  std::string origin;  ///< For messages.
  /// Whether the run's config keeps what was not stated. Validation data's does not, so that it goes on
  /// following the training data.
  bool saved = true;
};

class TransformOptions {
 public:
  TransformOptions(Section section, InheritedOptions defaults)
      : section_(std::move(section)), inherited_(std::move(defaults)) {}

  const Section& section() const { return section_; }
  bool inherits(const std::string& name) const { return inherited_.values.contains(name); }
  const Json& inherited(const std::string& name) const { return inherited_.values.at(name); }
  bool is_saved() const { return inherited_.saved; }
  void inherit(const std::string& name, Json value) { inherited_.values[name] = std::move(value); }
  void disinherit(std::initializer_list<const char*> names) {
    for (const char* name : names) inherited_.values.erase(name);
  }
  TransformOptions operator[](const std::string& name) const {
    return {section_[name],
            {inherited_.values.value(name, Json::object()), inherited_.origin, inherited_.saved}};
  }

  /// The stated value, or the inherited one, or the default.
  Json read(Option option) const {
    if (inherits(option.name) && !section_.has(option.name)) {
      option.fallback =
          option.parse(tree_of(inherited(option.name), inherited_.origin), section_.key(option.name));
    }
    const Json unstated = inherited_.saved ? option.fallback : std::exchange(option.fallback, nullptr);
    const Json value = section_.read(option);
    return value.is_null() ? unstated : value;
  }

 private:
  Section section_;
  InheritedOptions inherited_;
};

}  // namespace graft::core
