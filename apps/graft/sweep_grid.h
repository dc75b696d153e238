// The combinations that the overrides of `graft sweep` stand for.
#pragma once

#include <string>
#include <vector>

namespace graft::core {

struct Combination {
  std::vector<std::string> overrides;  ///< All of them, each with one value.
  std::string text;                    ///< Those that vary, for messages.
  std::string folder_name;             ///< Made of those too. It is one harmless part of a path.
};

/// Each override is `key=a,b,...`; commas within brackets or quotes belong to a value. The last key varies
/// fastest. A key or a value that is given twice is an InputError, and so are too many combinations.
std::vector<Combination> combinations_of(const std::vector<std::string>& overrides);

}  // namespace graft::core
