#include "host.h"

#include <graft/cpp/tensor.hpp>

namespace cpu_kernels {

const graft_kernel_host& kernel_host() {
  static const void* const extension = graft::host().extension(GRAFT_KERNEL_EXTENSION);
  return *static_cast<const graft_kernel_host*>(extension);
}

}  // namespace cpu_kernels
