/* A plugin that lists a loss and has no hooks for it. */
#include <graft/graft.h>

/* NOLINTNEXTLINE(misc-use-internal-linkage): one build of this file is to export it. */
const void* find_nothing(const char* kind, const char* name) {
  (void)kind;
  (void)name;
  return NULL;
}

GRAFT_PROVIDES(loss, hollow);

GRAFT_EXPORT const graft_plugin* graft_plugin_entry(const graft_host* table) {
  static const graft_plugin plugin = {sizeof plugin, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR, find_nothing};
  (void)table;
  return &plugin;
}
