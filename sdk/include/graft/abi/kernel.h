/* Kind "kernel": faster implementations of operators, for tensors in main memory.
 *
 * THIS IS A DRAFT. It lies outside the compatibility promise, and graft.h does not include it.
 *
 * A replacement runs below autograd and autocast, in every plugin's forward and backward passes and
 * in LibTorch's own calls. So derivatives of any order keep working, and it sees the types that
 * autocast chose. It takes the inputs that it is good at and declines all others, malformed ones
 * included; LibTorch then computes the result or reports the error.
 *
 * Dtypes and memory formats among the arguments come as GRAFT_VALUE_DTYPE and GRAFT_VALUE_FORMAT.
 *
 * Resuming a run is exact, so the same inputs and number of threads must give the same bits. Random
 * numbers must follow from a draw of LibTorch's.
 *
 * Besides ATen's operators, it may replace these of the host, each of which does the work of many:
 *
 *   graft::_NAME_forward(arguments..., mixed, needs_y) -> (y, kept)
 *     NAME is transformer_block, or one of docs/abi.md from `linear` to `scale_channels`. y may have any
 *     strides, and `kept` is NULL or any tensor that the next operator needs. Without `needs_y`, it may
 *     leave the values of y unset, provided that it keeps a tensor. `mixed` says that the chain stands
 *     under autocast to bfloat16: nothing has been cast, products may round their operands, and y must have
 *     the type that autocast would give it.
 *   graft::_NAME_backward(arguments..., mixed, kept, gradient, wanted) -> a gradient or NULL for each flag
 *     The flags of `wanted` are for the first arguments, a list counting by its tensors. It must accept
 *     what the forward operator accepted. A residual that is added last comes as None.
 *   graft::_dropout_factors(like, p) -> 0 with the probability p, and else 1 / (1 - p)
 *   graft::_logits_to_gradient(logits, labels, shares, smoothing) -> each row's share of the loss
 *     It overwrites the logits with the gradient of the sum of those cross-entropies.
 *   graft::_total_norm(tensors) -> the L2 norm of all their elements
 *   graft::_adam_step(weights, gradients, first_moments, second_moments, averages, counts, rate, beta1,
 *                     beta2, eps, weight_decay, decoupled, gradient_factor, average_share)
 *     Adds 1 to the counts, takes a step of Adam or AdamW on the gradients times the factor, and moves
 *     the averages, if there are any, by that share towards the new weights. */
#ifndef GRAFT_ABI_KERNEL_H
#define GRAFT_ABI_KERNEL_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/graft.h>

/* One replaced operator. Its results must all be tensors. */
typedef struct graft_replacement {
  uint32_t struct_size; /* sizeof(graft_replacement) */
  uint32_t flags;       /* None is defined; 0. */
  const char* op;       /* As for `op_find`. A host whose LibTorch lacks it passes over it. */
  const void* state;    /* Handed to `run`. */
  /* Called on any thread, also concurrently, with all the arguments of the schema. To accept them it
   * sets `*accepted` to 1 and fills `results`, which start as NULL and then belong to the host. They
   * must have the shapes and the memory format that LibTorch would give them. It may call other
   * operators, and must name GRAFT_DEVICE_CPU to those that make tensors. */
  graft_error* (*run)(const void* state, const graft_value* args, size_t arg_count, graft_tensor** results,
                      size_t result_count, uint32_t* accepted);
} graft_replacement;

/* What `graft_plugin.find` returns for this kind. */
typedef struct graft_kernel {
  uint32_t struct_size; /* sizeof(graft_kernel) */
  uint32_t flags;       /* None is defined; 0. */
  const char* help;     /* One sentence, for `graft plugins`. */
  /* The replacement at `index`, or NULL past the last of those that suit this processor. */
  const graft_replacement* (*replacement)(size_t index);
} graft_kernel;

/* What `graft_host.extension` returns for this name. */
#define GRAFT_KERNEL_EXTENSION "graft.kernels/0"
typedef struct graft_kernel_host {
  uint32_t struct_size; /* sizeof(graft_kernel_host) in the host's version. */
  uint32_t flags;       /* None is defined; 0. */
  /* How many threads a `parallel_for` from this thread would use. */
  int64_t (*threads)(void);
  /* 1 if the operator of this name has a replacement now. */
  uint32_t (*is_replaced)(const char* op);
#if GRAFT_ABI_MINOR >= 2
  /* A profile gives the time between these two a row of its own, as it would to an operator that was called.
   * `end_section` gets what `begin_section` gave, on the same thread. */
  void* (*begin_section)(const char* name);
  void (*end_section)(void* section);
#endif
} graft_kernel_host;

/* A model may fill a "classification" slot with `features` [..., D], `projection` [classes, D] and perhaps
 * `bias`, in place of the logits that this linear layer gives. A loss that lists this kind gets them so. For
 * any other, the host computes `logits` [N, classes]. */
#define GRAFT_SLOT_LINEAR_CLASSIFICATION "linear_classification"

/* NOLINTEND(modernize-*) */
#endif
