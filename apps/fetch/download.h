// Downloads over HTTP, by libcurl.
#pragma once

#include "base/text.h"

namespace graft::core {

/// Resumes a partial `to` if the server supports ranges, and retries after transient failures. If it gives
/// up, it throws an Error that says why, and keeps the partial file.
void download(const std::string& url, const fs::path& to);

}  // namespace graft::core
