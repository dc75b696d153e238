// The collectives through a real back end: NCCL if there is a GPU, else Gloo.
#include "distributed/group.h"

#include <ATen/Context.h>
#include <ATen/ops/arange.h>

#include "distributed/network.h"
#include "support/support.h"

namespace graft::core {
namespace {

TEST(LoneGroup, PassesTensorsThroughItsBackEnd) {
  File store = listen_on_loopback(0);
  const int port = port_of(store);
  Group group({.address = "127.0.0.1", .port = port, .store_socket = store.release()}, 30);
  const at::Device device = at::hasCUDA() ? at::Device(at::kCUDA, 0) : at::kCPU;
  std::cout << "on " << device << '\n';
  if (device.is_cuda()) group.use_gpus();

  const Tensor expected = at::arange(12, at::kFloat).view({3, 4}).t();
  const Tensor strided = expected.to(device, at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  for (const uint32_t reduction : {GRAFT_REDUCE_SUM, GRAFT_REDUCE_MEAN, GRAFT_REDUCE_MAX})
    group.all_reduce(strided, reduction);
  EXPECT_TRUE(strided.cpu().equal(expected));
  const Tensor counts = at::arange(5).to(device);
  group.broadcast({strided.contiguous(), counts});
  EXPECT_TRUE(counts.cpu().equal(at::arange(5)));
  // Only a real group looks at the type.
  EXPECT_THROW(group.all_reduce(counts, GRAFT_REDUCE_MEAN), Error);
}

}  // namespace
}  // namespace graft::core
