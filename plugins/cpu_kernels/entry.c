/* The entry point. It offers the kernels only to a processor that can run them. */
#include "table.h"

static const graft_host* host;

static int processor_suits(void) {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
#else
  return 1;
#endif
}

static const graft_replacement* replacement(size_t index) {
  return processor_suits() && host->extension(GRAFT_KERNEL_EXTENSION) ? cpu_kernels_replacement(host, index)
                                                                      : NULL;
}

static const void* find(const char* kind, const char* name) {
  static const graft_kernel hooks = {.struct_size = sizeof hooks,
                                     .help = "Faster float32 operators for the CPU.",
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
