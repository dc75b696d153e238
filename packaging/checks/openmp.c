/* A program with OpenMP threads of its own, which samples from the run that it is given. */
#include <graft/embed.h>
#include <omp.h>
#include <stdio.h>

static int threads_take_their_turns(void) {
  int seen = 0;
#pragma omp parallel num_threads(3) reduction(+ : seen)
  seen += 1 << omp_get_thread_num();
  return seen == 7;
}

int main(int count, char** arguments) {
  if (count != 2 || !threads_take_their_turns()) return 1;
  graft_session* session = NULL;
  graft_results* samples = NULL;
  graft_error* error = graft_session_open(arguments[1], NULL, &session);
  if (!error) error = graft_session_sample(session, 0, 64, NULL, 0, &samples);
  if (!error) error = graft_session_close(session);
  if (error) {
    fprintf(stderr, "%s\n", graft_error_message(error));
    return 1;
  }
  graft_results_free(samples);
  return threads_take_their_turns() ? 0 : 1;
}
