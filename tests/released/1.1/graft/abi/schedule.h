/* Kind "schedule", since 1.1: the learning rate as a function of the step.
 * `optim.<network>.schedule.use` names one.
 *
 * A schedule has no state. The host asks for steps in any order and more than once, and a resume or
 * `graft set` makes a new instance in the middle of a run. */
#ifndef GRAFT_ABI_SCHEDULE_H
#define GRAFT_ABI_SCHEDULE_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/value.h>

#if GRAFT_ABI_MINOR >= 1

/* The step whose rate is wanted. The host fills it. It is borrowed until the hook returns. */
typedef struct graft_schedule_point {
  uint32_t struct_size;     /* sizeof(graft_schedule_point) in the host's version. */
  uint32_t flags;           /* None is defined; 0. */
  int64_t step;             /* From 1 to `total_steps`. */
  int64_t total_steps;      /* The length of the run, which may change as it goes. */
  int64_t warmup_steps;     /* The host's key `warmup`, which every schedule has; 0 by default. */
  double steps_per_epoch;   /* Need not be whole. */
  double peak;              /* The optimizer's `lr`. */
  const graft_map* lengths; /* The GRAFT_OPTION_LENGTH options that have a value, as INT steps. */
} graft_schedule_point;

typedef struct graft_schedule {
  uint32_t struct_size; /* sizeof(graft_schedule) */
  uint32_t flags;       /* None is defined; 0. */
  const char* help;     /* One sentence, for `graft plugins`. */

  /* Optional. Reads options and sets `*self`. After a failure `destroy` is not called. */
  graft_error* (*create)(graft_setup* setup, void** self);
  /* Optional. Releases all that the instance holds. It may follow `create` directly. */
  void (*destroy)(void* self);
  /* Sets `*rate`, which must be finite and not negative. It is a rate, and not a factor of the peak. */
  graft_error* (*rate)(void* self, const graft_schedule_point* point, double* rate);
} graft_schedule;

#endif

/* NOLINTEND(modernize-*) */
#endif
