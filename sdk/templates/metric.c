#include <string.h>

#include "plugin.h"

typedef struct {
  int64_t k;
} top_k;

static graft_error* create(graft_setup* setup, void** self) {
  graft_value k = INT(3);
  graft_error* error = create_with_option(setup, "k", "How many guesses count.", &k, sizeof(top_k), self);
  if (!error) ((top_k*)*self)->k = k.as.integer;
  return error;
}

/* Gives sums, and not means: the host adds them up over batches and ranks. */
static graft_error* update(void* self, graft_context* context, const char* kind, const graft_map* slot,
                           graft_map* sums, graft_map* rows) {
  calls run = {0};
  graft_value x = CALL(&run, "aten::unsqueeze", entry(slot, "labels"), INT(1));
  x = CALL(&run, "aten::gather", entry(slot, "logits"), INT(1), x);
  x = CALL(&run, "aten::gt.Tensor", entry(slot, "logits"), x);
  const graft_value better = CALL(&run, "aten::sum.dim_IntList", x, INT(1));
  x = CALL(&run, "aten::lt.Scalar", better, INT(((top_k*)self)->k));
  const graft_value hits = CALL(&run, "aten::sum", x);
  x = CALL(&run, "aten::ones_like", better);
  const graft_value count = CALL(&run, "aten::sum", x);
  if (!run.error) run.error = host->map_set(sums, "hits", &hits);
  if (!run.error) run.error = host->map_set(sums, "count", &count);
  (void)context;
  (void)kind;
  (void)rows;
  return finish(&run);
}

/* The name "" is logged as val/<the entry's name>. */
static graft_error* compute(void* self, graft_context* context) {
  calls run = {0};
  const graft_value share =
      CALL(&run, "aten::div.Tensor", entry(context->batch, "hits"), entry(context->batch, "count"));
  if (!run.error) run.error = host->metric(context, "", share.as.tensor, GRAFT_METRIC_HIGHER_IS_BETTER);
  (void)self;
  return finish(&run);
}

static const void* find(const char* kind, const char* name) {
  static const char* const kinds[] = {GRAFT_SLOT_CLASSIFICATION, NULL};
  static const graft_metric hooks = {.struct_size = sizeof hooks,
                                     .help = "How often the label is among the k likeliest classes.",
                                     .input_kinds = kinds,
                                     .create = create,
                                     .destroy = free,
                                     .update = update,
                                     .compute = compute};
  return strcmp(kind, "metric") == 0 && strcmp(name, "my_plugin") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(metric, my_plugin);
