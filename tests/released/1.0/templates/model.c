#include <string.h>

#include "plugin.h"

typedef struct {
  int64_t width;
  graft_tensor* encoder;
  graft_tensor* decoder;
} autoencoder;

/* Reads options and declares the structure. It sees no data. */
static graft_error* create(graft_setup* setup, void** self) {
  const graft_slot slot = {.struct_size = sizeof slot,
                           .name = "reconstruction",
                           .kind = GRAFT_SLOT_PAIR,
                           .help = "The output against the input."};
  graft_value width = INT(16);
  graft_error* error = host->declare_slot(setup, &slot);
  if (!error) error = host->declare_default(setup, "losses.reconstruction", "{use: l2}");
  if (!error)
    error = create_with_option(setup, "width", "Channels in the middle.", &width, sizeof(autoencoder), self);
  if (!error) ((autoencoder*)*self)->width = width.as.integer;
  return error;
}

static void destroy(void* self) {
  autoencoder* model = self;
  host->tensor_release(model->encoder);
  host->tensor_release(model->decoder);
  free(model);
}

static graft_error* declare_weight(graft_setup* setup, const char* name, const int64_t* shape,
                                   graft_tensor** weight) {
  calls run = {0};
  const graft_value noise = CALL(&run, "aten::randn", INTS(4, shape));
  const graft_value initial = CALL(&run, "aten::mul.Scalar", noise, REAL(0.1));
  const graft_state state = {.struct_size = sizeof state, .name = name, .initial = initial.as.tensor};
  if (!run.error) run.error = host->declare_state(setup, &state, weight);
  return finish(&run);
}

/* Declares the parameters, to fit the data. */
static graft_error* build(void* self, graft_setup* setup, const graft_map* data) {
  autoencoder* model = self;
  const graft_value image = entry(data, "shape.image");
  if (image.kind != GRAFT_VALUE_INTS) return host->error_new(GRAFT_ERROR_INPUT, "it needs images");
  const int64_t shape[] = {model->width, image.as.integers[0], 4, 4};
  graft_error* error = declare_weight(setup, "encoder.weight", shape, &model->encoder);
  return error ? error : declare_weight(setup, "decoder.weight", shape, &model->decoder);
}

static graft_value reconstruct(calls* run, const autoencoder* model, graft_value image) {
  const graft_value halved =
      CALL(run, "aten::conv2d", image, TENSOR(model->encoder), TENSOR(NULL), INT(2), INT(1));
  const graft_value code = CALL(run, "aten::silu", halved);
  return CALL(run, "aten::conv_transpose2d.input", code, TENSOR(model->decoder), TENSOR(NULL), INT(2),
              INT(1));
}

/* Fills the slots. The config chooses the losses that read them. */
static graft_error* forward(void* self, graft_context* context) {
  calls run = {0};
  const graft_value image = entry(context->batch, "image");
  const graft_value output = reconstruct(&run, self, image);
  if (!run.error) run.error = host->slot_set(context, "reconstruction", "prediction", &output);
  if (!run.error) run.error = host->slot_set(context, "reconstruction", "target", &image);
  return finish(&run);
}

static graft_error* sample(void* self, graft_context* context) {
  const graft_map* input = NULL;
  calls run = {.error = host->sample_input(context, &input)};
  if (run.error) return run.error;
  const graft_value output = reconstruct(&run, self, entry(input, "image"));
  const graft_value shifted = CALL(&run, "aten::add.Scalar", output, REAL(1));
  const graft_artefact grid = {.struct_size = sizeof grid,
                               .kind = GRAFT_ARTEFACT_IMAGE,
                               .name = "reconstructions",
                               .value = CALL(&run, "aten::div.Scalar", shifted, REAL(2))};
  if (!run.error) run.error = host->emit(context, &grid);
  return finish(&run);
}

static const void* find(const char* kind, const char* name) {
  static const graft_model hooks = {.struct_size = sizeof hooks,
                                    .help = "Halves an image and doubles it again.",
                                    .create = create,
                                    .destroy = destroy,
                                    .build = build,
                                    .forward = forward,
                                    .sample = sample};
  return strcmp(kind, "model") == 0 && strcmp(name, "my_plugin") == 0 ? &hooks : NULL;
}

GRAFT_PROVIDES(model, my_plugin);
