/* The entry point. It offers the widest kernels that the processor can run. */
#include <stdlib.h>
#include <string.h>

#include "table.h"

static const graft_host* host;

/* NULL if none suits. The variable that holds LibTorch to narrower vectors holds these too. */
static cpu_kernels_table* widest_table(void) {
#ifdef __x86_64__
  const char* limit = getenv("ATEN_CPU_CAPABILITY");
  if (limit == NULL) limit = "";
  if (strcmp(limit, "default") == 0 || !__builtin_cpu_supports("x86-64-v3")) return NULL;
  return strcmp(limit, "avx2") != 0 && __builtin_cpu_supports("x86-64-v4") ? cpu_kernels_avx512
                                                                           : cpu_kernels_avx2;
#else
  return cpu_kernels_baseline;
#endif
}

static const graft_replacement* replacement(size_t index) {
  cpu_kernels_table* table = widest_table();
  return table != NULL && host->extension(GRAFT_KERNEL_EXTENSION) ? table(host, index) : NULL;
}

static const void* find(const char* kind, const char* name) {
  static const graft_kernel hooks = {.struct_size = sizeof hooks,
                                     .help = "Faster float32 and bfloat16 operators for the CPU.",
                                     .replacement = replacement};
  (void)kind;
  (void)name;
  return &hooks;
}

GRAFT_PROVIDES(kernel, cpu_kernels);

GRAFT_EXPORT const graft_plugin* graft_plugin_entry(const graft_host* table) {
  static const graft_plugin plugin = {sizeof plugin, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR, find};
  host = table;
  return &plugin;
}
