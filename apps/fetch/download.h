// Downloads over HTTP, by libcurl.
#pragma once

#include "base/text.h"

namespace graft::core {

/// Goes on from what `to` holds already, if the server can. It tries again after a failure that may
/// pass; when it gives up, it throws an Error that says why, and leaves what has arrived.
void download(const std::string& url, const fs::path& to);

}  // namespace graft::core
