/* Small helpers over the C ABI. <graft/abi/base.h> has the rules on errors and ownership. */
#ifndef PLUGIN_H
#define PLUGIN_H

#include <graft/graft.h>
#include <stdlib.h>

static const graft_host* host;

#define TENSOR(handle) ((graft_value){.kind = GRAFT_VALUE_TENSOR, .as.tensor = (handle)})
#define INT(number) ((graft_value){.kind = GRAFT_VALUE_INT, .as.integer = (number)})
#define REAL(number) ((graft_value){.kind = GRAFT_VALUE_FLOAT, .as.real = (number)})
#define INTS(length, numbers) \
  ((graft_value){.kind = GRAFT_VALUE_INTS, .count = (length), .as.integers = (numbers)})

/* A hook's calls of operators. After the first error the rest do nothing, so it is checked once, by finish().
 */
typedef struct {
  graft_error* error;
  size_t count;
  graft_tensor* results[32];
} calls;

static inline graft_value call(calls* run, const char* name, const graft_value* args, size_t count) {
  const graft_op* op = NULL;
  graft_value result = TENSOR(NULL);
  if (!run->error && run->count == sizeof run->results / sizeof(graft_tensor*))
    run->error = host->error_new(GRAFT_ERROR_FAILED, "too many results; enlarge calls.results");
  if (!run->error) run->error = host->op_find(name, &op);
  if (!run->error) run->error = host->op_call(op, args, count, &result, 1);
  if (!run->error) run->results[run->count++] = result.as.tensor;
  return result;
}

/* CALL(&run, "aten::mul.Scalar", x, REAL(2)) is a tensor that lasts until finish(&run). */
#define CALL(run, name, ...) \
  call(run, name, (graft_value[]){__VA_ARGS__}, sizeof((graft_value[]){__VA_ARGS__}) / sizeof(graft_value))

/* Releases the results, and hands over the error, if there was one. */
static inline graft_error* finish(calls* run) {
  while (run->count > 0) host->tensor_release(run->results[--run->count]);
  return run->error;
}

/* A map's entry, borrowed; GRAFT_VALUE_NONE if it has none. */
static inline graft_value entry(const graft_map* map, const char* key) {
  graft_value value;
  host->map_get(map, key, &value);
  return value;
}

/* For `create`: reads a number above 0, and makes the instance, `size` bytes of zeros. */
static inline graft_error* create_with_option(graft_setup* setup, const char* name, const char* help,
                                              graft_value* value, size_t size, void** self) {
  const graft_option option = {.struct_size = sizeof option,
                               .kind = value->kind,
                               .flags = GRAFT_OPTION_ABOVE_MIN,
                               .name = name,
                               .help = help,
                               .fallback = *value,
                               .max = 1e9};
  graft_error* error = host->option(setup, &option, value);
  if (error) return error;
  *self = calloc(1, size);
  return *self ? NULL : host->error_new(GRAFT_ERROR_FAILED, "out of memory");
}

/* The plugin's own file defines this: the hooks of its components. */
static const void* find(const char* kind, const char* name);

GRAFT_EXPORT const graft_plugin* graft_plugin_entry(
    const graft_host* table) { /* NOLINT(misc-definitions-in-headers) */
  static const graft_plugin plugin = {sizeof plugin, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR, find};
  host = table;
  return &plugin;
}

#endif
