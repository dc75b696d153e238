#include <string.h>

#include "plugin.h"

typedef struct {
  int64_t pixels;
} shift;

static graft_error* create(graft_setup* setup, void** self) {
  graft_value pixels = INT(4);
  graft_error* error = create_with_option(setup, "pixels", "The longest way that a picture moves.", &pixels,
                                          sizeof(shift), self);
  if (!error) ((shift*)*self)->pixels = pixels.as.integer;
  return error;
}

/* Runs in a loader thread, on "image" as uint8 [C, H, W]. A draw has a row for each sample, and so one here.
 * To work on whole batches on the device, set on_batch instead. */
static graft_error* on_sample(void* self, graft_context* context, graft_map* sample) {
  const int64_t pixels = ((shift*)self)->pixels;
  const int64_t one = 1;
  const graft_draw draw = {.struct_size = sizeof draw,
                           .distribution = GRAFT_DRAW_INTEGER,
                           .rank = 1,
                           .name = "way",
                           .shape = &one,
                           .limit = (2 * pixels) + 1};
  graft_tensor* way = NULL;
  graft_tensor_info info = {.struct_size = sizeof info};
  calls run = {.error = host->draw(context, &draw, &way)};
  if (!run.error) run.error = host->tensor_describe(way, &info);
  if (!run.error) {
    const graft_value moved =
        CALL(&run, "aten::roll", entry(sample, "image"), INT(*(int64_t*)info.data - pixels), INT(-1));
    if (!run.error) run.error = host->map_set(sample, "image", &moved);
  }
  host->tensor_release(way);
  return finish(&run);
}

static const void* find(const char* kind, const char* name) {
  static const graft_transform hooks = {.struct_size = sizeof hooks,
                                        .help = "Rolls each picture sideways, at random.",
                                        .create = create,
                                        .destroy = free,
                                        .on_sample = on_sample};
  return strcmp(kind, "transform") == 0 && strcmp(name, "my_plugin") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(transform, my_plugin);
