// What the readers of an archive's JSON files share.
#pragma once

#include <nlohmann/json.hpp>

#include "graph/graph.h"

namespace exported {

using Json = nlohmann::json;

/// Refuses nesting that is too deep to walk by recursion.
Json parse_json(std::string_view text);

/// Runs `read`, and turns JSON of another structure than it expects into an InputError about `what`.
template <class Read>
auto reading(const std::string& what, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw InputError(what, " is damaged:", reason.substr(reason.find(']') + 1, 200));
  }
}

const Json::array_t& as_list(const Json& json);
const Json::object_t& as_object(const Json& json);
const std::string& as_text(const Json& json);
int64_t as_integer(const Json& json);

/// One of the schema's unions: an object with one member, whose name says what it holds.
struct Tagged {
  explicit Tagged(const Json& json);

  std::string_view tag;
  const Json* content;
};

/// From the schema's ScalarType.
DType as_dtype(const Json& json);

}  // namespace exported
