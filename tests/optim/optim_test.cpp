#include "optim/ema.h"
#include "optim/loss_scale.h"
#include "optim/network_optimizer.h"
#include "support/support.h"

namespace graft::core {
namespace {

OptimizerSettings optimizer_settings(const std::string& yaml, int64_t batch_size = 1) {
  Config config(parse_yaml(yaml, "test", "/"));
  OptimizerSettings settings(config.root(), {}, batch_size);
  config.reject_unknown();
  return settings;
}

Variable parameter(const std::string& name, const Shape& shape, const std::vector<float>& values) {
  return {"net", name, to_tensor(floats(shape, values)).clone().requires_grad_()};
}

void expect_rates(const std::string& yaml, Timeline timeline, const std::map<int64_t, double>& rates) {
  for (const auto& [step, rate] : rates)
    EXPECT_NEAR(optimizer_settings(yaml).rate(step, timeline), rate, 1e-12) << yaml << " at step " << step;
}

TEST(Optimizer, MatchesPyTorch) {
  // From torch.optim 2.14.1: five steps from (1, -2, 0.5), each with the gradient sin(w).
  const std::map<std::string, std::vector<float>> expected = {
      {"{use: adam, lr: 0.1, betas: [0.8, 0.9], eps: 1e-3, weight_decay: 0.1}",
       {0.50688708F, -1.4998301F, 0.030431233F}},
      {"{use: adamw, lr: 0.1, weight_decay: 0.1}", {0.46727872F, -1.4108399F, 0.013977073F}},
      {"{use: sgd, lr: 0.1, weight_decay: 0.1}", {-0.016504893F, -0.5344975F, -0.041073669F}},
      {"{use: sgd, lr: 0.1, nesterov: true}", {-0.038133033F, -0.43598205F, -0.044313807F}},
      {"{use: sgd, lr: 0.1, momentum: 0}", {0.62934774F, -1.5188901F, 0.29997417F}},
  };
  for (const auto& [yaml, values] : expected) {
    const Variable weight = parameter("weight", {3}, {1, -2, 0.5});
    NetworkOptimizer optimizer(optimizer_settings(yaml), {weight});
    for (int step = 1; step <= 5; ++step) {
      weight.tensor.mutable_grad() = weight.tensor.detach().sin();
      optimizer.step(optimizer.settings().rate(step, {5, 1}));
    }
    EXPECT_LT(relative_error(to_array(weight.tensor), floats({3}, values)), 1e-6) << yaml;
  }
}

TEST(Optimizer, GroupsSetDecayRateAndFreezing) {
  const std::vector variables{parameter("a.weight", {1, 1}, {1}), parameter("a.bias", {1}, {1}),
                              parameter("b.weight", {1, 1}, {1}), parameter("c.weight", {1, 1}, {1}),
                              parameter("idle", {1, 1}, {1})};
  NetworkOptimizer optimizer(optimizer_settings(R"({use: sgd, momentum: 0, weight_decay: 1, groups: {
      flat: {max_rank: 1, weight_decay: 0}, slow: {match: "b.*", lr_scale: 0.5}, fixed: {match: "c.*", frozen: true}}})"),
                             variables);
  for (const Variable& variable : std::span(variables).first(4))
    variable.tensor.mutable_grad() = variable.tensor.detach().clone();
  optimizer.step(0.25);
  std::vector<float> after;
  after.reserve(variables.size());
  for (const Variable& variable : variables) after.push_back(variable.tensor.item<float>());
  EXPECT_THAT(after, ElementsAre(0.5, 0.75, 0.75, 1, 1));
  EXPECT_THAT(
      input_error([&] { NetworkOptimizer(optimizer_settings("groups: {typo: {match: bias}}"), variables); }),
      HasSubstr("groups.typo takes no parameter"));
}

TEST(Optimizer, TakesGradientsWithOtherStridesAndStalesOldGraphs) {
  const Variable weight = parameter("weight", {2, 2}, {0, 0, 0, 0});
  const Tensor old_graph = weight.tensor.square().sum();
  NetworkOptimizer optimizer(optimizer_settings("use: sgd"), {weight});
  weight.tensor.mutable_grad() = to_tensor(floats({2, 2}, {1, 2, 3, 4})).t();
  optimizer.step(1);
  EXPECT_THAT(values_of(to_array(weight.tensor)), ElementsAre(-1, -3, -2, -4));
  EXPECT_ANY_THROW(old_graph.backward());
}

TEST(Schedule, WarmsUpFromZeroAndDecays) {
  expect_rates("{lr: 1, schedule: {warmup: 4}}", {12, 1}, {{1, 0}, {3, 0.5}, {5, 1}, {12, 1}});
  expect_rates("{lr: 1, schedule: {use: linear, warmup: 4}}", {12, 1},
               {{2, 0.25}, {5, 1}, {9, 0.5}, {12, 0.125}});
  expect_rates("{lr: 1, schedule: {use: cosine, warmup: 1 epoch, floor: 0.2, length: 3 epochs}}", {20, 4},
               {{5, 1}, {9, 0.6}, {13, 0.2}, {20, 0.2}});
  expect_rates("{lr: 1, schedule: {use: multi_step, milestones: [2, 1 epoch]}}", {20, 5},
               {{2, 1}, {3, 0.1}, {5, 0.1}, {6, 0.01}});
  EXPECT_DOUBLE_EQ(optimizer_settings("{lr: 1.5e-4, reference_batch_size: 256}", 4096).rate(1, {1, 1}),
                   2.4e-3);
  EXPECT_THAT(input_error([] { optimizer_settings("{lr: 1.5e-4, schedule: {use: cosine, floor: 5e-4}}"); }),
              HasSubstr("would climb"));
}

TEST(Schedule, CanRunOnAnEpochClock) {
  // Epochs 1, 20, 40, 420 and 800, of 10 steps each.
  expect_rates("{lr: 1.5e-4, schedule: {use: cosine, clock: epoch, warmup: 40 epochs, start: 1e-6}}",
               {8000, 10},
               {{1, 4.725e-6}, {10, 4.725e-6}, {191, 7.55e-5}, {400, 1.5e-4}, {4195, 7.5e-5}, {8000, 0}});
}

TEST(Schedule, CyclicWarmupRestartsAtItsPeak) {
  std::map<int64_t, double> rates;
  for (const double inverse :
       {16.0, 8.0, 16.0 / 3, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 4.0, 5.0, 6.0})
    rates.emplace(std::ssize(rates) + 1, 1 / inverse);
  expect_rates("{lr: 0.25, schedule: {use: cyclic_warmup, warmup: 4, cycle: 2 epochs}}", {18, 3}, rates);
}

TEST(Ema, FollowsEachWarmup) {
  const auto decay_at = [](const char* settings, int64_t count) {
    return optimizer_settings(settings)
        .ema.decay_at(to_tensor(scalar_array(count)).to(at::kDouble))
        .item<double>();
  };
  EXPECT_EQ(decay_at("ema: {decay: 0.9}", 1), 0.9);
  EXPECT_EQ(decay_at("ema: {decay: 0.9, warmup: tensorflow}", 2), 0.25);
  EXPECT_EQ(decay_at("ema: {decay: 0.9, warmup: tensorflow}", 1000), 0.9);
  EXPECT_DOUBLE_EQ(decay_at("ema: {decay: 0.9, warmup: crowsonkb}", 7), 0.75);

  const Variable weight = parameter("weight", {1}, {0});
  Ema ema(optimizer_settings("ema: {decay: 0.75}").ema, {weight});
  weight.tensor.detach().fill_(8);
  NetworkOptimizer(optimizer_settings("{}"), {weight})
      .step(1, &ema);  // Without a gradient, only the average moves.
  ema.swap();
  EXPECT_EQ(weight.tensor.item<float>(), 2);
  ema.swap();
  EXPECT_EQ(weight.tensor.item<float>(), 8);
}

TEST(LossScale, HalvesOnASkipAndDoublesAfterGoodUpdates) {
  const LossScale scale(4, 2);
  std::vector<double> seen;
  for (const bool skipped : {false, true, false, false, true, true, true}) {
    scale.update(to_tensor(floats({}, {skipped ? 1.0F : 0})));
    seen.push_back(scale.value());
  }
  EXPECT_THAT(seen, ElementsAre(4, 2, 2, 4, 2, 1, 1));
}

}  // namespace
}  // namespace graft::core
