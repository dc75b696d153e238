/* The way from the entry point, which runs on any processor, to the code that needs vector
 * instructions. That code must have no static object whose constructor runs at load time. */
#ifndef CPU_KERNELS_TABLE_H
#define CPU_KERNELS_TABLE_H

#include <graft/abi/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

const graft_replacement* cpu_kernels_replacement(const graft_host* host, size_t index);

#ifdef __cplusplus
}
#endif
#endif
