/* Kind "metric", since 1.1: a score of the whole validation set. Each entry under `metrics` is an instance.
 *
 * A metric has no state. For each batch it says what to add up and what to keep, and the host does that
 * over all batches and ranks. So a score depends on neither, and an interrupted validation leaves nothing
 * behind. Gradients and autocast are off in these hooks. */
#ifndef GRAFT_ABI_METRIC_H
#define GRAFT_ABI_METRIC_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/context.h>

#if GRAFT_ABI_MINOR >= 1

/* A kind of input beside the kinds of slot. The host runs the model's `sample` hook for each validation
 * batch, so that there is one sample for each of the set's. The fields are:
 *   generated  an artefact of that hook: pictures [N, C, H, W] in [0, 1], or clips [N, C, L]
 *   real       the batch's "image", normalised as usual, or its "audio" */
#define GRAFT_INPUT_SAMPLES "samples"

typedef struct graft_metric {
  uint32_t struct_size; /* sizeof(graft_metric) */
  uint32_t flags;       /* None is defined; 0. */
  const char* help;     /* One sentence, for `graft plugins`. */
  /* The kinds of slot that it can read, or GRAFT_INPUT_SAMPLES, ended by NULL. Unless the config names a
   * `slot`, it gets the first of these that the model has. */
  const char* const* input_kinds;

  /* Optional. Reads options and sets `*self`. After a failure `destroy` is not called. */
  graft_error* (*create)(graft_setup* setup, void** self);
  /* Optional. Releases all that the instance holds. It may follow `create` directly. */
  void (*destroy)(void* self);
  /* Optional. Is told about the data, and declares or opens frozen networks. Checkpoints keep none. */
  graft_error* (*build)(void* self, graft_setup* setup, const graft_map* data);
  /* Reads one batch's `input`, of kind `kind`. It adds tensors to `sums`, which the host adds up by name in
   * float64, and to `rows`, which it joins along their first axis in the order of the data. */
  graft_error* (*update)(void* self, graft_context* context, const char* kind, const graft_map* input,
                         graft_map* sums, graft_map* rows);
  /* Runs on one rank and in main memory, with those sums and rows in `context->batch`. It reports by
   * `metric`: the name "" is logged as `val/<its key>`, and others below that. It may `emit` artefacts. */
  graft_error* (*compute)(void* self, graft_context* context);
} graft_metric;

#endif

/* NOLINTEND(modernize-*) */
#endif
