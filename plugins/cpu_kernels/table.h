/* The way from the entry point, which runs on any processor, to the code that needs vector
 * instructions. That code must have no static object whose constructor runs at load time. */
#ifndef CPU_KERNELS_TABLE_H
#define CPU_KERNELS_TABLE_H

#include <graft/abi/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The replacement at `index`, or NULL past the last. Each set of instructions has such a table. */
/* NOLINTNEXTLINE(modernize-use-using): this is C. */
typedef const graft_replacement* cpu_kernels_table(const graft_host* host, size_t index);
cpu_kernels_table cpu_kernels_avx2, cpu_kernels_avx512, cpu_kernels_baseline;

#ifdef __cplusplus
}
#endif
#endif
