// Requests over HTTP, by libcurl. A `token` is sent as a bearer token, and never follows a redirect to
// another scheme, host or port.
#pragma once

#include <map>

#include "base/text.h"

namespace graft::core {

/// Resumes a partial `to` if the server supports ranges, and retries after transient failures. If it gives
/// up, it throws an Error that says why, and keeps the partial file.
void download(const std::string& url, const fs::path& to, const std::string& token = "");

struct Reply {
  long status = 0;
  std::string location;                        ///< The whole URL, if it redirects.
  std::map<std::string, std::string> headers;  ///< By their names in lower case.

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

enum class Patience : uint8_t {
  once,  ///< One short attempt, for a caller that can do without the answer.
  retry  ///< As for a download.
};

/// A HEAD request, whose redirect is not followed. If no server answers, it throws an Error that says why.
Reply request_head(const std::string& url, const std::string& token, Patience patience);

}  // namespace graft::core
