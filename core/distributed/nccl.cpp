#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include <cstdlib>

#include "distributed/backends.h"

namespace graft::core {

Backend make_nccl(const Store& store, const Ranks& ranks, std::chrono::milliseconds timeout) {
  if (ranks.one_machine) setenv("NCCL_SOCKET_IFNAME", "lo", /*overwrite=*/0);
  // NCCL's watchdog ends the process when a collective outlasts the time-out.
  auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, ranks.rank, ranks.size, options);
}

}  // namespace graft::core
