/* Kind "optimizer", since 1.1: the rule that turns gradients into new weights. `optim.<network>.use`
 * names one, and each network has an instance.
 *
 * The host has done all the rest by the time that `update` runs: the gradients are summed over
 * micro-batches and ranks, unscaled and clipped, and the rate has its schedule and its scales. It keeps
 * the state, so the instance itself must not change after `create`.
 *
 * What happens to a parameter may depend on nothing but its own name, value, gradient and state, because
 * a call may get any subset of them: under `distributed.shard_optimizer`, each rank updates only its own.
 *
 * Gradients and autocast are off in these hooks. On a GPU, `update` runs before it is known whether the
 * update is to be skipped, and the host then takes back what it did. */
#ifndef GRAFT_ABI_OPTIMIZER_H
#define GRAFT_ABI_OPTIMIZER_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/value.h>

#if GRAFT_ABI_MINOR >= 1

/* Parameters that have a gradient and share a rate and a weight decay. The host fills it. It and all that
 * it points to are borrowed until the hook returns. */
typedef struct graft_update {
  uint32_t struct_size;            /* sizeof(graft_update) in the host's version. */
  uint32_t forward_dtype;          /* The GRAFT_DTYPE_* of `train.precision`. */
  double rate;                     /* The learning rate of this step. */
  double weight_decay;             /* Its meaning is the optimizer's to define. */
  size_t count;                    /* Entries in each of the four lists. */
  const char* const* names;        /* Within the network. */
  graft_tensor* const* parameters; /* float32 and contiguous; change them in place. */
  graft_tensor* const* gradients;  /* The same; they may be overwritten. */
  const graft_map* const* states;  /* The tensors that `state` has declared; change them in place. */
} graft_update;

typedef struct graft_optimizer {
  uint32_t struct_size; /* sizeof(graft_optimizer) */
  uint32_t flags;       /* None is defined; 0. */
  const char* help;     /* One sentence, for `graft plugins`. */
  double weight_decay;  /* The default of the host's key of this name. */
  double clip_norm;     /* Likewise. */

  /* Optional. Reads options and sets `*self`. After a failure `destroy` is not called. */
  graft_error* (*create)(graft_setup* setup, void** self);
  /* Optional. Releases all that the instance holds. It may follow `create` directly. */
  void (*destroy)(void* self);
  /* Optional. Sees all `parameters` that it is to train, by name, and may refuse them. */
  graft_error* (*open)(void* self, const graft_map* parameters);
  /* Optional. Adds a parameter's first state to `state`: tensors of any shape, under names without a
   * dot. The host copies them. It runs before the parameter's first update, and before a resume, which
   * overwrites them. Checkpoints and `graft export --optimizer` call them `<parameter>.<name>`. */
  graft_error* (*state)(void* self, const char* name, graft_tensor* parameter, graft_map* state);
  /* Takes one step. A count of steps belongs in the state, since a parameter may miss some. */
  graft_error* (*update)(void* self, const graft_update* update);
} graft_optimizer;

#endif

/* NOLINTEND(modernize-*) */
#endif
