/* cycles COUNT CONFIG PLUGINS [OVERRIDE]: opens and closes that many sessions of the model `mirror`, in the
 * working directory. They train, predict, sample and fail in turn. It ends with status 1 if files or threads
 * are left open; CI runs it under the sanitizers, which look at the memory. */
#include <dirent.h>
#include <graft/embed.h>
#include <stdio.h>
#include <stdlib.h>

static float values[] = {1, 2, 3, 4, 5, 6};
static int64_t shape[] = {2, 3};
static const DLTensor tensor = {
    .data = values, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
static const graft_field batch[] = {{"x", &tensor}, {"y", &tensor}};

static void expect(int fails, graft_error* error) {
  if ((error != NULL) != fails) {
    (void)fprintf(stderr, "cycles: %s\n", fails ? "a call did not fail" : graft_error_message(error));
    exit(EXIT_FAILURE);
  }
  graft_error_free(error);
}

static int entries_of(const char* path) {
  int count = 0;
  DIR* folder = opendir(path);
  if (folder == NULL) exit(EXIT_FAILURE);
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

static void cycle(long number, const char* config, const char* plugins, const char* setting) {
  static const char* const faults[] = {"model.fails_in=never", "model.fails_in=build",
                                       "model.fails_in=predict", "model.fails_in=never",
                                       "model.fails_in=forward"};
  const long kind = number % 5;
  const int trains = kind == 0 || kind == 4;
  char run[32];
  (void)snprintf(run, sizeof run, "run-%ld", trains ? number : number - kind);
  const graft_session_options options = {.struct_size = sizeof options,
                                         .overrides = (const char* const[]){faults[kind], setting, NULL},
                                         .plugin_path = (const char* const[]){plugins, NULL},
                                         .run_dir = trains ? run : NULL};
  graft_session* session = NULL;
  graft_results* results[3] = {NULL, NULL, NULL};
  expect(kind == 1, trains ? graft_session_open_training(config, &options, &session)
                           : graft_session_open(run, &options, &session));
  if (session == NULL) return;
  expect(kind == 2, graft_session_predict(session, batch, 1, &results[0]));
  expect(0, graft_session_sample(session, 0, 2, batch, 1, &results[1]));
  if (trains) {
    expect(0, graft_session_step(session, batch, 2, &results[2]));
    expect(0, graft_session_set(session, (const char* const[]){"losses.copy.use=l1", NULL}));
    expect(0, graft_session_step(session, batch, 2, NULL));
    expect(kind == 4, graft_session_step(session, batch, 2, NULL));
  }
  expect(0, graft_session_close(session));
  for (int i = 0; i < 3; ++i) graft_results_free(results[i]);
}

/* One is left for the exit to save. Closing it afterwards only frees it. */
static graft_session* left_open;

static void close_at_exit(void) { graft_error_free(graft_session_close(left_open)); }

static void leave_one_open(const char* config, const char* plugins, const char* setting) {
  const graft_session_options options = {.struct_size = sizeof options,
                                         .overrides = (const char* const[]){setting, NULL},
                                         .plugin_path = (const char* const[]){plugins, NULL},
                                         .run_dir = "left-open"};
  expect(0, graft_session_open_training(config, &options, &left_open));
  expect(0, graft_session_step(left_open, batch, 2, NULL));
}

int main(int argc, char** argv) {
  if (argc < 4 || atexit(close_at_exit) != 0) return EXIT_FAILURE;
  const long count = strtol(argv[1], NULL, 10);
  int files = 0;
  int threads = 0;
  for (long number = 0; number < count; ++number) {
    cycle(number, argv[2], argv[3], argv[4]);
    if (number != 9) continue; /* By now the plugins and graft's own threads are there, and they stay. */
    files = entries_of("/proc/self/fd");
    threads = entries_of("/proc/self/task");
  }
  files = entries_of("/proc/self/fd") - files;
  threads = entries_of("/proc/self/task") - threads;
  printf("%ld sessions left %d files and %d threads open\n", count, files, threads);
  leave_one_open(argv[2], argv[3], argv[4]);
  return files > 0 || threads > 0;
}
