/* The hooks of models, losses and sources. A hook marked "optional" may be NULL. The other kinds of
 * component have a header each.
 *
 * The description of the data, which `build` reads and a source's `open` writes, is a map:
 *   "shape.<field>"  INTS     one sample's shape, with -1 for a last axis that varies
 *   "size"           INT      the number of samples
 *   "classes"        STRINGS  the class names in label order, if there are any
 *   "class_counts"   INTS     how many training samples have each class, if the source can tell
 *   "multi_label"    INT      1 if "label" is float32 [classes], with 1 for each class that applies
 *   "mean", "std"    FLOATS   by channel: "image" is (pixel in [0, 1] - mean) / std
 *   "sample_rate"    INT      of "audio", in Hz
 *   "mel.<key>"      number   of "mel": hop, fft, window, min_frequency, max_frequency and floor
 *   "moves_with_image"  STRINGS  if a source of pictures gives it, only these fields move, and each must fit
 *   "path.<name>"    STRING   where a source found something; a resume does not compare it
 * A source may add numbers, strings and lists of either. The map is saved in every checkpoint, so
 * a model can be rebuilt where the data is absent. */
#ifndef GRAFT_ABI_COMPONENTS_H
#define GRAFT_ABI_COMPONENTS_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/context.h>

/* One loss on one slot, already evaluated. The host fills it. */
typedef struct graft_term {
  uint32_t struct_size;     /* sizeof(graft_term) in the host's version. */
  uint32_t flags;           /* None is defined; 0. */
  const char* name;         /* Its key under `losses` in the config. */
  const char* slot;         /* The slot that it reads. */
  double weight;            /* Its weight in the config. */
  graft_tensor* value;      /* The unweighted float32 scalar, attached to the graph. */
  const graft_map* options; /* Its values for the model's GRAFT_SCOPE_TERM options. */
} graft_term;

/* Kind "model". In a step the host calls, for each stage, micro-batch and phase: `forward`, each
 * term's loss, and `loss`. It backpropagates into the phase's network, updates the stage's networks
 * once all micro-batches are done, and calls `after_update`. */
typedef struct graft_model {
  uint32_t struct_size; /* sizeof(graft_model) */
  uint32_t flags;       /* None is defined; 0. */
  const char* help;     /* One sentence, for `graft plugins`. */
  /* Optional. Reads options, declares networks, stages, phases, slots, defaults and methods, and
   * sets `*self`, which the other hooks receive. After a failure `destroy` is not called. */
  graft_error* (*create)(graft_setup* setup, void** self);
  /* Optional. Releases all that the instance holds. It may follow `create` directly. */
  void (*destroy)(void* self);
  /* Optional. Declares the tensors. Gradients are off and LibTorch's generator is seeded. */
  graft_error* (*build)(void* self, graft_setup* setup, const graft_map* data);
  /* Runs the phase `context->phase` and fills those of its slots that are wanted. */
  graft_error* (*forward)(void* self, graft_context* context);
  /* Optional; training only. Combines the phase's terms into the scalar `*total`, which the host
   * then owns. Without this hook, and in validation, the total is the weighted sum. */
  graft_error* (*loss)(void* self, graft_context* context, const graft_term* const* terms, size_t count,
                       graft_tensor** total);
  /* Optional. Emits artefacts. Gradients are off and averaged (EMA) weights are in place. */
  graft_error* (*sample)(void* self, graft_context* context);
  /* Optional. Reports metrics or artefacts for one validation batch, after its phases have run. */
  graft_error* (*evaluate)(void* self, graft_context* context);
  /* Optional. Ends a validation. `context->batch` holds the sums of the GRAFT_METRIC_TOTAL tensors,
   * from which it reports metrics of the whole set. */
  graft_error* (*summarize)(void* self, graft_context* context);
  /* Optional. Follows each update of a stage, unless it was skipped. Gradients are off. On a GPU or
   * under `train.graph` it runs before that is known, and the host takes back what it did to
   * parameters and buffers. */
  graft_error* (*after_update)(void* self, graft_context* context);
  /* Optional. Sets how much `context->batch`, still in main memory, counts against the other
   * micro-batches: its tokens, say. Without this hook it counts by its samples. */
  graft_error* (*weigh)(void* self, graft_context* context, double* weight);
  /* Optional. Translates the tensors that `init` or --weights brings, but not those of a resume: it
   * reads `foreign` and fills `own`, under names with or without the network in front. */
  graft_error* (*import_weights)(void* self, const graft_map* foreign, graft_map* own);
#if GRAFT_ABI_MINOR >= 1
  /* Since 1.1. Optional. The inverse, for `graft export`: it reads `own`, the tensors of `network` in
   * main memory under all their names, and fills `foreign` with those to write. */
  graft_error* (*export_weights)(void* self, const char* network, const graft_map* own, graft_map* foreign);
  /* Since 1.1. Optional. Serves `graft export` for an `extension`, dot included, that the host does not
   * know: it turns `weights`, which are those to write, into the `members` of a zip file, each a uint8
   * vector. An extension that it does not know either is a GRAFT_ERROR_INPUT. */
  graft_error* (*export_archive)(void* self, const char* extension, const graft_map* weights,
                                 graft_map* members);
  /* Since 1.1. Optional. Serves `graft export` to a folder in the model hub's layout: it reads `own`, as
   * `export_weights` does, fills `foreign` with the tensors of model.safetensors, and `files` with a STRING
   * for each further file, such as "config.json". The host adds the preprocessing. */
  graft_error* (*export_folder)(void* self, const graft_map* own, graft_map* foreign, graft_map* files);
  /* Since 1.1. Optional. Serves `graft predict`, as in validation, but `context->batch` may lack the targets.
   * It adds to `outputs` tensors with a row for each sample, in the order of the table's columns. These
   * names have a meaning:
   *   "label"          int64 [N], or bool [N, classes] if several may apply; tables have the classes' names
   *   "probabilities"  [N, classes]; a CSV table leaves it out
   *   "mask"           int64 [N, H, W], a class for each pixel of "image"; a table names a PNG file
   *   "image"          [N, C, H, W] in [0, 1]; a table names a PNG file */
  graft_error* (*predict)(void* self, graft_context* context, graft_map* outputs);
#endif
} graft_model;

/* Kind "loss". Each term of the config is an instance. Its tensors are saved as `losses.<term>.*`. */
typedef struct graft_loss {
  uint32_t struct_size;          /* sizeof(graft_loss) */
  uint32_t flags;                /* None is defined; 0. */
  const char* help;              /* One sentence, for `graft plugins`. */
  const char* const* slot_kinds; /* The kinds of slot that it fits, ended by NULL. */
  /* Optional. Reads options and sets `*self`. After a failure `destroy` is not called. */
  graft_error* (*create)(graft_setup* setup, void** self);
  /* Optional. Releases all that the instance holds. It may follow `create` directly. */
  void (*destroy)(void* self);
  /* Optional. Declares buffers and frozen networks. It is not called for a term of weight 0. */
  graft_error* (*build)(void* self, graft_setup* setup, const graft_map* data);
  /* Computes the scalar `*value`, a mean over the micro-batch, which the host then owns. `slot`
   * holds the fields of a slot of kind `kind`; under mixed precision they may be 16-bit. */
  graft_error* (*loss)(void* self, graft_context* context, const char* kind, const graft_map* slot,
                       graft_tensor** value);
} graft_loss;

#if GRAFT_ABI_MINOR >= 1
/* What a source's items hold. */
enum {
  GRAFT_CONTENT_TENSORS = 0, /* Tensors, which reach the model as they are. */
  /* "image": the bytes of a file as a uint8 vector, or uint8 [C, H, W]. The host decodes, resizes, crops and
   * normalises it, by the same options as for `image_folder`. Fields of its height and width move with it. */
  GRAFT_CONTENT_IMAGES = 1,
  GRAFT_CONTENT_AUDIO = 2 /* "audio": the bytes of a file, which the host treats as `audio_folder` does. */
};
#endif

/* Kind "source": a data set. In its hooks, factory operators make tensors in main memory. */
typedef struct graft_source {
  uint32_t struct_size; /* sizeof(graft_source) */
  uint32_t flags;       /* None is defined; 0. */
  const char* help;     /* One sentence, for `graft plugins`. */
  /* Optional. Reads options and sets `*self`. After a failure `destroy` is not called. */
  graft_error* (*create)(graft_setup* setup, void** self);
  /* Optional. Releases all that the instance holds. It may follow `create` directly. */
  void (*destroy)(void* self);
  /* Finds the data and describes it in `data`: "size" at least, and the shapes that vary; others may be left
   * to item 0. For validation data, `data` arrives with the training data's keys, as "training.<key>".
   * Since 1.1 it also has these, which are not saved:
   *   "request.cache"       STRING  a folder for files that can be made again; it may not exist yet
   *   "request.split"       STRING  "all", "train", "val" or "test", if it has `list`
   *   "request.unlabelled"  INT     1 under `graft predict`: targets may be absent */
  graft_error* (*open)(void* self, graft_map* data);
  /* Adds the tensors of item `index` to `item`. Loader threads call it concurrently and in any
   * order, so the result must be a function of `index` and of `seed`, which is for augmentation. */
  graft_error* (*get)(void* self, int64_t index, uint64_t seed, graft_map* item);
#if GRAFT_ABI_MINOR >= 1
  /* Since 1.1. Optional. Returns a GRAFT_CONTENT_* code. It follows `create`, and touches no data. */
  uint32_t (*content)(void* self);
  /* Since 1.1. Optional. Follows `open`, and tells what is known of the items without reading them. The host
   * then takes the options `split`, `val_share`, `split_seed` and `stratify` for it, refuses validation data
   * that overlaps the training data, and notices changes on a resume. The tensors are int64 [size]:
   *   "keys"        a hash of what each item is called. It stays when items are added or the data is moved
   *   "identities"  optional: a hash of where each item is, the same in any data set that has it
   *   "labels"      optional: each item's "label"
   *   "divided"     BOOL, optional: the data comes in parts, and `open` has taken that of "request.split"
   *   "left_out"    STRINGS, optional: files that it has found and does not use */
  graft_error* (*list)(void* self, graft_map* listing);
  /* Since 1.1. Optional. Adds the STRINGs "name", by which a user knows item `index`, such as a file's path,
   * and optionally "place", such as "labels.csv, line 7", for messages. Threads call it concurrently. */
  graft_error* (*name)(void* self, int64_t index, graft_map* names);
#endif
} graft_source;

/* NOLINTEND(modernize-*) */
#endif
