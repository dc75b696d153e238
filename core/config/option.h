// The declaration of a config key, and how text becomes a value of its type.
#pragma once

#include <nlohmann/json.hpp>

#include <limits>

#include "config/tree.h"

namespace graft::core {

/// The numbers that an option allows.
struct Range {
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  double min = -infinity;
  double max = infinity;
  bool above_min = false;  ///< `min` itself is out.
  bool below_max = false;  ///< `max` itself is out.

  static Range at_least(double min) { return {min, infinity}; }
  static Range positive() { return {0, infinity, true}; }
  /// [0, 1)
  static Range fraction() { return {0, 1, false, true}; }

  bool holds(double number) const;
  /// "at least 1", "in [0, 1)", or "" if it has no bounds.
  std::string text() const;
};

struct Option {
  enum class Type : uint8_t {
    flag,
    integer,
    real,
    text,
    path,
    length,    ///< In steps or epochs.
    interval,  ///< In steps, epochs or time.
    time,
    components,  ///< Only declared by it; see Section::items().
  };

  std::string name;
  Type type = Type::text;
  bool list = false;  ///< A list of `type`; one bare value counts as a list of one.
  bool required = false;
  Json fallback;  ///< Null if the option may be absent.
  Range range{};
  std::vector<std::string> choices;
  std::string help;

  /// "an integer, at least 1", "one of a, b".
  std::string type_text() const;
  /// The value that `node` spells. `key` is the full key, for the message if it spells none.
  Json parse(const Node& node, const std::string& key) const;
};

}  // namespace graft::core
