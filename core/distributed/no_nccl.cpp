#include "base/error.h"
#include "distributed/backends.h"

namespace graft::core {

Backend make_nccl(const Store& /*store*/, const Ranks& /*ranks*/, std::chrono::milliseconds /*timeout*/) {
  throw InputError(
      "several ranks on GPUs need NCCL, which this graft was built without; build it with GRAFT_CUDA=1, or "
      "set train.device=cpu");
}

}  // namespace graft::core
