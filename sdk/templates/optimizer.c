#include <string.h>

#include "plugin.h"

typedef struct {
  double memory;
} rms_prop;

static graft_error* create(graft_setup* setup, void** self) {
  graft_value memory = REAL(100);
  graft_error* error = create_with_option(setup, "memory", "Steps over which the squares are averaged.",
                                          &memory, sizeof(rms_prop), self);
  if (!error) ((rms_prop*)*self)->memory = memory.as.real;
  return error;
}

/* The host keeps these for each parameter, and saves them under their names. */
static graft_error* declare(void* self, const char* name, graft_tensor* parameter, graft_map* state) {
  calls run = {0};
  const graft_value zeros = CALL(&run, "aten::zeros_like", TENSOR(parameter));
  if (!run.error) run.error = host->map_set(state, "square_avg", &zeros);
  (void)self;
  (void)name;
  return finish(&run);
}

/* The gradients are summed and clipped already, and the rate is this step's. */
static graft_error* update(void* self, const graft_update* group) {
  calls run = {0};
  for (size_t i = 0; i < group->count && !finish(&run); ++i) {
    const graft_value value = TENSOR(group->parameters[i]);
    const graft_value gradient = TENSOR(group->gradients[i]);
    graft_value x = CALL(&run, "aten::square", gradient);
    x = CALL(&run, "aten::lerp_.Scalar", entry(group->states[i], "square_avg"), x,
             REAL(1 / ((rms_prop*)self)->memory));
    x = CALL(&run, "aten::sqrt", x);
    x = CALL(&run, "aten::add.Scalar", x, REAL(1e-8));
    x = CALL(&run, "aten::div.Tensor", gradient, x);
    CALL(&run, "aten::mul_.Scalar", value, REAL(1 - (group->rate * group->weight_decay)));
    CALL(&run, "aten::sub_.Tensor", value, x, REAL(group->rate));
  }
  return finish(&run);
}

static const void* find(const char* kind, const char* name) {
  static const graft_optimizer hooks = {.struct_size = sizeof hooks,
                                        .help = "Divides each gradient by the root of its mean square.",
                                        .create = create,
                                        .destroy = free,
                                        .state = declare,
                                        .update = update};
  return strcmp(kind, "optimizer") == 0 && strcmp(name, "my_plugin") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(optimizer, my_plugin);
