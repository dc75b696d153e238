/* What a hook is told about the moment at which it runs, and what it can hand back. */
#ifndef GRAFT_ABI_CONTEXT_H
#define GRAFT_ABI_CONTEXT_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/value.h>

/* The host fills it. It and all that it points to are borrowed until the hook returns. */
typedef struct graft_context {
  uint32_t struct_size; /* sizeof(graft_context) in the host's version. */
  uint32_t training;    /* 1 in a training step; 0 in validation and sampling. */
  int64_t step;         /* The step under way, from 1; outside training, the steps done. */
  int64_t total_steps;  /* The length of the run. */
  int32_t rank;         /* This process's number, from 0. */
  int32_t world_size;   /* The number of processes. */
  const char* phase;    /* The phase; in `after_update` the stage; otherwise "". */
  int64_t batch_size;   /* Samples in `batch`; in `sample`, how many to make. */
  double share;         /* The part of the global batch that `batch` stands for. */
  /* This micro-batch: tensors with a leading sample axis. Read-only. A field whose samples differ
   * in length is padded with zeros along its last axis and comes with "<field>_length". */
  const graft_map* batch;
  /* What the earlier phases of this step left here for this micro-batch, autograd history
   * included. With several micro-batches the host does not keep it from one stage to the next, but
   * runs the earlier forward again, with no slot wanted and with the same draws and buffers. So
   * what crosses stages must not depend on a network that was updated in between. */
  graft_map* carried;
  /* In `sample`: the name of the user's file that `sample_input` gives. Otherwise "". */
  const char* input_name;
#if GRAFT_ABI_MINOR >= 1
  /* The place of this call's first sample: in the global batch, or in the validation data. A metric calls
   * `sample` once for each validation batch, so a model that takes classes in turn starts from here. */
  int64_t first_sample;
#endif
} graft_context;

/* Under `train.graph`, the host replays the operators of one step for later ones, without calling
 * the hooks. A host that can do so has this extension. */
#define GRAFT_REPLAY_EXTENSION "graft.replay/1"
typedef struct graft_replay_host {
  uint32_t struct_size; /* sizeof(graft_replay_host) in the host's version. */
  /* Call it in each training hook whose work may differ in a later step, as when it goes by `step`.
   * `reason` completes "the step runs eagerly, because". */
  void (*forbid)(const char* reason);
} graft_replay_host;

/* Distributions. */
enum {
  GRAFT_DRAW_NORMAL = 0,  /* float32, mean 0 and deviation 1. */
  GRAFT_DRAW_UNIFORM = 1, /* float32 in [0, 1). */
  GRAFT_DRAW_INTEGER = 2  /* int64 in [0, limit). */
};

/* Draw flags. */
enum {
  GRAFT_DRAW_SHARED = 1, /* One draw for the whole global batch: `shape` has no sample axis. */
  GRAFT_DRAW_INDEXED = 2 /* One of a series, such as a sampler's noise; see `index`. */
};

/* A named random tensor. Row i is a function of the seed, the step, the name and the place of
 * sample i in the global batch, so asking twice gives the same numbers, and the split into
 * micro-batches or ranks changes nothing. In validation and sampling the step does not enter.
 * Under `graft probe`, and nowhere else, a tensor of this name in the batch is the draw. */
typedef struct graft_draw {
  uint32_t struct_size;  /* sizeof(graft_draw) */
  uint32_t distribution; /* GRAFT_DRAW_NORMAL, UNIFORM or INTEGER. */
  uint32_t flags;        /* GRAFT_DRAW_SHARED and GRAFT_DRAW_INDEXED bits. */
  uint32_t rank;         /* Entries in `shape`. */
  const char* name;      /* Different names give independent numbers. */
  const int64_t* shape;  /* The sample axis comes first. */
  int64_t limit;         /* For GRAFT_DRAW_INTEGER. */
  int64_t index;         /* Its place in the series; a tensor in the batch has that axis in front. */
} graft_draw;

/* Metric flags. */
enum {
  GRAFT_METRIC_HIGHER_IS_BETTER = 1, /* Tells `checkpoint.best` which way is up. */
  GRAFT_METRIC_TOTAL = 2             /* Validation only: any shape, summed over the set for `summarize`. */
};

/* Reductions over ranks. */
enum {
  GRAFT_REDUCE_SUM = 0,  /* The sum. */
  GRAFT_REDUCE_MEAN = 1, /* The sum over the number of ranks. */
  GRAFT_REDUCE_MAX = 2   /* The greatest. */
};

/* Kinds of artefact, with the value that each takes. */
enum {
  GRAFT_ARTEFACT_IMAGE = 0, /* A tensor [N, C, H, W] in [0, 1], written as one PNG grid. */
  GRAFT_ARTEFACT_AUDIO = 1, /* A tensor [N, C, L] in [-1, 1], written as N WAV files. */
  GRAFT_ARTEFACT_TEXT = 2,  /* A string. */
  GRAFT_ARTEFACT_TENSOR = 3 /* Any tensor, written as safetensors. */
};

/* Artefact flags. */
enum {
  GRAFT_ARTEFACT_ANIMATE = 1 /* An image that is also a frame of the run's animated GIF. */
};

/* Something for people to look at. The host picks the file's name and format. */
typedef struct graft_artefact {
  uint32_t struct_size; /* sizeof(graft_artefact) */
  uint32_t kind;        /* A GRAFT_ARTEFACT_IMAGE, AUDIO, TEXT or TENSOR. */
  const char* name;     /* Part of a file name, so it holds no slash. */
  graft_value value;    /* The content. */
  uint32_t flags;       /* GRAFT_ARTEFACT_ANIMATE or 0. */
  uint32_t columns;     /* Images in a row of the grid; 0 means floor(sqrt(N)). */
  int64_t sample_rate;  /* For audio, in Hz. */
} graft_artefact;

/* NOLINTEND(modernize-*) */
#endif
