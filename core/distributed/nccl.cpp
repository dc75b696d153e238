#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include <cstdlib>

#include "distributed/backends.h"

namespace graft::core {

Backend make_nccl(const Store& store, const Ranks& ranks, std::chrono::milliseconds timeout) {
  if (ranks.one_machine) setenv("NCCL_SOCKET_IFNAME", "lo", /*overwrite=*/0);
  // When a collective outlasts the time-out, NCCL's watchdog throws on its own thread, and so ends the
  // process. Nothing is saved then: the device may have gone on with half a sum.
  auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, ranks.rank, ranks.size, options);
}

}  // namespace graft::core
