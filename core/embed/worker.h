// The thread on which the calls of an embedding program run. What LibTorch and OpenMP keep for each thread
// thus never touches the caller's, and what they keep for the process has one user at a time.
#pragma once

#include <functional>

namespace graft::core {

/// Waits until the work that came before and then `work` are done, and throws what that throws.
void run_on_worker(const std::function<void()>& work);

}  // namespace graft::core
