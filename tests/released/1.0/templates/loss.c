#include <string.h>

#include "plugin.h"

typedef struct {
  double scale;
} cauchy;

static graft_error* create(graft_setup* setup, void** self) {
  graft_value scale = REAL(1);
  graft_error* error = create_with_option(setup, "scale", "Errors well above this count less and less.",
                                          &scale, sizeof(cauchy), self);
  if (!error) ((cauchy*)*self)->scale = scale.as.real;
  return error;
}

/* A mean over the micro-batch, which the host then owns. */
static graft_error* loss(void* self, graft_context* context, const char* kind, const graft_map* slot,
                         graft_tensor** value) {
  calls run = {0};
  graft_value x = CALL(&run, "aten::sub.Tensor", entry(slot, "prediction"), entry(slot, "target"));
  x = CALL(&run, "aten::div.Scalar", x, REAL(((cauchy*)self)->scale));
  x = CALL(&run, "aten::square", x);
  x = CALL(&run, "aten::log1p", x);
  if (entry(slot, "weights").kind == GRAFT_VALUE_TENSOR) {
    const graft_value weights = CALL(&run, "aten::expand_as", entry(slot, "weights"), x);
    graft_value total = CALL(&run, "aten::sum", weights);
    total = CALL(&run, "aten::clamp_min", total, REAL(1e-12));
    x = CALL(&run, "aten::mul.Tensor", x, weights);
    x = CALL(&run, "aten::sum", x);
    x = CALL(&run, "aten::div.Tensor", x, total);
  } else {
    x = CALL(&run, "aten::mean", x);
  }
  if (!run.error) host->tensor_retain(*value = x.as.tensor);
  (void)context;
  (void)kind;
  return finish(&run);
}

static const void* find(const char* kind, const char* name) {
  static const char* const kinds[] = {GRAFT_SLOT_PAIR, NULL};
  static const graft_loss hooks = {.struct_size = sizeof hooks,
                                   .help = "The mean of log(1 + (error / scale)^2).",
                                   .slot_kinds = kinds,
                                   .create = create,
                                   .destroy = free,
                                   .loss = loss};
  return strcmp(kind, "loss") == 0 && strcmp(name, "my_plugin") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(loss, my_plugin);
