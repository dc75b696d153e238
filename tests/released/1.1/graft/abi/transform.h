/* Kind "transform", since 1.1: augmentation and preprocessing. Each entry of `data.train.transforms` or
 * `data.val.transforms` is an instance. They run in that order, after the data set's own resizing and
 * cropping, and those on samples must come before those on batches.
 *
 * A transform has no state, and takes its random numbers from `draw` alone, never from operators such as
 * aten::rand. The run then resumes exactly, whatever the number of workers and ranks. */
#ifndef GRAFT_ABI_TRANSFORM_H
#define GRAFT_ABI_TRANSFORM_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/context.h>

#if GRAFT_ABI_MINOR >= 1

/* Transform flags. */
enum {
  /* It is no augmentation: the model needs it for any input. Listed in `data.train`, it also applies to
   * validation data that has no list of its own, and to the files that `graft sample` is given. */
  GRAFT_TRANSFORM_PREPROCESSING = 1,
  /* On samples: it takes the place of the data set's own resizing and cropping. It gets 8-bit pictures whole,
   * and brings them to the "shape.image" that `open` has seen. */
  GRAFT_TRANSFORM_CROPS = 2
};

/* Exactly one of `on_sample` and `on_batch` is set. Gradients and autocast are off in all hooks. */
typedef struct graft_transform {
  uint32_t struct_size; /* sizeof(graft_transform) */
  uint32_t flags;       /* GRAFT_TRANSFORM_* bits. */
  const char* help;     /* One sentence, for `graft plugins`. */

  /* Optional. Reads options and sets `*self`. After a failure `destroy` is not called. */
  graft_error* (*create)(graft_setup* setup, void** self);
  /* Optional. Releases all that the instance holds. It may follow `create` directly. */
  void (*destroy)(void* self);
  /* Optional. Reads the description of the data (abi/components.h) as the transforms before it have left
   * it, and may change it. There "moves_with_image" (STRINGS) names the fields, such as masks, that must go
   * where the picture's pixels go. A transform on batches sets "shape.<field>" for each field that it adds or
   * reshapes; for one on samples, the host takes those from the first sample, unless the last length is set
   * to -1 here to say that it varies. Factory operators make tensors where they do in the hook that follows.
   */
  graft_error* (*open)(void* self, graft_map* data);
  /* Changes, replaces or adds the tensors of one `sample`, in main memory. They have no sample axis. Where
   * the data has 8-bit pictures, "image" is uint8 [C, H, W] and must stay uint8: the host normalises it
   * afterwards. After one that replaces "audio" and not "mel", the host computes the data's "mel" again. A
   * GRAFT_ERROR_INPUT makes it a bad sample, like a damaged file.
   *
   * Loader threads call it concurrently and ahead of time. So `context` has no step, and a `batch_size`
   * of 1, and its draws go by the epoch and the sample. */
  graft_error* (*on_sample)(void* self, graft_context* context, graft_map* sample);
  /* Replaces or adds tensors of this rank's `batch`, on the run's device, before it is cut into
   * micro-batches. Each keeps its sample axis, and none may be changed in place. To mix samples alike on
   * any number of ranks, get the others' by `all_gather`. */
  graft_error* (*on_batch)(void* self, graft_context* context, graft_map* batch);
} graft_transform;

#endif

/* NOLINTEND(modernize-*) */
#endif
