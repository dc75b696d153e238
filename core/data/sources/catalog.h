// Catalogued data sets and weights. Downloading is left to graft-fetch, a program of its own, so
// that the host links no HTTP client.
#pragma once

#include "base/text.h"

namespace graft::core {

fs::path fetch_program();

/// The folder of a catalogue entry in the cache. Its first use fetches it.
fs::path catalogued(const std::string& name);

}  // namespace graft::core
