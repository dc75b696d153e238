// The members "shape.<field>" of a description of data.
#pragma once

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "tensor/array.h"

namespace graft::core {

inline constexpr std::string_view shape_prefix = "shape.";

inline std::string shape_key(const std::string& field) { return std::string(shape_prefix) + field; }

/// Each field with the shape of one sample's, in the description's order. A length that varies is -1.
inline std::vector<std::pair<std::string, Shape>> field_shapes(const Json& description) {
  std::vector<std::pair<std::string, Shape>> shapes;
  for (const auto& [key, value] : description.items()) {
    if (key.starts_with(shape_prefix))
      shapes.emplace_back(key.substr(shape_prefix.size()), value.get<Shape>());
  }
  return shapes;
}

}  // namespace graft::core
