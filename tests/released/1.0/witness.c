/* A model, a loss and a source that rely on what each member of ABI 1.0 means, and fail when a host
 * means something else. This folder is frozen: it is built with its own headers, and never edited.
 *
 * Item i is x = [i, 1] with label 3i. The model predicts w . x through a custom function, so that
 * plain SGD has weights that can be worked out by hand. */
#include <graft/graft.h>
#include <stdlib.h>
#include <string.h>

static const graft_host* host;

/* Both return from the hook. A failed test need not clean up. */
#define TRY(call)                  \
  do {                             \
    graft_error* failure = (call); \
    if (failure) return failure;   \
  } while (0)
#define EXPECT(condition)                                                                         \
  do {                                                                                            \
    if (!(condition)) return host->error_new(GRAFT_ERROR_FAILED, "ABI 1.0 promises " #condition); \
  } while (0)

#define TENSOR(handle) ((graft_value){.kind = GRAFT_VALUE_TENSOR, .as.tensor = (handle)})
#define INT(number) ((graft_value){.kind = GRAFT_VALUE_INT, .as.integer = (number)})
#define REAL(number) ((graft_value){.kind = GRAFT_VALUE_FLOAT, .as.real = (number)})
#define OP(result, name, ...)                             \
  TRY(call(&(result), name, (graft_value[]){__VA_ARGS__}, \
           sizeof((graft_value[]){__VA_ARGS__}) / sizeof(graft_value)))

/* NOLINTBEGIN(readability-function-cognitive-complexity): each expectation is a branch. */

/* The results of the hook under way. The source's `get` makes none. */
static graft_tensor* pool[64];
static size_t pooled;

static graft_error* call(graft_value* result, const char* name, const graft_value* args, size_t count) {
  const graft_op* op = NULL;
  TRY(host->op_find(name, &op));
  TRY(host->op_call(op, args, count, result, 1));
  if (result->kind == GRAFT_VALUE_TENSOR) pool[pooled++] = result->as.tensor;
  return NULL;
}

static graft_error* release_pool(size_t down_to) {
  while (pooled > down_to) host->tensor_release(pool[--pooled]);
  return NULL;
}

static graft_value entry(const graft_map* map, const char* key) {
  graft_value value;
  host->map_get(map, key, &value);
  return value;
}

static float first_of(graft_tensor* tensor) {
  graft_tensor_info info = {.struct_size = sizeof info};
  host->error_free(host->tensor_describe(tensor, &info));
  return info.dtype == GRAFT_DTYPE_F32 && info.data ? *(const float*)info.data : -12345;
}

/* ---- The source ---- */

static graft_error* source_open(void* self, graft_map* data) {
  (void)self;
  return host->map_set(data, "size", &INT(4));
}

static graft_error* source_get(void* self, int64_t index, uint64_t seed, graft_map* item) {
  const float values[] = {(float)index, 1, 3 * (float)index};
  const int64_t two = 2;
  graft_tensor* x = NULL;
  graft_tensor* y = NULL;
  (void)self;
  (void)seed;
  TRY(host->tensor_from_memory(GRAFT_DTYPE_F32, &two, 1, values, &x));
  TRY(host->tensor_from_memory(GRAFT_DTYPE_F32, NULL, 0, &values[2], &y));
  TRY(host->map_set(item, "x", &TENSOR(x)));
  TRY(host->map_set(item, "y", &TENSOR(y)));
  host->tensor_release(x);
  host->tensor_release(y);
  EXPECT(strcmp(host->map_key(item, 1), "y") == 0 && host->map_key(item, 2) == NULL);
  return NULL;
}

/* ---- The loss ---- */

static graft_error* loss_value(void* self, graft_context* context, const char* kind, const graft_map* slot,
                               graft_tensor** value) {
  graft_value result;
  (void)self;
  (void)context;
  EXPECT(strcmp(kind, GRAFT_SLOT_PAIR) == 0 && entry(slot, "weights").kind == GRAFT_VALUE_NONE);
  OP(result, "aten::mse_loss", entry(slot, "prediction"), entry(slot, "target"));
  host->tensor_retain(*value = result.as.tensor);
  return release_pool(0);
}

/* ---- The model ---- */

typedef struct {
  graft_tensor* weight;
  graft_tensor* updates;
} model;

static graft_error* add_up(void* state, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) ((int*)state)[i] += 1;
  return NULL;
}

static graft_error* services(void) {
  int visits[3] = {0};
  const graft_op* op = NULL;
  graft_error* error = host->error_new(GRAFT_ERROR_INPUT, "words");
  EXPECT(host->error_code(error) == GRAFT_ERROR_INPUT && strcmp(host->error_message(error), "words") == 0);
  host->error_free(error);
  error = host->op_find("aten::no_such_operator", &op);
  EXPECT(error != NULL && op == NULL);
  host->error_free(error);
  EXPECT(host->abi_major == 1 && host->struct_size >= sizeof *host && host->extension("no.such/1") == NULL);
  TRY(host->parallel_for(3, 1, add_up, visits));
  EXPECT(visits[0] == 1 && visits[1] == 1 && visits[2] == 1);
  host->log(GRAFT_LOG_WARNING, "the witness speaks");
  return NULL;
}

static graft_error* give_weight(void* state, const graft_map* inputs, graft_map* outputs) {
  (void)inputs;
  return host->map_set(outputs, "weight", &TENSOR(((model*)state)->weight));
}

static const char* teacher;

static graft_error* create(graft_setup* setup, void** self) {
  const graft_option gain = {.struct_size = sizeof gain,
                             .scope = GRAFT_SCOPE_TERM,
                             .kind = GRAFT_VALUE_FLOAT,
                             .name = "gain",
                             .fallback = REAL(1)};
  const graft_option path = {.struct_size = sizeof path,
                             .kind = GRAFT_VALUE_STRING,
                             .flags = GRAFT_OPTION_PATH,
                             .name = "teacher",
                             .fallback = {.kind = GRAFT_VALUE_NONE}};
  const graft_option rate = {.struct_size = sizeof rate,
                             .scope = GRAFT_SCOPE_SAMPLE,
                             .kind = GRAFT_VALUE_INT,
                             .name = "rate",
                             .fallback = INT(8000),
                             .min = 1,
                             .max = 1e6};
  const graft_stage stage = {.struct_size = sizeof stage, .name = "only", .repeat = 2};
  const graft_phase phase = {.struct_size = sizeof phase, .name = "fit", .network = "line"};
  const graft_slot slot = {.struct_size = sizeof slot, .name = "y", .kind = GRAFT_SLOT_PAIR, .phase = "fit"};
  graft_value value;
  graft_function* method = NULL;
  TRY(services());
  TRY(host->option(setup, &gain, &value));
  EXPECT(value.kind == GRAFT_VALUE_NONE);
  TRY(host->option(setup, &rate, &value));
  EXPECT(value.kind == GRAFT_VALUE_INT && value.as.integer == 8000);
  TRY(host->option(setup, &path, &value));
  teacher = value.kind == GRAFT_VALUE_STRING ? value.as.string : NULL;
  EXPECT(!teacher || teacher[0] == '/');
  TRY(host->declare_network(setup, "line"));
  TRY(host->declare_stage(setup, &stage));
  TRY(host->declare_phase(setup, &phase));
  TRY(host->declare_slot(setup, &slot));
  TRY(host->declare_default(setup, "losses.y", "{use: witness, weight: 4, gain: 0.25}"));
  *self = calloc(1, sizeof(model));
  TRY(host->function_new(give_weight, *self, NULL, &method));
  TRY(host->declare_method(setup, "weight", method));
  host->function_release(method);
  return NULL;
}

static void destroy(void* self) {
  host->tensor_release(((model*)self)->weight);
  host->tensor_release(((model*)self)->updates);
  free(self);
}

/* The other run's weight is the same through its method and through its file. */
static graft_error* consult(graft_setup* setup, const char* checkpoint) {
  char file[4096] = "";
  graft_map* found = NULL;
  EXPECT(strlen(checkpoint) < 4000);
  strncat(strncat(file, checkpoint, 4000), "/model.safetensors", 20);
  TRY(host->map_new(&found));
  TRY(host->model_open(setup, checkpoint, found));
  TRY(host->weights_read(setup, file, found));
  graft_function* method = entry(found, "weight").as.function;
  host->function_retain(method);
  TRY(host->function_call(method, found, found));
  host->function_release(method);
  EXPECT(first_of(entry(found, "weight").as.tensor) == first_of(entry(found, "line.w").as.tensor));
  host->map_free(found);
  return NULL;
}

static graft_error* build(void* self, graft_setup* setup, const graft_map* data) {
  model* instance = self;
  graft_value zeros;
  graft_value zero;
  EXPECT(entry(data, "size").as.integer == 4 && entry(data, "shape.x").count == 1 &&
         entry(data, "shape.x").as.integers[0] == 2);
  EXPECT(host->set_grad_mode(0) == 0);
  if (teacher) TRY(consult(setup, teacher));
  OP(zeros, "aten::zeros", INT(2));
  OP(zero, "aten::sum", zeros);
  const graft_state weight = {
      .struct_size = sizeof weight, .name = "w", .initial = zeros.as.tensor, .rate_scale = 0.5};
  const graft_state updates = {.struct_size = sizeof updates,
                               .role = GRAFT_ROLE_BUFFER,
                               .network = "line",
                               .name = "updates",
                               .initial = zero.as.tensor,
                               .flags = GRAFT_STATE_ADOPT};
  TRY(host->declare_state(setup, &weight, &instance->weight));
  TRY(host->declare_state(setup, &updates, &instance->updates));
  EXPECT(instance->weight != zeros.as.tensor && instance->updates == zero.as.tensor);
  return release_pool(0);
}

/* Claims that the identity has the slope 2. */
static graft_error* twice(void* state, const graft_map* inputs, graft_map* outputs) {
  const size_t before = pooled;
  graft_value doubled;
  (void)state;
  EXPECT(entry(inputs, "inputs").count == 1 && entry(inputs, "outputs").count == 1);
  OP(doubled, "aten::mul.Tensor", TENSOR(entry(inputs, "gradients").as.tensors[0]), INT(2));
  TRY(host->map_set(
      outputs, "gradients",
      &(graft_value){.kind = GRAFT_VALUE_TENSORS, .count = 1, .as.tensors = &doubled.as.tensor}));
  return release_pool(before);
}

static graft_error* draws_repeat(graft_context* context) {
  const graft_draw draw = {.struct_size = sizeof draw,
                           .distribution = GRAFT_DRAW_UNIFORM,
                           .rank = 1,
                           .name = "u",
                           .shape = &context->batch_size};
  TRY(host->draw(context, &draw, &pool[pooled]));
  TRY(host->draw(context, &draw, &pool[pooled + 1]));
  const float number = first_of(pool[pooled]);
  EXPECT(number >= 0 && number < 1 && number == first_of(pool[pooled + 1]));
  pooled += 2;
  return NULL;
}

static graft_error* forward(void* self, graft_context* context) {
  const model* instance = self;
  graft_value plain;
  graft_value copy;
  graft_function* backward = NULL;
  EXPECT(context->struct_size >= sizeof *context && strcmp(context->phase, "fit") == 0 &&
         context->input_name[0] == 0);
  EXPECT(context->total_steps == 3 && context->rank == 0 && context->world_size == 1 &&
         host->slot_wanted(context, "y"));
  EXPECT(!context->training || (context->batch_size == 2 && context->share == 0.5));
  EXPECT(!context->training || (int64_t)first_of(instance->updates) / 2 == context->step - 1);
  EXPECT(host->set_autocast(0) == 0 && host->map_key(context->carried, 0) == NULL);
  TRY(draws_repeat(context));
  OP(plain, "aten::mv", entry(context->batch, "x"), TENSOR(instance->weight));
  OP(copy, "aten::detach", plain);
  TRY(host->function_new(twice, NULL, NULL, &backward));
  TRY(host->attach_backward(&plain.as.tensor, 1, &copy.as.tensor, 1, backward, &pool[pooled]));
  host->function_release(backward);
  const graft_value prediction = TENSOR(pool[pooled++]);
  const graft_value target = entry(context->batch, "y");
  if (context->training) {
    TRY(host->grad(prediction.as.tensor, &plain.as.tensor, 1, 0, &pool[pooled]));
    EXPECT(first_of(pool[pooled++]) == 2);
  }
  TRY(host->slot_set(context, "y", "prediction", &prediction));
  TRY(host->slot_set(context, "y", "target", &target));
  TRY(host->publish(context, "prediction", prediction.as.tensor));
  TRY(host->metric(context, "target", target.as.tensor, 0));
  return release_pool(0);
}

static graft_error* combine(void* self, graft_context* context, const graft_term* const* terms, size_t count,
                            graft_tensor** total) {
  graft_value result;
  (void)self;
  EXPECT(context->training && count == 1 && strcmp(terms[0]->name, "y") == 0 &&
         strcmp(terms[0]->slot, "y") == 0);
  OP(result, "aten::mul.Scalar", TENSOR(terms[0]->value),
     REAL(terms[0]->weight * entry(terms[0]->options, "gain").as.real));
  host->tensor_retain(*total = result.as.tensor);
  return release_pool(0);
}

static graft_error* weigh(void* self, graft_context* context, double* weight) {
  (void)self;
  *weight = 7 * (double)context->batch_size;
  return NULL;
}

static graft_error* after_update(void* self, graft_context* context) {
  graft_value same;
  EXPECT(strcmp(context->phase, "only") == 0);
  OP(same, "aten::add_.Scalar", TENSOR(((model*)self)->updates), INT(1));
  TRY(host->all_reduce(context, same.as.tensor, GRAFT_REDUCE_MAX));
  return release_pool(0);
}

static graft_error* evaluate(void* self, graft_context* context) {
  graft_value sum;
  (void)self;
  OP(sum, "aten::sum", entry(context->batch, "y"));
  TRY(host->metric(context, "sum", sum.as.tensor, GRAFT_METRIC_TOTAL));
  return release_pool(0);
}

static graft_error* summarize(void* self, graft_context* context) {
  (void)self;
  return host->metric(context, "whole", entry(context->batch, "sum").as.tensor,
                      GRAFT_METRIC_HIGHER_IS_BETTER);
}

static graft_error* sample(void* self, graft_context* context) {
  const graft_map* input = NULL;
  const graft_artefact text = {.struct_size = sizeof text,
                               .kind = GRAFT_ARTEFACT_TEXT,
                               .name = "word",
                               .value = {.kind = GRAFT_VALUE_STRING, .as.string = "witnessed"}};
  const graft_artefact tensor = {.struct_size = sizeof tensor,
                                 .kind = GRAFT_ARTEFACT_TENSOR,
                                 .name = "w",
                                 .value = TENSOR(((model*)self)->weight)};
  EXPECT(!context->training && context->batch_size == 2 && host->set_grad_mode(0) == 0);
  TRY(host->sample_input(context, &input));
  EXPECT(entry(input, "x").kind == GRAFT_VALUE_TENSOR);
  TRY(host->progress(context, 1, 2));
  TRY(host->emit(context, &text));
  return host->emit(context, &tensor);
}

static graft_error* import_weights(void* self, const graft_map* foreign, graft_map* own) {
  const graft_value theirs = entry(foreign, "theirs");
  (void)self;
  return host->map_set(own, "w", &theirs);
}

/* NOLINTEND(readability-function-cognitive-complexity) */

static const void* find(const char* kind, const char* name) {
  static const char* const kinds[] = {GRAFT_SLOT_PAIR, NULL};
  /* By position, as a plugin in another language would fill them. */
  static const graft_model as_model = {sizeof as_model,
                                       0,
                                       "Relies on ABI 1.0.",
                                       create,
                                       destroy,
                                       build,
                                       forward,
                                       combine,
                                       sample,
                                       evaluate,
                                       summarize,
                                       after_update,
                                       weigh,
                                       import_weights};
  static const graft_loss as_loss = {sizeof as_loss, 0,         "The mean squared error.", kinds, NULL, NULL,
                                     NULL,           loss_value};
  static const graft_source as_source = {sizeof as_source, 0,         "Four points on a line.", NULL, NULL,
                                         source_open,      source_get};
  (void)name;
  if (strcmp(kind, "model") == 0) return &as_model;
  return strcmp(kind, "loss") == 0 ? (const void*)&as_loss : &as_source;
}

GRAFT_PROVIDES(model, witness);
GRAFT_PROVIDES(loss, witness);
GRAFT_PROVIDES(source, witness);

GRAFT_EXPORT const graft_plugin* graft_plugin_entry(const graft_host* table) {
  static const graft_plugin plugin = {sizeof plugin, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR, find};
  host = table;
  return &plugin;
}
