/* The graft plugin ABI: plain C99, with no dependency beyond the C library's headers.
 *
 * A plugin is a shared library that links nothing of graft or LibTorch. The host hands it a table
 * of functions, and it hands back a table of hooks for each component that it provides. This is a
 * whole plugin, a loss called `mse`:
 *
 *   #include <graft/graft.h>
 *
 *   static const graft_host* host;
 *
 *   static graft_error* mse(void* self, graft_context* context, const char* kind,
 *                           const graft_map* slot, graft_tensor** loss) {
 *     const graft_op* op;
 *     graft_value args[2], result;
 *     graft_error* error = host->op_find("aten::mse_loss", &op);
 *     if (error) return error;
 *     host->map_get(slot, "prediction", &args[0]);
 *     host->map_get(slot, "target", &args[1]);
 *     error = host->op_call(op, args, 2, &result, 1);
 *     if (!error) *loss = result.as.tensor;
 *     return error;
 *   }
 *
 *   static const char* const kinds[] = {GRAFT_SLOT_PAIR, NULL};
 *   static const graft_loss hooks = {.struct_size = sizeof hooks, .slot_kinds = kinds, .loss = mse};
 *   static const void* find(const char* kind, const char* name) { return &hooks; }
 *
 *   GRAFT_PROVIDES(loss, mse);
 *
 *   GRAFT_EXPORT const graft_plugin* graft_plugin_entry(const graft_host* table) {
 *     static const graft_plugin plugin = {sizeof plugin, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR, find};
 *     host = table;
 *     return &plugin;
 *   }
 *
 * Read abi/base.h first: it states the rules on versions, errors, ownership and threads that hold
 * everywhere. C++ authors include <graft/graft.hpp> instead and see none of this. */
#ifndef GRAFT_GRAFT_H
#define GRAFT_GRAFT_H

#include <graft/abi/base.h>
#include <graft/abi/components.h>
#include <graft/abi/context.h>
#include <graft/abi/entry.h>
#include <graft/abi/host.h>
#include <graft/abi/layout.h>
#include <graft/abi/metric.h>
#include <graft/abi/optimizer.h>
#include <graft/abi/reporter.h>
#include <graft/abi/schedule.h>
#include <graft/abi/setup.h>
#include <graft/abi/transform.h>
#include <graft/abi/value.h>

#endif
