/* A loss that the tests compile while a job runs: FACTOR times the cross-entropy. It counts its
 * calls in a buffer. */
#include <graft/graft.h>
#include <stdlib.h>

#ifndef FACTOR
#define FACTOR 1.0
#endif

static const graft_host* host;

static graft_value tensor_value(graft_tensor* tensor) {
  return (graft_value){.kind = GRAFT_VALUE_TENSOR, .as.tensor = tensor};
}

static graft_error* call(const char* name, graft_value first, graft_value second, graft_tensor** tensor) {
  const graft_op* op = NULL;
  const graft_value args[] = {first, second};
  graft_value result;
  graft_error* error = host->op_find(name, &op);
  if (!error) error = host->op_call(op, args, 2, &result, tensor ? 1 : 0);
  if (!error && tensor) *tensor = result.as.tensor;
  return error;
}

static graft_error* create(graft_setup* setup, void** self) {
  (void)setup;
  *self = calloc(1, sizeof(graft_tensor*));
  return *self ? NULL : host->error_new(GRAFT_ERROR_FAILED, "out of memory");
}

static void destroy(void* self) {
  host->tensor_release(*(graft_tensor**)self);
  free(self);
}

static graft_error* build(void* self, graft_setup* setup, const graft_map* data) {
  const float zero = 0;
  graft_state state = {.struct_size = sizeof state, .role = GRAFT_ROLE_BUFFER, .name = "calls"};
  graft_error* error = host->tensor_from_memory(GRAFT_DTYPE_F32, NULL, 0, &zero, &state.initial);
  (void)data;
  if (!error) error = host->declare_state(setup, &state, (graft_tensor**)self);
  host->tensor_release(state.initial);
  return error;
}

static graft_error* loss(void* self, graft_context* context, const char* kind, const graft_map* slot,
                         graft_tensor** value) {
  const graft_value factor = {.kind = GRAFT_VALUE_FLOAT, .as.real = FACTOR};
  const graft_value one = {.kind = GRAFT_VALUE_INT, .as.integer = 1};
  graft_value logits;
  graft_value labels;
  graft_tensor* plain = NULL;
  (void)context;
  (void)kind;
  host->map_get(slot, "logits", &logits);
  host->map_get(slot, "labels", &labels);
  graft_error* error = call("aten::add_.Scalar", tensor_value(*(graft_tensor**)self), one, NULL);
  if (!error) error = call("aten::cross_entropy_loss", logits, labels, &plain);
  if (!error) error = call("aten::mul.Scalar", tensor_value(plain), factor, value);
  host->tensor_release(plain);
  return error;
}

static const void* find(const char* kind, const char* name) {
  static const char* const kinds[] = {GRAFT_SLOT_CLASSIFICATION, NULL};
  static const graft_loss hooks = {.struct_size = sizeof hooks,
                                   .slot_kinds = kinds,
                                   .create = create,
                                   .destroy = destroy,
                                   .build = build,
                                   .loss = loss};
  (void)kind;
  (void)name;
  return &hooks;
}

GRAFT_PROVIDES(loss, late);

GRAFT_EXPORT const graft_plugin* graft_plugin_entry(const graft_host* table) {
  static const graft_plugin plugin = {sizeof plugin, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR, find};
  host = table;
  return &plugin;
}
