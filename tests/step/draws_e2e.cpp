// A field of the data never replaces a random draw of its name. The probes of peers_e2e.cpp show the
// exception.
#include "base/random.h"
#include "support/process.h"

namespace graft::core {
namespace {

struct NoisyFamily {
  std::string name;
  std::string options;
  std::string field;
  Shape sample;
  Shape noise;
};

class Draws : public Workspace, public ::testing::WithParamInterface<NoisyFamily> {};

TEST_P(Draws, AFieldCalledNoiseChangesNeitherTrainingNorValidation) {
  const NoisyFamily& family = GetParam();
  const auto numbers = [](Shape shape) {
    shape.insert(shape.begin(), 4);
    const Array array(DType::f32, shape);
    Random(Key(0)).fill_uniform(array.as<float>());
    return array;
  };
  Arrays fields{{family.field, numbers(family.sample)}};
  write_safetensors(here / "plain.safetensors", fields);
  fields["noise"] = numbers(family.noise);
  write_safetensors(here / "noisy.safetensors", fields);
  for (const std::string name : {"plain", "noisy"}) {
    here.write(name + ".yaml", str("model: {plugin: ", family.name, ", ", family.options, "}\n",
                                   "data: {train: &data {source: tensors, path: ", name,
                                   ".safetensors}, val: *data}\ntrain: {steps: 2, batch_size: 4}\n"));
    ASSERT_TRUE(succeeds(train(name + ".yaml", name)));
  }
  EXPECT_EQ(newest_hash("noisy"), newest_hash("plain"));
  EXPECT_EQ(series("plain", "val/loss").size(), 2);
  EXPECT_EQ(series("noisy", "val/loss"), series("plain", "val/loss"));
}

INSTANTIATE_TEST_SUITE_P(
    Families, Draws,
    ::testing::Values(
        NoisyFamily{"dcgan",
                    "latent_dim: 4, generator_width: 4, discriminator_width: 4",
                    "image",
                    {3, 16, 16},
                    {4, 1, 1}},
        NoisyFamily{"mae",
                    "patch_size: 4, width: 8, depth: 1, heads: 2, decoder_width: 8, decoder_depth: 1, "
                    "decoder_heads: 2",
                    "image",
                    {3, 16, 16},
                    {16}},
        NoisyFamily{
            "diffwave",
            "wavenet: {residual_channels: 4, skip_channels: 4, blocks: 1}, step_embed_dims: [4, 4, 4]",
            "audio",
            {1, 1024},
            {1, 1024}}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace graft::core
