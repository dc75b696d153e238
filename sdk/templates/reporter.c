#include <stdio.h>
#include <string.h>

#include "plugin.h"

/* It runs in a process of its own, so it may take its time. A hook that fails is called again later. */
typedef struct {
  int64_t digits;
  FILE* file;
} journal;

static graft_error* create(graft_setup* setup, void** self) {
  graft_value digits = INT(4);
  graft_error* error = create_with_option(setup, "digits", "Significant digits of each value.", &digits,
                                          sizeof(journal), self);
  if (!error) ((journal*)*self)->digits = digits.as.integer;
  return error;
}

static void destroy(void* self) {
  if (((journal*)self)->file) (void)fclose(((journal*)self)->file);
  free(self);
}

static graft_error* error_unless(int has_worked) {
  return has_worked ? NULL : host->error_new(GRAFT_ERROR_FAILED, "cannot write journal.txt");
}

static graft_error* start(void* self, const graft_map* run, int64_t* known_step) {
  char path[4096];
  if (snprintf(path, sizeof path, "%s/journal.txt", entry(run, "folder").as.string) < (int)sizeof path)
    ((journal*)self)->file = fopen(path, "w");
  *known_step = -1; /* It has no step, so a resumed run tells it the whole history again. */
  return error_unless(((journal*)self)->file != NULL);
}

static graft_error* metrics(void* self, int64_t step, double time, const graft_map* values) {
  const journal* own = self;
  for (size_t i = 0; host->map_key(values, i); ++i) {
    const char* name = host->map_key(values, i);
    (void)fprintf(own->file, "%lld %s %.*g\n", (long long)step, name, (int)own->digits,
                  entry(values, name).as.real);
  }
  (void)time;
  return NULL;
}

static graft_error* flush(void* self) { return error_unless(fflush(((journal*)self)->file) == 0); }

static const void* find(const char* kind, const char* name) {
  static const graft_reporter hooks = {
      .struct_size = sizeof hooks,
      .help = "Writes each metric on a line of journal.txt in the run folder.",
      .create = create,
      .destroy = destroy,
      .start = start,
      .metrics = metrics,
      .flush = flush};
  return strcmp(kind, "reporter") == 0 && strcmp(name, "my_plugin") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(reporter, my_plugin);
