// The bundled optimizers and schedules, against what tests/references/make_references.py has stored.
#include "support/process.h"

namespace graft::core {
namespace {

/// They were made with AVX2. With other vectors a last bit differs, which can tip a rounding to bf16 and so
/// move the weights by about 1e-3.
bool rounds_like_the_references() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

class BundledRules : public Workspace {
 protected:
  static fs::path stored(const char* file) { return source_dir() / "tests/references" / file; }
  static Json cases(const char* kind) { return read_json_object(stored("expected.json")).at(kind); }

  /// The reference's tensors whose names begin with `prefix`, without it.
  static Arrays reference(const std::string& prefix) {
    Arrays found;
    for (const auto& [name, array] : read_safetensors(stored("optimizers.safetensors"))) {
      if (name.starts_with(prefix)) found.emplace(name.substr(prefix.size()), array);
    }
    return found;
  }

  Outcome descend(const std::string& run_name, const std::string& optim, const Words& more = {}) const {
    return train(stored("bowl.yaml"), run_name, Words{str("optim.model={", optim, '}')} + more);
  }
};

TEST_F(BundledRules, OptimizersAgreeWithTheirReferences) {
  const Json all = cases("optimizers");
  for (const auto& [name, optim] : all.items()) {
    if (name == "muon_bf16" && !rounds_like_the_references()) continue;
    ASSERT_TRUE(succeeds(descend(name, optim)));
    const Arrays weights = read_safetensors(newest(name));
    const Arrays expected = reference(name + ".model.");
    ASSERT_EQ(expected.size(), weights.size());
    double largest = 0;
    for (const auto& [parameter, array] : expected) {
      const double error = relative_error(weights.at("model." + parameter), array);
      EXPECT_LT(error, 1e-5) << name << ' ' << parameter;
      largest = std::max(largest, error);
    }
    std::cout << name << ": " << largest << '\n';
  }
}

TEST_F(BundledRules, SchedulesAgreeWithTheirReferences) {
  const Json all = cases("schedules");
  for (const auto& [name, known] : all.items()) {
    ASSERT_TRUE(succeeds(descend(name, known["config"])));
    const std::vector<double> rates = series(name, "lr/model");
    ASSERT_EQ(rates.size(), known["rates"].size());
    for (size_t i = 0; i < rates.size(); ++i) {
      const double expected = known["rates"][i];
      EXPECT_NEAR(rates[i], expected, 1e-7 * expected) << name << " at step " << i + 1;
    }
  }
}

TEST_F(BundledRules, ExportTheStateOfTheirReferencesByName) {
  for (const std::string name : {"lion", "lamb", "lars", "muon"}) {
    ASSERT_TRUE(succeeds(descend(name, cases("optimizers")[name])));
    ASSERT_TRUE(succeeds(graft({"export", name, "--optimizer", "--out", name + ".safetensors"})));
    const Arrays state = read_safetensors(here / (name + ".safetensors"));
    const Arrays expected = reference(name + ".state.");
    ASSERT_EQ(state.size(), expected.size()) << name;
    EXPECT_LT(largest_error(state, expected), 1e-5) << name;
    std::cout << name << ": " << largest_error(state, expected) << '\n';
  }
}

TEST_F(BundledRules, MuonIteratesInBf16InAMixedPrecisionRun) {
  ASSERT_TRUE(succeeds(descend("asked", cases("optimizers")["muon_bf16"])));
  ASSERT_TRUE(succeeds(descend("mixed", cases("optimizers")["muon"], {"train.precision=bf16"})));
  ASSERT_TRUE(succeeds(descend("plain", cases("optimizers")["muon"])));
  EXPECT_EQ(distance("mixed", "asked"), 0);
  EXPECT_GT(distance("plain", "asked"), 1e-3);
  std::cout << "fp32 against bf16: " << distance("plain", "asked") << '\n';
}

TEST_F(BundledRules, RefuseOptionsThatCannotBeMeant) {
  const std::map<std::string, std::string> causes{
      {"use: lion, betas: [0.9]", "betas must be two numbers"},
      {"use: lars, momentum: 0, nesterov: true", "nesterov needs a momentum"},
      {"use: muon, adamw: {match: [head]}", "'head', which fits no trained parameter"},
      {"schedule: {use: inverse_sqrt, warmup: 5, timescale: 0}", "timescale must be above 0"},
      {"lr: 0.1, schedule: {use: warmup_stable_decay, floor: 0.2}", "the decay would climb"}};
  for (int i = 0; const auto& [optim, cause] : causes) {
    const std::string name = str(i++);
    EXPECT_TRUE(fails(descend(name, optim), 2, cause));
    EXPECT_FALSE(fs::exists(folder(name).metrics()) && !metrics(name).empty()) << optim;
  }
}

/// An optimizer, with a schedule.
class BundledRule : public BundledRules,
                    public ::testing::WithParamInterface<std::pair<const char*, const char*>> {};

TEST_P(BundledRule, GivesTheSameAfterAResumeAndOnTwoRanks) {
  const std::string optim = str("use: ", GetParam().first, ", lr: 0.05, weight_decay: 0.1, ema: {decay: 0.9}",
                                ", schedule: {warmup: 3, use: ", GetParam().second, '}');
  const Words saving{"checkpoint.keep_steps=[7]"};
  ASSERT_TRUE(succeeds(descend("one", optim, saving)));
  copy_up_to(7, "one", "resumed");
  ASSERT_TRUE(succeeds(descend("resumed", optim, saving + Words{"--resume", "auto"})));
  expect_same_results("resumed", "one");

  // The mean of two samples' gradients is rounded alike on one rank and on two.
  for (const std::string sharded : {"false", "true"}) {
    ASSERT_TRUE(
        succeeds(descend(sharded, optim, {"--nproc", "2", "distributed.shard_optimizer=" + sharded})));
    for (const char* file : {model_file, optimizer_file, ema_file}) {
      EXPECT_EQ(largest_error(read_safetensors(newest(sharded, file)), read_safetensors(newest("one", file))),
                0)
          << file << ", sharded: " << sharded;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, BundledRule,
                         ::testing::Values(std::pair("lion", "one_cycle"), std::pair("lamb", "inverse_sqrt"),
                                           std::pair("lars", "one_cycle"),
                                           std::pair("muon", "warmup_stable_decay")),
                         [](const auto& tested) { return tested.param.first; });

}  // namespace
}  // namespace graft::core
