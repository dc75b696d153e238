// The models that the tests of the GPU's step run: each family, each example, and each task of `exported`.
#pragma once

#include "support/process.h"

namespace graft::core {

struct ModelCase {
  std::string name;
  /// For `exported`: the model's options, and the file with its data. Without one it trains on generated
  /// pictures.
  std::string exported;
  std::string data;
  /// Overrides that put another loss in the place of one of its own.
  std::string swap;
};

inline std::vector<ModelCase> family_cases() {
  return {{.name = "averaging", .swap = "losses.cross_entropy.use=focal"},
          {.name = "dcgan", .swap = "losses.generator.use=lsgan"},
          {.name = "diffwave", .swap = "losses.noise.use=huber"},
          {.name = "mae", .swap = "losses.reconstruction.use=huber"},
          {.name = "vqgan", .swap = "losses.reconstruction.use=huber"}};
}

inline std::vector<ModelCase> architecture_cases() {
  return {{"resnet", "path: resnet.pt2", "", "losses.cross_entropy.use=focal"},
          {"vit", "path: vit.pt2", "", "losses.cross_entropy.use=focal"},
          {"gpt2", "path: gpt2.pt2, task: causal_lm", "sentences", "losses.cross_entropy.use=focal"}};
}

/// With the architectures, they cover all tasks.
inline std::vector<ModelCase> task_cases() {
  const std::string dense = "path: dense.pt2, eval_path: dense-eval.pt2, task: ";
  return {
      {"segmentation", dense + "segmentation", "pictures", "losses.cross_entropy.use=focal"},
      {"regression", dense + "regression", "pictures", "losses.l2.use=huber"},
      {"diffusion", "path: denoiser.pt2, task: diffusion, inputs: [x, label], diffusion: {steps: 50}",
       "draws", "losses.l2.use=huber"},
      {"loss", "path: static.pt2, task: loss, inputs: [x, tokens]", "rows", "losses.objective.weight=0.5"}};
}

inline std::vector<ModelCase> example_cases() {
  return {{.name = "char_lm", .swap = "losses.next.use=focal"},
          {.name = "contrastive", .swap = "losses.match.use=focal"},
          {.name = "latent_diffusion", .swap = "losses.velocity.use=huber"},
          {.name = "self_distillation", .swap = "losses.probe.use=focal"},
          {.name = "wgan_gp", .swap = "losses.generator.use=lsgan"}};
}

inline std::string case_name(const ::testing::TestParamInfo<ModelCase>& test) { return test.param.name; }

class ModelCaseTest : public Workspace, public ::testing::WithParamInterface<ModelCase> {
 protected:
  void SetUp() override {
    const auto& [name, exported, data, swap] = GetParam();
    if (exported.empty()) {
      config = std::ranges::count(examples(), name) > 0 ? set_up_example(name) : smoke_config(name);
      return;
    }
    fs::copy(source_dir() / "tests/exported/inputs", here.path());
    const std::string source = data.empty() ? "{source: synthetic, samples: 64, size: 16}"
                                            : str("{source: tensors, path: ", data, ".safetensors}");
    config =
        here.write("config.yaml",
                   str("model: {plugin: exported, ", exported, "}\ndata: {train: ", source, ", val: ", source,
                       "}\ntrain: {steps: 10, batch_size: ", data == "rows" ? 6 : 2, "}\n"));
  }

  /// A warm-up, a falling rate, clipping and an EMA on every network.
  Words with_all_state() const {
    Words overrides;
    const std::string plugin = GetParam().exported.empty() ? GetParam().name : "exported";
    const Json components = Json::parse(graft({"plugins", plugin, "--json"}).out);
    for (const Json& stage : components.at(0).at("stages")) {
      for (const Json& phase : stage["phases"]) {
        overrides.push_back(str(
            "optim.", phase["network"].get<std::string>(),
            "={schedule: {use: cosine, warmup: 3}, clip_norm: 0.5, ema: {decay: 0.9, warmup: crowsonkb}}"));
      }
    }
    return overrides;
  }

  /// As `graft set` records it.
  static std::string swap_at(int64_t step) {
    const std::vector<std::string> parts = split(GetParam().swap, '=');
    return str("changes=[{step: ", step, ", set: {", parts[0], ": ", parts[1], "}}]");
  }

  std::string config;
};

}  // namespace graft::core
