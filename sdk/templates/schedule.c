#include <string.h>

#include "plugin.h"

typedef struct {
  int64_t power;
} polynomial;

static graft_error* create(graft_setup* setup, void** self) {
  graft_value power = INT(2);
  graft_error* error = create_with_option(setup, "power", "1 falls evenly, and more falls sooner.", &power,
                                          sizeof(polynomial), self);
  if (!error) ((polynomial*)*self)->power = power.as.integer;
  return error;
}

/* A function of the point alone: steps are asked for in any order. */
static graft_error* rate_at(void* self, const graft_schedule_point* at, double* rate) {
  const double done = (double)(at->step - 1);
  *rate = at->peak;
  if (at->step <= at->warmup_steps) {
    *rate *= done / (double)at->warmup_steps;
  } else {
    for (int64_t i = 0; i < ((polynomial*)self)->power; ++i) *rate *= 1 - (done / (double)at->total_steps);
  }
  return NULL;
}

static const void* find(const char* kind, const char* name) {
  static const graft_schedule hooks = {
      .struct_size = sizeof hooks,
      .help = "Warms up, and then falls as a power of the time that is left.",
      .create = create,
      .destroy = free,
      .rate = rate_at};
  return strcmp(kind, "schedule") == 0 && strcmp(name, "my_plugin") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(schedule, my_plugin);
