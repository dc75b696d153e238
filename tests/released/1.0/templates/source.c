#include <string.h>

#include "plugin.h"

enum { CHANNELS = 3, SIDE = 32 };

typedef struct {
  int64_t count;
} stripes;

static graft_error* create(graft_setup* setup, void** self) {
  graft_value count = INT(256);
  graft_error* error =
      create_with_option(setup, "count", "How many there are.", &count, sizeof(stripes), self);
  if (!error) ((stripes*)*self)->count = count.as.integer;
  return error;
}

/* Finds the data, and describes it. */
static graft_error* open_source(void* self, graft_map* data) {
  const char* const names[] = {"fine", "narrow", "wide", "broad"};
  const graft_value classes = {.kind = GRAFT_VALUE_STRINGS, .count = 4, .as.strings = names};
  graft_error* error = host->map_set(data, "size", &INT(((stripes*)self)->count));
  return error ? error : host->map_set(data, "classes", &classes);
}

static graft_error* add_field(graft_map* item, const char* name, uint32_t dtype, const int64_t* shape,
                              size_t rank, const void* values) {
  graft_tensor* tensor = NULL;
  graft_error* error = host->tensor_from_memory(dtype, shape, rank, values, &tensor);
  if (!error) error = host->map_set(item, name, &TENSOR(tensor));
  host->tensor_release(tensor);
  return error;
}

/* Loader threads call it at the same time, so an item depends only on `index` and on `seed`, which is for
 * augmentation. */
static graft_error* get(void* self, int64_t index, uint64_t seed, graft_map* item) {
  const int64_t shape[] = {CHANNELS, SIDE, SIDE};
  const int64_t label = index % 4;
  const int64_t shift = (int64_t)(seed % SIDE);
  float pixels[CHANNELS * SIDE * SIDE];
  for (int i = 0; i < CHANNELS * SIDE * SIDE; ++i)
    pixels[i] = ((i % SIDE) + shift) / (4 * (label + 1)) % 2 ? 1.0F : -1.0F;
  graft_error* error = add_field(item, "image", GRAFT_DTYPE_F32, shape, 3, pixels);
  (void)self;
  return error ? error : add_field(item, "label", GRAFT_DTYPE_I64, NULL, 0, &label);
}

static const void* find(const char* kind, const char* name) {
  static const graft_source hooks = {.struct_size = sizeof hooks,
                                     .help = "Pictures of stripes, in four widths.",
                                     .create = create,
                                     .destroy = free,
                                     .open = open_source,
                                     .get = get};
  return strcmp(kind, "source") == 0 && strcmp(name, "my_plugin") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(source, my_plugin);
