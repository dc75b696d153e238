/* Solves the heat equation on some rings, and trains a surrogate on what the solver does as it goes.
 *
 *   cmake -B build && cmake --build build && build/heat [RUN_FOLDER]
 *
 * It ends with status 0 if the surrogate has learned. */
#include <graft/embed.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { rings = 16, cells = 64, solver_steps = 20, lifetime = 4 };

typedef double State[rings][cells];

/* The simulation's own random numbers, in [-1, 1). */
static double noise(void) {
  static uint64_t state = 1;
  state = (state * 6364136223846793005U) + 1442695040888963407U;
  return ((double)(state >> 11) / 4503599627370496.0) - 1;
}

static void heat_at_random(double* ring) {
  const double turn = 6.283185307179586;
  memset(ring, 0, cells * sizeof *ring);
  for (int wave = 1; wave <= 8; ++wave) {
    const double height = 0.5 * noise();
    const double phase = turn * noise();
    for (int i = 0; i < cells; ++i) ring[i] += height * sin((turn * wave * i / cells) + phase);
  }
}

/* Explicit Euler steps of du/dt = d2u/dx2. */
static void solve(double* ring) {
  double next[cells];
  for (int step = 0; step < solver_steps; ++step) {
    for (int i = 0; i < cells; ++i)
      next[i] = ring[i] + (0.25 * (ring[(i + cells - 1) % cells] - (2 * ring[i]) + ring[(i + 1) % cells]));
    memcpy(ring, next, sizeof next);
  }
}

static DLTensor view_of(State state) {
  static int64_t shape[] = {rings, cells};
  return (DLTensor){
      .data = state, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 64, 1}, .shape = shape};
}

static void check(graft_error* error) {
  if (error == NULL) return;
  (void)fprintf(stderr, "heat: %s\n", graft_error_message(error));
  graft_error_free(error);
  exit(EXIT_FAILURE);
}

static void print_line(void* state, uint32_t level, const char* line) {
  (void)state;
  (void)fprintf(level == GRAFT_LOG_WARNING ? stderr : stdout, "%s\n", line);
}

static void train(graft_session* session) {
  State before;
  State after;
  const DLTensor tensors[] = {view_of(before), view_of(after)};
  const graft_field batch[] = {{"before", &tensors[0]}, {"after", &tensors[1]}};
  for (int ring = 0; ring < rings; ++ring) heat_at_random(after[ring]);

  graft_status status = {.struct_size = sizeof status};
  for (check(graft_session_status(session, &status)); !status.is_over;
       check(graft_session_status(session, &status))) {
    for (int ring = 0; ring < rings; ++ring) {
      if ((status.step + ring) % lifetime == 0) heat_at_random(after[ring]); /* It has cooled down. */
      memcpy(before[ring], after[ring], sizeof before[ring]);
      solve(after[ring]);
    }
    check(graft_session_step(session, batch, 2, NULL));
  }
}

/* The surrogate's error on new rings, as a share of how much they change. */
static double error_of(graft_session* session) {
  State before;
  for (int ring = 0; ring < rings; ++ring) heat_at_random(before[ring]);
  const DLTensor tensor = view_of(before);
  const graft_field input = {"before", &tensor};
  graft_results* results = NULL;
  check(graft_session_predict(session, &input, 1, &results));
  const float* predicted = graft_results_find(results, "after")->tensor->data;

  double missed = 0;
  double changed = 0;
  for (int ring = 0; ring < rings; ++ring) {
    double solved[cells];
    memcpy(solved, before[ring], sizeof solved);
    solve(solved);
    for (int i = 0; i < cells; ++i) {
      missed += pow(predicted[(ring * cells) + i] - solved[i], 2);
      changed += pow(before[ring][i] - solved[i], 2);
    }
  }
  graft_results_free(results);
  return sqrt(missed / changed);
}

int main(int argc, char** argv) {
  const graft_session_options options = {
      .struct_size = sizeof options, .run_dir = argc > 1 ? argv[1] : NULL, .log = print_line};
  graft_session* session = NULL;
  check(graft_session_open_training("heat.yaml", &options, &session));
  train(session);
  const double error = error_of(session);
  check(graft_session_close(session));
  printf("the surrogate's error is %.1f%% of the change\n", 100 * error);
  return error < 0.05 ? EXIT_SUCCESS : EXIT_FAILURE;
}
