#include "base/json.h"

#include <nlohmann/json.hpp>

namespace graft::core {
namespace {

/// The deepest nesting of brackets outside strings. Copying and printing JSON recurse that deep.
int depth_of(std::string_view text) {
  int depth = 0;
  int deepest = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += letter == '\\' ? 1 : 0;
    } else if (letter == '[' || letter == '{') {
      deepest = std::max(deepest, ++depth);
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return deepest;
}

}  // namespace

std::string to_text(const Json& json, bool indented) {
  return json.dump(indented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
}

std::vector<std::string> keys_of(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return keys;
}

Json parse_json(std::string_view text) {
  constexpr int deepest_allowed = 100;
  if (depth_of(text) > deepest_allowed) return Json::value_t::discarded;
  return Json::parse(text, nullptr, false);
}

}  // namespace graft::core
