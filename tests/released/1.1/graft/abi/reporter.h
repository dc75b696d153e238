/* Kind "reporter", since 1.1: takes a run's metrics and artefacts somewhere else. Each entry of
 * `log.reporters` is an instance.
 *
 * A reporter cannot stop or stall a run. The job calls `create` only to check the options. The instance
 * that gets the reports lives in a process of its own, beside rank 0, so its hooks may wait, fail or crash.
 * That process is ended `log.reporter_timeout` after the run.
 *
 * A hook that fails is called again later with the same arguments, and later reports wait for it. So one
 * that fails must have had no effect, or one that is harmless to repeat. After a GRAFT_ERROR_INPUT the
 * host goes on to the next report instead, or if it came from `start` gives the reporter up.
 *
 * Options are saved in the run folder and messages in its log: take secrets from the environment. */
#ifndef GRAFT_ABI_REPORTER_H
#define GRAFT_ABI_REPORTER_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/context.h>

#if GRAFT_ABI_MINOR >= 1

typedef struct graft_reporter {
  uint32_t struct_size; /* sizeof(graft_reporter) */
  uint32_t flags;       /* None is defined; 0. */
  const char* help;     /* One sentence, for `graft plugins`. */

  /* Optional. Reads options and sets `*self`, and touches no file or server. After a failure `destroy` is
   * not called. */
  graft_error* (*create)(graft_setup* setup, void** self);
  /* Optional. Releases all that the instance holds. It may follow `create` directly. */
  void (*destroy)(void* self);
  /* Optional. Comes first, also on each resume. `run` holds:
   *   "folder"        STRING  the run folder, where it may keep files
   *   "step"          INT     the steps that are done
   *   "config.<key>"  STRING  each value of the config, as JSON unless it is text
   * `*known_step` starts as -1. If it has the metrics up to some step already, it says so there. It gets
   * those of all later steps of the run, however long ago they were. After a resume from an earlier
   * checkpoint, steps that it has had come again. */
  graft_error* (*start)(void* self, const graft_map* run, int64_t* known_step);
  /* One line of metrics.jsonl, as FLOAT `values` by name; what was not finite is NaN. `time` is in seconds
   * since 1970. */
  graft_error* (*metrics)(void* self, int64_t step, double time, const graft_map* values);
  /* Optional. A sample's or a validation's file has been written. `kind` is a GRAFT_ARTEFACT_*, and
   * `path` is within the run folder and relative to it. */
  graft_error* (*artefact)(void* self, int64_t step, uint32_t kind, const char* path);
  /* Optional. No report is waiting, so it is time to send what it has held back. It also precedes
   * `finish`. */
  graft_error* (*flush)(void* self);
  /* Optional. Comes last, unless the job is killed. `state` is "finished", "stopped" or "failed", or
   * "removed" if a change has replaced or removed this entry. */
  graft_error* (*finish)(void* self, const char* state);
} graft_reporter;

#endif

/* NOLINTEND(modernize-*) */
#endif
