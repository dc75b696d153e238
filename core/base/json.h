// JSON whose objects keep their order. Headers include this; sources add <nlohmann/json.hpp>.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

namespace graft::core {

using Json = nlohmann::ordered_json;

/// On one line, or indented. Bytes that are not UTF-8, as in some file names, are escaped (see
/// base/escape.h), and parse_json() restores them.
std::string to_text(const Json& json, bool indented = false);

std::vector<std::string> keys_of(const Json& object);

/// Adds a member that `object` does not have yet. Unlike `object[key]`, it takes constant time.
Json& append_member(Json& object, std::string key, Json value);

/// Parses text from a file. Returns a discarded value if it is not JSON or nests beyond reason.
Json parse_json(std::string_view text);

}  // namespace graft::core
