/* graft inside your own program: plain C99, in libgraft.so. C++ programs include <graft/embed.hpp>.
 *
 * This trains on batches that the program makes:
 *
 *   graft_session* session;
 *   graft_error* error = graft_session_open_training("surrogate.yaml", NULL, &session);
 *   if (!error) {
 *     for (int step = 0; step < 1000 && !error; ++step) {
 *       simulate(before, after);
 *       const graft_field batch[] = {{"before", &before_tensor}, {"after", &after_tensor}};
 *       error = graft_session_step(session, batch, 2, NULL);
 *     }
 *     graft_error* closing = graft_session_close(session);
 *     if (error) graft_error_free(closing); else error = closing;
 *   }
 *   if (error) fprintf(stderr, "%s\n", graft_error_message(error));
 *   graft_error_free(error);
 *
 * The rules of abi/base.h on structs, errors and ownership hold here too. A later release adds functions
 * and members, and changes none. The library never exits, prints or installs a signal handler.
 *
 * Threads. Any thread may call any function, also on one session at the same time; only nothing may follow
 * or overlap its close. The work is done on graft's own threads, one call at a time in the whole process,
 * in the order of arrival. A child of fork() cannot call graft once its parent has.
 *
 * When the main thread returns or calls exit(), the sessions that are open are saved and closed first. An
 * exit handler or a global's destructor can still close them, and gets an error from any other call. */
#ifndef GRAFT_EMBED_H
#define GRAFT_EMBED_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <dlpack/dlpack.h>
#include <graft/abi/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A model with its weights and, if it was opened for training, its run. */
typedef struct graft_session graft_session;
/* What a call has made. It does not depend on its session, and may outlive it. */
typedef struct graft_results graft_results;

/* The release of the library, such as "1.1.0". */
const char* graft_version(void);

/* A GRAFT_ERROR_*. */
uint32_t graft_error_code(const graft_error* error);
/* It lasts as long as the error. */
const char* graft_error_message(const graft_error* error);
/* NULL is allowed. */
void graft_error_free(graft_error* error);

/* Session flags. */
enum {
  GRAFT_SESSION_NO_EMA = 1 /* Predict and sample with the plain weights, even if there are EMA ones. */
};

/* Any member but the first may be zero. Relative paths start in the working directory of the call. */
typedef struct graft_session_options {
  uint32_t struct_size;           /* sizeof(graft_session_options) */
  uint32_t flags;                 /* GRAFT_SESSION_* */
  const char* const* overrides;   /* Such as "train.steps=100", ended by NULL. */
  const char* const* plugin_path; /* Folders or files to look for plugins in first, ended by NULL. */
  const char* weights;            /* Not for training: as --weights. */
  const char* run_dir;            /* For training: as --run-dir. */
  const char* resume;             /* For training: as --resume. */
  /* Gets each line that the command would print, with a GRAFT_LOG_*: one at a time, on graft's threads,
   * until the session is closed. It must not call a graft_session function. */
  void (*log)(void* state, uint32_t level, const char* line);
  void* log_state;
} graft_session_options;

/* A named part of a batch, with a row for each sample. Fields come in arrays, so this struct never grows.
 * The tensor is only read, and only during the call; work that a GPU still does on it must be over. float64
 * is converted to float32, and a "label" of integers to int64. */
typedef struct graft_field {
  const char* name;       /* NULL, for a lone field of a prediction or a sampling: the model's one input. */
  const DLTensor* tensor; /* In main memory or on a GPU, with any strides. */
} graft_field;

/* Opens a run, a checkpoint or a config to predict and sample, as `graft predict` does. It writes nothing.
 * `options` may be NULL. */
graft_error* graft_session_open(const char* from, const graft_session_options* options,
                                graft_session** session);

/* Starts or resumes a run as `graft train` does, up to the first step, and holds the lock of its folder. */
graft_error* graft_session_open_training(const char* config, const graft_session_options* options,
                                         graft_session** session);

/* Saves a run's last step and ends the run. The session is freed even if that fails. NULL is allowed. */
graft_error* graft_session_close(graft_session* session);

/* Runs the model's predict hook on one batch of any size. The results are those that abi/components.h lists,
 * and are on a GPU only if a field was. Row-major fields on the session's device are not copied. A uint8
 * "image" [N, H, W, C] or [N, H, W] is a batch of pictures, which get the preprocessing of a run on pictures;
 * all else is taken as the loader would give it. */
graft_error* graft_session_predict(graft_session* session, const graft_field* fields, size_t field_count,
                                   graft_results** results);

/* Makes the samples `first` to `first + count - 1`. Their named draws follow from the seed and those numbers.
 * Fields, if any, are as above: the model's input, or stand-ins for its draws of their names. The results are
 * its artefacts, in main memory. */
graft_error* graft_session_sample(graft_session* session, int64_t first, int64_t count,
                                  const graft_field* fields, size_t field_count, graft_results** results);

/* Takes one training step, and then validates, samples, logs and saves as far as each is due. The fields
 * are copied; they stand for what the loader would give, and have graft_status.batch_size rows. With none,
 * the step takes the config's own data. `metrics`, unless it is NULL, gets the step's losses as numbers.
 *
 * A batch that does not fit the data's description is refused, and changes nothing. So is a step once
 * graft_status.is_over is set, with GRAFT_ERROR_INTERRUPTED. After any other failure the last whole step is
 * saved, and the session can only be closed. */
graft_error* graft_session_step(graft_session* session, const graft_field* fields, size_t field_count,
                                graft_results** metrics);

/* Changes settings from the next step on, as `graft set` does: all of them, or none. `settings` are such as
 * "losses.reconstruction.use=l2", ended by NULL. A new loss is first tried on the latest batch, so
 * on external data it needs a step before it. */
graft_error* graft_session_set(graft_session* session, const char* const* settings);

/* Returns once the run folder has a checkpoint of the steps so far. */
graft_error* graft_session_save(graft_session* session);

/* The caller sets `struct_size`. */
typedef struct graft_status {
  uint32_t struct_size; /* sizeof(graft_status) */
  /* 1 if no step can follow: the last is done, train.early_stop, train.max_time or `graft stop` has ended the
   * run, or the session does not train. */
  uint32_t is_over;
  int64_t step;        /* The steps that the weights have had. */
  int64_t total_steps; /* train.steps */
  /* The rows that a step takes: train.batch_size, times the batches of a model that takes several. */
  int64_t batch_size;
} graft_status;

graft_error* graft_session_status(graft_session* session, graft_status* status);

/* Gives these texts: "model", its name; "device"; "run_dir", if it trains; and as JSON the "config" in effect
 * and the description of the "data", which abi/components.h specifies. */
graft_error* graft_session_describe(graft_session* session, graft_results** results);

/* One result. graft fills it, and it lasts as long as its graft_results. */
typedef struct graft_result {
  uint32_t struct_size;   /* sizeof(graft_result) in the library's version. */
  uint32_t kind;          /* A GRAFT_ARTEFACT_*. A prediction or a number is a GRAFT_ARTEFACT_TENSOR. */
  const char* name;       /* Never NULL. */
  const DLTensor* tensor; /* Row-major, and the caller's to change; NULL for a text. */
  const char* text;       /* NULL unless it is a text. */
  double number;          /* The value of a tensor of rank 0; otherwise NaN. */
  int64_t sample_rate;    /* Of audio, in Hz. */
} graft_result;

size_t graft_results_count(const graft_results* results);
/* NULL past the end. */
const graft_result* graft_results_at(const graft_results* results, size_t index);
/* NULL if none has this name. */
const graft_result* graft_results_find(const graft_results* results, const char* name);
/* Shares a result's memory with another library, such as NumPy or CuPy. The tensor may outlive `results`;
 * the caller calls its deleter. */
graft_error* graft_results_share(const graft_results* results, size_t index,
                                 DLManagedTensorVersioned** tensor);
/* NULL is allowed. */
void graft_results_free(graft_results* results);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */
#endif
