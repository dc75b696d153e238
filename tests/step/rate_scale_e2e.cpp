// The factors that a model puts on its parameters' learning rates.
#include "support/process.h"

namespace graft::core {
namespace {

using RateScales = Workspace;

TEST_F(RateScales, MultiplyTheRateAndZeroHoldsAParameterStill) {
  here.write("rates.yaml",
             "model: {plugin: rates}\ndata: {train: {source: synthetic, size: 4}}\n"
             "train: {steps: 2, batch_size: 2}\n");
  for (const std::string optimizer : {"use: sgd, momentum: 0", "use: adam"}) {
    const std::string name = optimizer.substr(5, 3);
    ASSERT_TRUE(succeeds(train("rates.yaml", name, {str("optim.model={lr: 0.25, ", optimizer, '}')})));
    const Arrays weights = read_safetensors(newest(name));
    EXPECT_NEAR(values_of(weights.at("model.full"))[0], 0.5, 1e-5);
    EXPECT_NEAR(values_of(weights.at("model.half"))[0], 0.75, 1e-5);
    EXPECT_EQ(values_of(weights.at("model.still"))[0], 1);
  }
}

}  // namespace
}  // namespace graft::core
