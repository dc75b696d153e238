/* Versions, opaque handles, and the rules that hold for the whole ABI.
 *
 * Versions. A host loads a plugin of its own major version whose minor version is no higher than
 * its own. It checks the manifest before it runs any of the plugin's code. A minor version may
 * append members to a struct that leads with `struct_size`, and may add codes, flags, map keys,
 * kinds and extensions. It never moves, removes or redefines anything. Every member is there since
 * 1.0 unless its comment says otherwise.
 *
 * Structs. Whoever fills one sets `struct_size` to its sizeof and zeroes what it does not use. The
 * reader takes members beyond that size as zero, so zero always means "as before this member
 * existed". A size of 0 is an error. No struct has trailing padding, which could hide a new member.
 *
 * Errors. A function or hook that can fail returns NULL on success. Otherwise the caller owns the
 * returned error, and frees it or returns it in turn; out-parameters are then untouched. No
 * exception and no longjmp may cross the boundary.
 *
 * Ownership. Arguments are borrowed until the call returns; the host copies or retains what it
 * keeps. A tensor, map or function that arrives in an out-parameter belongs to the caller unless
 * the comment says "borrowed". Strings are UTF-8 and end in NUL.
 *
 * Threads. The hooks of one instance run one at a time, on the training thread; the exceptions
 * (such as a source's `get`) say so. Host functions that take a graft_setup or a
 * graft_context may be called only from the hook that was given it. The others may be called from
 * any thread, but a map must not be changed while another thread uses it. */
#ifndef GRAFT_ABI_BASE_H
#define GRAFT_ABI_BASE_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <stddef.h>
#include <stdint.h>

#define GRAFT_ABI_MAJOR 1
/* The newest minor version that these headers describe. */
#define GRAFT_NEWEST_ABI_MINOR 2

/* The oldest host that a plugin is to load in. What came later is not declared, so it cannot be used
 * by mistake. Define it alike for all files of a library; graft_add_plugin(ABI_MINOR) does. */
#ifndef GRAFT_TARGET_ABI_MINOR
#define GRAFT_TARGET_ABI_MINOR 0
#endif
#if GRAFT_TARGET_ABI_MINOR > GRAFT_NEWEST_ABI_MINOR
#error "GRAFT_TARGET_ABI_MINOR asks for a newer ABI than this SDK has"
#endif
/* The minor version that is being compiled for, which a plugin states in its manifest and entry. */
#define GRAFT_ABI_MINOR GRAFT_TARGET_ABI_MINOR

/* A code and a message. */
typedef struct graft_error graft_error;
/* A counted reference to a LibTorch tensor, autograd history included. */
typedef struct graft_tensor graft_tensor;
/* A resolved operator. It stays valid until the process ends. */
typedef struct graft_op graft_op;
/* Values by name, in the order in which they were first set. It keeps its values alive. */
typedef struct graft_map graft_map;
/* A counted reference to a callable that takes a map and fills a map. */
typedef struct graft_function graft_function;
/* What `create` and `build` hooks make their declarations to. */
typedef struct graft_setup graft_setup;

/* Error codes. */
enum {
  GRAFT_ERROR_FAILED = 1,     /* Anything else; graft exits with status 1. */
  GRAFT_ERROR_INPUT = 2,      /* The user's config or data is at fault; status 2. */
  GRAFT_ERROR_INTERRUPTED = 3 /* The run is stopping; return this error from the hook. */
};

/* Log levels. */
enum {
  GRAFT_LOG_DEBUG = 0,  /* Shown with --verbose. */
  GRAFT_LOG_INFO = 1,   /* Shown, and written to the run's log. */
  GRAFT_LOG_WARNING = 2 /* The same, marked as a warning. */
};

/* NOLINTEND(modernize-*) */
#endif
