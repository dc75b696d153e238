/* What a component declares while it is created and built.
 *
 * An instance comes to life in two steps. `create` reads options and declares the structure. It
 * sees no data and should be cheap, because the host also calls it just to list options or to check
 * a config. `build` is then told about the data and declares the tensors. */
#ifndef GRAFT_ABI_SETUP_H
#define GRAFT_ABI_SETUP_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/value.h>

/* Where in the config an option lives. */
enum {
  GRAFT_SCOPE_OWN = 0,    /* In the component's own section. */
  GRAFT_SCOPE_SAMPLE = 1, /* Models only: in the `sample` section. */
  GRAFT_SCOPE_TERM = 2    /* Models only: in each loss term; see graft_term.options. */
};

/* Option flags. */
enum {
  GRAFT_OPTION_ABOVE_MIN = 1, /* `min` itself is out of range. */
  GRAFT_OPTION_BELOW_MAX = 2, /* `max` itself is out of range. */
  GRAFT_OPTION_PATH = 4       /* The string names a file; the host makes it absolute. */
};

#if GRAFT_ABI_MINOR >= 1
/* Option flags since 1.1. */
enum {
  /* Schedules only. The string is a length such as "500" or "2 epochs". `option` gives NONE, and the
   * number of steps comes with each call; see graft_schedule_point.lengths. */
  GRAFT_OPTION_LENGTH = 8,
  /* The key is a section whose entries the user names. `option` gives their names, as STRINGS. */
  GRAFT_OPTION_NAMES = 16
};
#endif

/* One key of the config. */
typedef struct graft_option {
  uint32_t struct_size;       /* sizeof(graft_option) */
  uint32_t scope;             /* A GRAFT_SCOPE_*. */
  uint32_t kind;              /* GRAFT_VALUE_BOOL, INT, FLOAT, STRING, INTS, FLOATS or STRINGS. */
  uint32_t flags;             /* GRAFT_OPTION_* bits. */
  const char* name;           /* Dots lead into subsections: "quantizer.size". */
  const char* help;           /* One sentence, for `graft plugins NAME`. */
  graft_value fallback;       /* The default. GRAFT_VALUE_DEFAULT: required. NONE: may be absent. */
  double min;                 /* The least number allowed; no bounds if min and max are both 0. */
  double max;                 /* The greatest number allowed. */
  const char* const* choices; /* The strings allowed, ended by NULL; NULL allows any. */
} graft_option;

/* A group of phases whose networks are updated together, after all of them have run. A step runs
 * the stages in the order of their declaration. A model that declares none has one. */
typedef struct graft_stage {
  uint32_t struct_size; /* sizeof(graft_stage) */
  uint32_t repeat;      /* Updates in each step, each on a fresh batch; 0 means 1. */
  const char* name;     /* Unique among the stages. */
  int64_t every;        /* Runs on the steps that are multiples of this; 0 means 1. */
} graft_stage;

/* Phase flags. */
enum {
  GRAFT_PHASE_RETAIN_GRAPH = 1 /* A later phase backpropagates through the same operations. */
};

/* One forward, loss and backward, which trains one network. It joins the stage that was declared
 * last. A model that declares no phase has one for each network, named after it. */
typedef struct graft_phase {
  uint32_t struct_size; /* sizeof(graft_phase) */
  uint32_t flags;       /* GRAFT_PHASE_* bits. */
  const char* name;     /* Unique among the phases. */
  const char* network;  /* The only network that gets gradients from this phase. */
} graft_phase;

/* The standard kinds of slot, and their fields; those in brackets are optional. A plugin may make
 * up further kinds, which the host passes through unchecked. */
/* prediction, target of the same shape, [weights, which broadcast to that shape], [pixels: true if they are
 * pictures in [0, 1], and not normalised as the field "image" is] */
#define GRAFT_SLOT_PAIR "pair"
/* logits [N, classes, ...], labels [N, ...] or probabilities like logits, [weights like labels],
 * [multi_label: since 1.1, true makes it a slot of that kind, for a model whose data decides] */
#define GRAFT_SLOT_CLASSIFICATION "classification"
/* Since 1.1: logits [N, classes, ...], labels like logits, from 0 to 1, [weights like labels]. Any number of
 * classes may apply. */
#define GRAFT_SLOT_MULTI_LABEL "multi_label"
/* fake: the critic's logits for generated samples */
#define GRAFT_SLOT_GENERATOR "generator"
/* real, fake: logits; [real_input, fake_input]; [critic: a function from "input" to "output"] */
#define GRAFT_SLOT_CRITIC "critic"
/* value: a scalar that the model computed itself */
#define GRAFT_SLOT_VALUE "value"

/* A place where the config can attach losses. */
typedef struct graft_slot {
  uint32_t struct_size; /* sizeof(graft_slot) */
  uint32_t flags;       /* None is defined; 0. */
  const char* name;     /* Unique among the slots. */
  const char* kind;     /* A GRAFT_SLOT_*, or a kind of the plugin's own. */
  const char* phase;    /* The phase whose forward fills it; NULL means the first. */
  const char* help;     /* One sentence, for `graft plugins NAME`. */
} graft_slot;

/* What the host does with a declared tensor. All three are saved and restored. */
enum {
  GRAFT_ROLE_PARAMETER = 0, /* Trained. It is float32; see GRAFT_STATE_MASTER. Models only. */
  GRAFT_ROLE_FROZEN = 1,    /* A parameter that never changes. */
  GRAFT_ROLE_BUFFER = 2     /* State that hooks update in place, such as running statistics. */
};

/* State flags. */
enum {
  GRAFT_STATE_UNUSED = 1, /* A parameter that may get no gradient; `graft check` passes it. */
  GRAFT_STATE_ADOPT = 2,  /* `initial` itself becomes the live tensor, moved to the run's device. */
  /* A parameter whose gradient is by design not the loss's derivative, as before a straight-through
   * estimator; `graft check` does not compare it with finite differences. */
  GRAFT_STATE_SURROGATE = 4,
  /* A buffer that gathers something over a step's micro-batches. It is rolled back like any other, but
   * stays each rank's own and is never saved, so `after_update` must return it to its first value. */
  GRAFT_STATE_TRANSIENT = 8
};

#if GRAFT_ABI_MINOR >= 1
/* State flags since 1.1. */
enum {
  /* One more name for `initial`, which is the live tensor of an earlier declaration in this network.
   * A checkpoint holds it once; imports and optimizer groups take any name, and exports have all. */
  GRAFT_STATE_TIED = 16,
  /* `initial` may have any floating-point type. The live tensor is its float32 master copy, which
   * checkpoints hold; exports round it to the type of `initial`. */
  GRAFT_STATE_MASTER = 32
};
#endif

/* A parameter or buffer. Hooks must keep all state that outlives them in these: the host rolls
 * buffers back when it skips or recomputes work, and a resume restores nothing else. A hook that
 * updates a buffer and needs its value in backward computes with a clone. */
typedef struct graft_state {
  uint32_t struct_size;  /* sizeof(graft_state) */
  uint32_t role;         /* A GRAFT_ROLE_*. */
  const char* network;   /* NULL means the first network; a loss always passes NULL. */
  const char* name;      /* Its name within the network, as in a PyTorch state dict. */
  graft_tensor* initial; /* Its first value, which the host copies. */
  double rate_scale;     /* Multiplies its learning rate. 0 means 1; for zero, pass DBL_MIN. */
  uint64_t flags;        /* GRAFT_STATE_* bits. */
} graft_state;

/* NOLINTEND(modernize-*) */
#endif
