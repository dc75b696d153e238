/* A model in C99 on the bare ABI: it learns to copy its images with a 1 x 1 convolution.
 * The option `fault` makes its forward commit one of the mistakes that the host must report. */
#include <graft/graft.h>
#include <stdlib.h>
#include <string.h>

static const graft_host* host;

typedef struct {
  const char* fault;
  graft_tensor* weight;
} model;

static graft_value tensor_value(graft_tensor* tensor) {
  const graft_value value = {.kind = GRAFT_VALUE_TENSOR, .as.tensor = tensor};
  return value;
}

static graft_error* call(const char* name, const graft_value* args, size_t count, graft_value* result) {
  const graft_op* op = NULL;
  graft_error* error = host->op_find(name, &op);
  return error != NULL ? error : host->op_call(op, args, count, result, 1);
}

static graft_error* create(graft_setup* setup, void** self) {
  const graft_option option = {.struct_size = sizeof option,
                               .kind = GRAFT_VALUE_STRING,
                               .name = "fault",
                               .help = "A mistake to make.",
                               .fallback = {.kind = GRAFT_VALUE_STRING, .as.string = "none"}};
  const graft_slot slot = {.struct_size = sizeof slot, .name = "copy", .kind = GRAFT_SLOT_PAIR};
  graft_value fault;
  graft_error* error = host->option(setup, &option, &fault);
  if (error == NULL) error = host->declare_slot(setup, &slot);
  if (error == NULL) error = host->declare_default(setup, "losses.copy", "{use: l2}");
  if (error != NULL) return error;

  model* instance = calloc(1, sizeof *instance);
  if (instance == NULL) return host->error_new(GRAFT_ERROR_FAILED, "out of memory");
  instance->fault = fault.as.string;
  *self = instance;
  return NULL;
}

static void destroy(void* self) {
  host->tensor_release(((model*)self)->weight);
  free(self);
}

static graft_error* build(void* self, graft_setup* setup, const graft_map* data) {
  model* instance = self;
  graft_value image;
  if (host->map_get(data, "shape.image", &image) == 0)
    return host->error_new(GRAFT_ERROR_INPUT, "it needs images");
  const int64_t channels = image.as.integers[0];
  const int64_t shape[] = {channels, strcmp(instance->fault, "shape") == 0 ? channels + 1 : channels, 1, 1};
  const graft_value size = {.kind = GRAFT_VALUE_INTS, .count = 4, .as.integers = shape};
  graft_value zeros;
  graft_error* error = call("aten::zeros", &size, 1, &zeros);
  if (error != NULL) return error;

  const graft_state weight = {.struct_size = sizeof weight, .name = "weight", .initial = zeros.as.tensor};
  error = host->declare_state(setup, &weight, &instance->weight);
  host->tensor_release(zeros.as.tensor);
  return error;
}

static graft_error* forward(void* self, graft_context* context) {
  const model* instance = self;
  graft_value args[2];
  graft_value copy;
  host->map_get(context->batch, "image", &args[0]);
  args[1] = tensor_value(strcmp(instance->fault, "null") == 0 ? NULL : instance->weight);

  if (strcmp(instance->fault, "hook") == 0)
    return host->error_new(GRAFT_ERROR_FAILED, "the moon is in the wrong phase");
  if (strcmp(instance->fault, "slot") == 0) return NULL;
  if (strcmp(instance->fault, "type") == 0)
    args[1] = (graft_value){.kind = GRAFT_VALUE_STRING, .as.string = "weight"};
  graft_error* error =
      call(strcmp(instance->fault, "operator") == 0 ? "aten::conv2dd" : "aten::conv2d", args, 2, &copy);
  if (error != NULL) return error;

  error = host->slot_set(context, "copy", "prediction", &copy);
  if (error == NULL)
    error = host->slot_set(context, "copy", "target", &args[strcmp(instance->fault, "pair") == 0 ? 1 : 0]);
  host->tensor_release(copy.as.tensor);
  return error;
}

static const void* find(const char* kind, const char* name) {
  /* The size of a table that ends with `forward`, as if an earlier ABI had known no more hooks. */
  static const graft_model hooks = {.struct_size = offsetof(graft_model, loss),
                                    .help = "A test model in C.",
                                    .create = create,
                                    .destroy = destroy,
                                    .build = build,
                                    .forward = forward};
  return strcmp(kind, "model") == 0 && strcmp(name, "plain_c") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(model, plain_c);

GRAFT_EXPORT const graft_plugin* graft_plugin_entry(const graft_host* table) {
  static const graft_plugin plugin = {sizeof plugin, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR, find};
  host = table;
  return &plugin;
}
