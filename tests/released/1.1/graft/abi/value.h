/* Tagged values: operator arguments and results, options, and the entries of a map. */
#ifndef GRAFT_ABI_VALUE_H
#define GRAFT_ABI_VALUE_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/base.h>

/* Element types. The numbers are graft's own and do not follow LibTorch's. */
enum {
  GRAFT_DTYPE_BOOL = 1, /* One byte, 0 or 1. */
  GRAFT_DTYPE_U8 = 2,   /* uint8_t */
  GRAFT_DTYPE_I8 = 3,   /* int8_t */
  GRAFT_DTYPE_I16 = 4,  /* int16_t */
  GRAFT_DTYPE_I32 = 5,  /* int32_t */
  GRAFT_DTYPE_I64 = 6,  /* int64_t */
  GRAFT_DTYPE_F16 = 7,  /* IEEE half precision. */
  GRAFT_DTYPE_BF16 = 8, /* bfloat16 */
  GRAFT_DTYPE_F32 = 9,  /* float */
  GRAFT_DTYPE_F64 = 10, /* double */
  GRAFT_DTYPE_C64 = 11, /* Two floats: real, imaginary. */
  GRAFT_DTYPE_C128 = 12 /* Two doubles. */
};

/* Devices. A plugin never names a GPU, so one binary serves every host. */
enum {
  GRAFT_DEVICE_RUN = 0, /* Where the run computes. Factory operators use it unless told otherwise. */
  GRAFT_DEVICE_CPU = 1  /* Main memory. */
};

/* Memory formats. */
enum {
  GRAFT_FORMAT_CONTIGUOUS = 0,      /* Row-major. */
  GRAFT_FORMAT_PRESERVE = 1,        /* As the input. */
  GRAFT_FORMAT_CHANNELS_LAST = 2,   /* NHWC strides for a tensor of rank 4. */
  GRAFT_FORMAT_CHANNELS_LAST_3D = 3 /* NDHWC strides for a tensor of rank 5. */
};

/* Kinds of value, with the member of `as` that each uses. */
enum {
  GRAFT_VALUE_DEFAULT = 0,  /* Not given: an operator takes the default of its schema. */
  GRAFT_VALUE_NONE = 1,     /* An empty optional. */
  GRAFT_VALUE_BOOL = 2,     /* integer, 0 or 1 */
  GRAFT_VALUE_INT = 3,      /* integer */
  GRAFT_VALUE_FLOAT = 4,    /* real */
  GRAFT_VALUE_COMPLEX = 5,  /* parts */
  GRAFT_VALUE_STRING = 6,   /* string */
  GRAFT_VALUE_TENSOR = 7,   /* tensor; NULL means the same as GRAFT_VALUE_NONE */
  GRAFT_VALUE_INTS = 8,     /* integers; also serves where a list of booleans is wanted */
  GRAFT_VALUE_FLOATS = 9,   /* reals */
  GRAFT_VALUE_STRINGS = 10, /* strings */
  GRAFT_VALUE_TENSORS = 11, /* tensors; an entry is NULL for "no tensor" */
  GRAFT_VALUE_DTYPE = 12,   /* integer, a GRAFT_DTYPE_* */
  GRAFT_VALUE_DEVICE = 13,  /* integer, a GRAFT_DEVICE_* */
  GRAFT_VALUE_FORMAT = 14,  /* integer, a GRAFT_FORMAT_* */
  GRAFT_VALUE_FUNCTION = 15 /* function */
};

/* A view: it owns nothing that it points to. Values come in arrays, so this struct never grows. */
typedef struct graft_value {
  uint32_t kind;  /* A GRAFT_VALUE_*. */
  uint32_t count; /* The length of a list; otherwise 0. */
  union {
    int64_t integer;              /* A boolean, an integer or a code. */
    double real;                  /* A real number. */
    double parts[2];              /* Real and imaginary part. */
    const char* string;           /* Never NULL. */
    graft_tensor* tensor;         /* May be NULL. */
    const int64_t* integers;      /* `count` entries. */
    const double* reals;          /* `count` entries. */
    const char* const* strings;   /* `count` entries. */
    graft_tensor* const* tensors; /* `count` entries. */
    graft_function* function;     /* Never NULL. */
  } as;                           /* The member that `kind` selects. */
} graft_value;

/* What `tensor_describe` reports. The caller sets `struct_size`. The pointers last until the
 * tensor is released or reshaped in place, and at most until the current hook returns. */
typedef struct graft_tensor_info {
  uint32_t struct_size;   /* sizeof(graft_tensor_info) */
  uint32_t dtype;         /* A GRAFT_DTYPE_*, or 0 for a type that has no code. */
  uint32_t rank;          /* The number of dimensions. */
  uint32_t requires_grad; /* 1 if autograd follows this tensor. */
  const int64_t* shape;   /* `rank` sizes. */
  const int64_t* strides; /* `rank` strides, in elements. */
  void* data;             /* The first element if the tensor is in main memory, else NULL. */
} graft_tensor_info;

/* The body of a graft_function. It reads `inputs` and adds its results to `outputs`. */
typedef graft_error* (*graft_function_body)(void* state, const graft_map* inputs, graft_map* outputs);

/* NOLINTEND(modernize-*) */
#endif
