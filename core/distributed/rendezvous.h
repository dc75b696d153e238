// How the ranks find one another through a store.
#pragma once

#include "distributed/backends.h"

namespace graft::core {

/// Returns once all ranks have come, with a part of the store that no earlier attempt has written to.
/// torchrun's store outlives its workers, and each of its agents counts restarts for itself.
Store rendezvous(const Ranks& ranks, std::chrono::milliseconds timeout);

}  // namespace graft::core
