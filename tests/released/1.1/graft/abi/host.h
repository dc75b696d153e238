/* The functions that the host offers. The table lasts until the process ends. */
#ifndef GRAFT_ABI_HOST_H
#define GRAFT_ABI_HOST_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/context.h>
#include <graft/abi/setup.h>

/* From <dlpack/dlpack.h>, which only callers of `tensor_to_dlpack` need. */
struct DLManagedTensorVersioned;

/* Flags of `grad`. */
enum {
  GRAFT_GRAD_CREATE_GRAPH = 1 /* The gradients can be differentiated in turn. */
};

typedef struct graft_host {
  uint32_t struct_size; /* sizeof(graft_host) in the host's version. */
  uint16_t abi_major;   /* The host's GRAFT_ABI_MAJOR. */
  uint16_t abi_minor;   /* The host's GRAFT_ABI_MINOR. */

  /* ---- General ---- */

  /* The table of an optional ability, named with its revision, or NULL if this host lacks it.
   * There are "graft.replay/1" of abi/context.h, and the draft "graft.kernels/0" of abi/kernel.h. */
  const void* (*extension)(const char* name);
  /* Writes a line at a GRAFT_LOG_* level. */
  void (*log)(uint32_t level, const char* message);
  /* Makes an error with a GRAFT_ERROR_* code and a copy of `message`. Never returns NULL. */
  graft_error* (*error_new)(uint32_t code, const char* message);
  /* The error's code. */
  uint32_t (*error_code)(const graft_error* error);
  /* The error's message, borrowed from it. */
  const char* (*error_message)(const graft_error* error);
  /* Frees an error; NULL is allowed. */
  void (*error_free)(graft_error* error);
  /* Covers [0, count) with calls of `body` on the compute threads, about `grain` items or more to
   * a call. `body` works on memory and calls no operator. Returns one of its errors, if any. */
  graft_error* (*parallel_for)(int64_t count, int64_t grain,
                               graft_error* (*body)(void* state, int64_t begin, int64_t end), void* state);

  /* ---- Operators ---- */

  /* Resolves "aten::conv2d" or, with an overload, "aten::add.Tensor". Do it once and keep `*op`.
   * Every host has the operators in operators.txt; others depend on its LibTorch. */
  graft_error* (*op_find)(const char* name, const graft_op** op);
  /* Calls it with arguments in the order of its schema, keyword-only ones included. Those left off
   * the end take their defaults. An integer serves as a real, a number as a tensor, and one number
   * as a list. The first `result_count` results go to `results`. The caller owns every tensor among
   * them, in lists too; a list's array is borrowed until this thread's next `op_call`. */
  graft_error* (*op_call)(const graft_op* op, const graft_value* args, size_t arg_count, graft_value* results,
                          size_t result_count);

  /* ---- Tensors ---- */

  /* Adds a reference, which the caller owns; NULL is allowed. */
  void (*tensor_retain)(graft_tensor* tensor);
  /* Gives up a reference; NULL is allowed. */
  void (*tensor_release)(graft_tensor* tensor);
  /* Fills `*info`, whose `struct_size` the caller has set. It never waits for the device. */
  graft_error* (*tensor_describe)(graft_tensor* tensor, graft_tensor_info* info);
  /* Copies row-major `data` of a GRAFT_DTYPE_* into a new tensor on the run's device. */
  graft_error* (*tensor_from_memory)(uint32_t dtype, const int64_t* shape, size_t rank, const void* data,
                                     graft_tensor** tensor);
  /* A DLPack view of the tensor's memory, on any device. The caller calls its deleter. */
  graft_error* (*tensor_to_dlpack)(graft_tensor* tensor, struct DLManagedTensorVersioned** view);

  /* ---- Autograd and precision ---- */

  /* Turns the recording of gradients on (1) or off (0) for this thread, and returns the setting
   * before. The host puts it back when a hook returns. */
  uint32_t (*set_grad_mode)(uint32_t enabled);
  /* Likewise for autocast. Turning it on has no effect in a float32 run. */
  uint32_t (*set_autocast)(uint32_t enabled);
  /* Sets `gradients[i]` to the gradient of the sum of `output` with respect to `inputs[i]`, or to
   * NULL where it does not depend on that input. The graph is kept. In a float16 run the host
   * applies and removes the loss scale, and skips the update if these gradients overflow. */
  graft_error* (*grad)(graft_tensor* output, graft_tensor* const* inputs, size_t count, uint32_t flags,
                       graft_tensor** gradients);
  /* A custom autograd function. `outputs` were computed from `inputs` with gradients off;
   * `results[i]` becomes `outputs[i]` with `backward` as its derivative. `backward` may run on an
   * autograd thread. It is given the lists "gradients" (one for each output), "inputs" and
   * "outputs", and sets the list "gradients" (one for each input, NULL for none). */
  graft_error* (*attach_backward)(graft_tensor* const* inputs, size_t input_count,
                                  graft_tensor* const* outputs, size_t output_count, graft_function* backward,
                                  graft_tensor** results);

  /* ---- Maps and functions ---- */

  /* Makes an empty map. */
  graft_error* (*map_new)(graft_map** map);
  /* Frees a map that the caller owns; NULL is allowed. */
  void (*map_free)(graft_map* map);
  /* The key at `index`, borrowed from the map, or NULL past the end. */
  const char* (*map_key)(const graft_map* map, size_t index);
  /* Returns 1 and sets `*value`, borrowed until that key is set again or the map goes. If the key
   * is absent, returns 0 and sets it to GRAFT_VALUE_NONE. */
  uint32_t (*map_get)(const graft_map* map, const char* key, graft_value* value);
  /* Adds or replaces an entry. */
  graft_error* (*map_set)(graft_map* map, const char* key, const graft_value* value);
  /* Wraps `body`. On success the function owns `state`: it calls `release`, unless that is NULL,
   * when its last reference goes, on whichever thread that happens. */
  graft_error* (*function_new)(graft_function_body body, void* state, void (*release)(void* state),
                               graft_function** function);
  /* Adds a reference, which the caller owns; NULL is allowed. */
  void (*function_retain)(graft_function* function);
  /* Gives up a reference; NULL is allowed. */
  void (*function_release)(graft_function* function);
  /* Calls it, on this thread. */
  graft_error* (*function_call)(graft_function* function, const graft_map* inputs, graft_map* outputs);

  /* ---- In `create` ---- */

  /* Declares an option and sets `*value` to what the config says, borrowed until `destroy`. For
   * GRAFT_SCOPE_TERM it gives NONE. A key that nothing declares is an error for the user. */
  graft_error* (*option)(graft_setup* setup, const graft_option* option, graft_value* value);
  /* Models only. Declares a network, which gets an optimizer if a phase trains it. A model that
   * declares none has one, called "model". */
  graft_error* (*declare_network)(graft_setup* setup, const char* name);
  /* Models only. Begins a stage. */
  graft_error* (*declare_stage)(graft_setup* setup, const graft_stage* stage);
  /* Models only. Adds a phase. */
  graft_error* (*declare_phase)(graft_setup* setup, const graft_phase* phase);
  /* Models only. Adds a slot. */
  graft_error* (*declare_slot)(graft_setup* setup, const graft_slot* slot);
  /* Models only. Gives a key under `losses` or `optim`, or `sample.count` or `sample.fit`, a default, as YAML
   * that the user's config is merged over: "losses.reconstruction", "{use: l2}". */
  graft_error* (*declare_default)(graft_setup* setup, const char* key, const char* yaml);
  /* Models only. Offers a function to the plugins that open this model with `model_open`. */
  graft_error* (*declare_method)(graft_setup* setup, const char* name, graft_function* method);

  /* ---- In `build` ---- */

  /* Declares a parameter or buffer. `*tensor` stays the live one: loading weights and swapping in
   * averaged ones change it in place. Views of it must not be kept between hooks. */
  graft_error* (*declare_state)(graft_setup* setup, const graft_state* state, graft_tensor** tensor);
  /* Adds the tensors of a weights file to `tensors`, in main memory. The path "catalog:ENTRY/FILE"
   * names a file that `graft fetch ENTRY` has brought; if it has not, the error says so. */
  graft_error* (*weights_read)(graft_setup* setup, const char* path, graft_map* tensors);
  /* Adds the methods of a run's or checkpoint's model, frozen, and its data's keys as "data.<key>". They work
   * until the caller is destroyed. The caller's checkpoints keep that model, and then stand in for `path`. */
  graft_error* (*model_open)(graft_setup* setup, const char* path, graft_map* methods);

  /* ---- In hooks that have a context ---- */

  /* In `forward`: 1 if a term will read this slot now. Skip the work that feeds no wanted slot. */
  uint32_t (*slot_wanted)(graft_context* context, const char* slot);
  /* In `forward`: sets one field of one of the phase's slots. */
  graft_error* (*slot_set)(graft_context* context, const char* slot, const char* field,
                           const graft_value* value);
  /* Makes a named random tensor on the run's device. */
  graft_error* (*draw)(graft_context* context, const graft_draw* draw, graft_tensor** tensor);
  /* Names a tensor, for `graft probe` to write as `output.<name>`. Elsewhere it costs nothing. */
  graft_error* (*publish)(graft_context* context, const char* name, graft_tensor* tensor);
  /* Reports the mean of `value`, with GRAFT_METRIC_* flags, without waiting for the device. A
   * model's metric is logged as `train/<name>` or `val/<name>`, a loss's below its term. */
  graft_error* (*metric)(graft_context* context, const char* name, graft_tensor* value, uint32_t flags);
  /* Combines `tensor` in place over all ranks by a GRAFT_REDUCE_*. All ranks must make the same
   * calls in the same order. Outside training, where ranks go their own ways, it does nothing. */
  graft_error* (*all_reduce)(graft_context* context, graft_tensor* tensor, uint32_t reduction);
  /* In `sample`, `evaluate`, `summarize` and a metric's `compute`: hands over an artefact. */
  graft_error* (*emit)(graft_context* context, const graft_artefact* artefact);
  /* In `sample`: the real samples to work on, borrowed until the hook returns. They are the same
   * ones of the data set each time, which is opened only if this is called. If the user names files
   * (`sample.input`), the hook runs once for each, and this is a batch of that one picture or clip,
   * or a tensor file's tensors as they are stored. */
  graft_error* (*sample_input)(graft_context* context, const graft_map** batch);
  /* Reports how far a long hook has come. Fails with GRAFT_ERROR_INTERRUPTED if the run is
   * stopping, which never happens inside a training step. */
  graft_error* (*progress)(graft_context* context, int64_t done, int64_t total);

#if GRAFT_ABI_MINOR >= 1
  /* ---- Since 1.1 ---- */

  /* Adds an operator's schema to `schema`. The first four lists have an entry for each argument:
   *   "names"    STRINGS  such as "self"
   *   "types"    STRINGS  as PyTorch writes them: "Tensor?", "SymInt[]"
   *   "written"  INTS     1 if the operator changes it in place
   *   "aliased"  INTS     1 if a result may share its memory
   *   "results"  STRINGS  the type of each result
   *   "random"   BOOL     whether it may draw from LibTorch's generator */
  graft_error* (*op_describe)(const graft_op* op, graft_map* schema);
  /* Turns autocast on for this thread with GRAFT_DTYPE_BF16 or F16, whatever the run's precision, or
   * off with any other code. Returns the type before, or 0. The host puts it back when a hook returns. */
  uint32_t (*set_autocast_dtype)(uint32_t dtype);
  /* In `build`: opens a zip file. It adds to `archive` the members' "names" (STRINGS) and "sizes"
   * (INTS), and the function "read", which turns a "name" into "bytes": a uint8 vector in main memory,
   * checked against its checksum. The file stays open while that function lives. */
  graft_error* (*zip_open)(graft_setup* setup, const char* path, graft_map* archive);
  /* In a model's `build`: keeps a uint8 vector, which must not change any more, in every checkpoint.
   * This is for the files that the model is built from, so that a checkpoint stands alone. */
  graft_error* (*file_keep)(graft_setup* setup, const char* name, graft_tensor* bytes);
  /* In a model's `build`: adds the files of the checkpoint that is being opened, if there is one, to
   * `files`. The host then loads every declared tensor from it. Keep again the files still needed. */
  graft_error* (*files_kept)(graft_setup* setup, graft_map* files);
  /* In `build`: like `model_open`, but it makes the model anew, from `options`, which are the keys of a
   * config's `model` section, for the description `data`. Beside its methods it adds "hash", a STRING that
   * identifies its weights. Checkpoints do not keep it, so it is for models that are read from a file. */
  graft_error* (*model_create)(graft_setup* setup, const graft_map* options, const graft_map* data,
                               graft_map* methods);

  /* Calls `function` as `function_call` does, and marks that call as a region: a block of the model, such
   * as one Transformer layer. Under `train.recompute` the host keeps only the region's inputs, and calls
   * the function once more in the backward pass, with the buffers, the precision and the state of
   * LibTorch's generator that it had. So the function must outlive the hook, do the same on each call, leave
   * its inputs as they are, and use no context: pass it draws as inputs. It may use parameters freely. */
  graft_error* (*region)(graft_function* function, const graft_map* inputs, graft_map* outputs);
  /* Calls `function` with the moving average of `network` (`optim.<network>.ema`) in the place of its
   * parameters, and with gradients off. The network's buffers are put back after it. Outside training the
   * average is in place already. */
  graft_error* (*teacher_call)(graft_context* context, const char* network, graft_function* function,
                               const graft_map* inputs, graft_map* outputs);
  /* Joins the ranks' tensors along their first axis, which has an entry for each sample of the micro-batch.
   * This rank's begin at row `*first`. Gradients flow back to the rank that a row came from. The rules are
   * those of `all_reduce`, and so outside training a rank gets only its own. */
  graft_error* (*all_gather)(graft_context* context, graft_tensor* tensor, graft_tensor** gathered,
                             int64_t* first);
  /* `all_reduce` by GRAFT_REDUCE_SUM or MEAN into a new tensor, through which gradients flow to all ranks. */
  graft_error* (*all_reduce_with_grad)(graft_context* context, graft_tensor* tensor, uint32_t reduction,
                                       graft_tensor** result);

  /* The host's decoders, for the `size` bytes of a file, on any thread. The results are in main memory. A
   * file that cannot be read in full is a GRAFT_ERROR_INPUT that starts with `name`.
   * A picture becomes uint8 [C, H, W]: upright, and grey or RGB. */
  graft_error* (*image_decode)(const char* bytes, size_t size, const char* name, graft_tensor** pixels);
  /* A sound becomes float32 [T], the mean of its channels, at `*rate` samples a second. A `*rate` of 0 is set
   * to the file's own. */
  graft_error* (*audio_decode)(const char* bytes, size_t size, const char* name, int64_t* rate,
                               graft_tensor** samples);
  /* A mask becomes int64 [C, H, W] of the numbers that it stores, unscaled: grey values or a palette's
   * indices with C = 1, and colours with C = 3. */
  graft_error* (*mask_decode)(const char* bytes, size_t size, const char* name, graft_tensor** values);
#endif
} graft_host;

/* NOLINTEND(modernize-*) */
#endif
