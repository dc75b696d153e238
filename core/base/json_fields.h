// Converts a struct to and from JSON by one list of its members:
//
//   static void fields(auto& self, const auto& field) {
//     field.required("step", self.step);
//     field.optional("note", self.note);  // Left out when it is empty or 0, and may be absent.
//   }
#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include <map>
#include <optional>

#include "base/json.h"

namespace graft::core {

struct FieldWriter {
  template <class T>
  void required(const char* name, const T& value) const {
    json[name] = value;
  }
  template <class T>
  void optional(const char* name, const T& value) const {
    if constexpr (std::is_arithmetic_v<T>) {
      if (value != T()) required(name, value);
    } else if (!value.empty()) {
      required(name, value);
    }
  }
  template <class T>
  void optional(const char* name, const std::optional<T>& value) const {
    if (value) required(name, *value);
  }

  Json& json;
};

/// A member that is missing or of another type is a Json::exception.
struct FieldReader {
  template <class T>
  void required(const char* name, T& value) const {
    json.at(name).get_to(value);
  }
  /// JSON has no NaN, which is written as null.
  void required(const char* name, std::map<std::string, double>& values) const {
    for (const auto& [key, value] : json.at(name).items())
      values[key] = value.is_null() ? NAN : value.get<double>();
  }
  template <class T>
  void optional(const char* name, T& value) const {
    if (json.contains(name)) required(name, value);
  }
  template <class T>
  void optional(const char* name, std::optional<T>& value) const {
    if (json.contains(name)) value = json.at(name).get<T>();
  }

  const Json& json;
};

template <class T>
concept HasFields = requires(T& value, const FieldReader& reader) { T::fields(value, reader); };

template <HasFields T>
void to_json(Json& json, const T& value) {
  json = Json::object();
  T::fields(value, FieldWriter{json});
}

template <HasFields T>
void from_json(const Json& json, T& value) {
  T::fields(value, FieldReader{json});
}

}  // namespace graft::core
