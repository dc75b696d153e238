// The `exported` plugin against PyTorch. tests/families has its resumes, precisions and ranks.
#include <ranges>

#include "exported/exported_support.h"

namespace graft::core {
namespace {

constexpr const char* everything = "path: everything.pt2, task: loss, inputs: [x, tokens]";
constexpr const char* language = "path: language.pt2, task: causal_lm, target: labels";

Words names_in(const Arrays& arrays) {
  Words names;
  for (const auto& [name, array] : arrays) names.push_back(name);
  return names;
}

TEST_F(Exported, TheWholeSchemaTrainsAsInPyTorchAndACheckpointStandsAlone) {
  const std::string file = config(everything, "rows", 6);
  ASSERT_TRUE(succeeds(train(file, "run", {"train.steps=1", "eval.batch_size=5"})));
  const Members original = members_of("everything.pt2");
  fs::remove(here / "everything.pt2");
  ASSERT_TRUE(succeeds(graft({"train", "run", "--resume", "latest", "train.steps=3"})));
  const Json expected = from_pytorch("everything");
  for (const auto& [name, values] : expected.items()) {
    const std::vector<double> got = series("run", name);
    ASSERT_EQ(got.size(), 3) << name;
    for (size_t step = 0; step < 3; ++step) expect_close(got[step], values[step], name);
  }

  const Arrays saved = read_safetensors(newest("run"));
  EXPECT_EQ(saved.at("model.half_gain").dtype(), DType::f32);
  EXPECT_THAT(values_of(saved.at("model.calls")), ElementsAre(3));
  EXPECT_FALSE(saved.contains("model.project.weight"));

  // An export is the module's state_dict, and the archive has the same in its own form.
  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "out.safetensors"})));
  const Arrays exported = read_safetensors(here / "out.safetensors");
  const Json index = Json::parse(original.at("data/weights/model_weights_config.json")).at("config");
  Words names;
  for (const auto& [name, entry] : index.items()) names.push_back(name);
  EXPECT_THAT(names_in(exported), ::testing::UnorderedElementsAreArray(names));
  EXPECT_EQ(exported.at("half_gain").dtype(), DType::bf16);
  EXPECT_TRUE(identical(exported.at("project.weight"), saved.at("model.embed.weight")));

  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "out.pt2"})));
  const Members written = members_of("out.pt2");
  EXPECT_EQ(written.at("models/model.json"), original.at("models/model.json"));
  const Json places = Json::parse(written.at("data/weights/model_weights_config.json")).at("config");
  EXPECT_EQ(places["project.weight"]["path_name"], places["embed.weight"]["path_name"]);
  for (const auto& [name, array] : exported) {
    EXPECT_EQ(written.at("data/weights/" + places[name]["path_name"].get<std::string>()),
              std::string(static_cast<const char*>(array.data()), array.bytes()))
        << name;
  }
  expect_close(evaluated({"run", "--weights", "out.safetensors"}).at("val/loss"),
               series("run", "val/loss").back(), "val/loss");
}

TEST_F(Exported, AFunctionalGraphWithAStaticBatchTrainsAndValidatesAnySize) {
  const std::string file = config("path: static.pt2, task: loss, inputs: [x, tokens]", "rows", 6);
  ASSERT_TRUE(succeeds(train(file, "run", {"eval.batch_size=4"})));
  const Json expected = from_pytorch("static");
  for (const char* name : {"loss/objective", "grad_norm/model"}) {
    for (size_t step = 0; step < 3; ++step)
      expect_close(series("run", name).at(step), expected[name][step], name);
  }
  expect_close(series("run", "val/loss").back(), expected["val/loss"][0], "val/loss");
  EXPECT_TRUE(fails(train(file, "other", {"train.batch_size=4"}), 2,
                    "exported for batches of 6, but this one has 4"));
}

TEST_F(Exported, EachTaskHasPyTorchsMetricsWhateverTheBatches) {
  const std::string dense = "path: dense.pt2, eval_path: dense-eval.pt2, task: ";
  for (const auto& [task, model, data] :
       {std::tuple<std::string, std::string, std::string>{"classification", "path: smoke.pt2", "labelled"},
        {"segmentation", dense + "segmentation", "pictures"},
        {"regression", dense + "regression", "pictures"},
        {"causal_lm", language, "tokens"}}) {
    SCOPED_TRACE(task);
    ASSERT_TRUE(succeeds(train(config(model, data, 2), task,
                               Words{"train.steps=1", "sample.count=2"} +
                                   (task == "classification" ? Words{"model.classes=10"} : Words()))));
    expect_metrics(metrics(task).at(0), from_pytorch(task));
    EXPECT_EQ(list_folder(folder(task).path / "samples").size(), 1);
  }
}

TEST_F(Exported, DiffusionHasPyTorchsLossAndSamples) {
  const std::string file = config(
      "path: denoiser.pt2, task: diffusion, inputs: [x, label], "
      "diffusion: {steps: 20, beta_start: 0.01, beta_end: 0.2, prediction: velocity}",
      "draws", 2);
  ASSERT_TRUE(succeeds(graft({"probe", file, "sample.steps=4", "--weights", "denoiser.safetensors", "--batch",
                              "draws.safetensors", "--out", "got.safetensors"})));
  const Arrays got = read_safetensors(here / "got.safetensors");
  const Json expected = from_pytorch("diffusion");
  for (const auto& [name, values] : expected.items())
    EXPECT_LT(relative_error(got.at(name), floats(got.at(name).shape(), values)), 1e-5) << name;
}

TEST_F(Exported, TokensCountAlikeOverMicroBatchesAndRanks) {
  Members members = members_of("language.pt2");
  std::string& graph = members["models/model.json"];
  const std::string dropout = R"("as_float": 0.2)";
  graph.replace(graph.find(dropout), dropout.size(), R"("as_float": 0.0)");
  write_archive("language.pt2", members);
  const std::string file = config(language, "tokens", 5);
  ASSERT_TRUE(succeeds(train(file, "whole", {"sample.every=0"})));
  ASSERT_TRUE(succeeds(train(file, "split", {"sample.every=0", "train.micro_batch_size=2", "--nproc", "2"})));
  expect_close(series("split", "loss/cross_entropy").at(0), from_pytorch("causal_lm")["val/loss"],
               "the first loss");
  EXPECT_LT(distance("split", "whole"), 1e-5);
}

TEST_F(Exported, LoraTrainsOnlyItsAdaptersAndAnExportMergesThem) {
  here.write("tokenizer.json", R"({"decoder": {"type": "ByteLevel"},
    "model": {"vocab": {"Ġa": 0, "Ġb": 1, "Ġc": 2, "Ġd": 3, "Ġe": 4, "ĠÃ©": 5}}})");
  const std::string file = config(language, "tokens", 5);
  ASSERT_TRUE(succeeds(
      train(file, "run",
            {"model.lora={rank: 2, alpha: 4, match: [qkv, '*.mix', head]}", "model.tokenizer=tokenizer.json",
             "sample.length=20", "sample.prompt_tokens=3", "train.steps=10"})));
  const std::vector<double> perplexities = series("run", "val/perplexity");
  expect_close(perplexities.at(0), from_pytorch("causal_lm")["val/perplexity"], "before training");
  EXPECT_LT(perplexities.back(), 0.5 * perplexities.at(0));
  EXPECT_THAT(read_file(list_folder(folder("run").path / "samples").at(0)),
              ::testing::MatchesRegex("( ([a-e]|é)){23}\n\n( ([a-e]|é)){23}\n"));

  const Arrays saved = read_safetensors(newest("run"));
  EXPECT_EQ(saved.at("model.mix.lora_A").shape(), (Shape{2, 4}));
  EXPECT_EQ(saved.at("model.mix.lora_B").shape(), (Shape{8, 2}));
  const Array& frozen = saved.at("model.qkv.weight");
  const Members members = members_of("language.pt2");
  EXPECT_EQ(std::ranges::count(members | std::views::values,
                               std::string(static_cast<const char*>(frozen.data()), frozen.bytes())),
            1);

  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "merged.pt2"})));
  expect_close(evaluated({file, "model.path=merged.pt2"}).at("val/perplexity"), perplexities.back(),
               "merged.pt2");
  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "merged.pt"})));
  expect_close(evaluated({"run", "--weights", "merged.pt"}).at("val/perplexity"), perplexities.back(),
               "merged.pt");
}

TEST_F(Exported, AGroupTakesATiedWeightByEitherName) {
  ASSERT_TRUE(
      succeeds(train(config(language, "tokens", 5), "run",
                     {"optim.model={momentum: 0.9, groups: {head: {match: [head.weight], frozen: true}}}",
                      "sample.every=0"})));
  EXPECT_THAT(names_in(read_safetensors(newest("run", optimizer_file))),
              ElementsAre("model.mix.bias.momentum", "model.mix.weight.momentum", "model.qkv.bias.momentum",
                          "model.qkv.weight.momentum"));
}

TEST_F(Exported, ANewHeadFollowsTheDataAndLayersDecay) {
  const Words three{"data.train.classes=3", "data.val.classes=3",
                    "checkpoint.every=1",   "checkpoint.keep=0",
                    "train.steps=2",        "optim.model={use: sgd, lr: 0.1, momentum: 0.5}",
                    "model.layer_decay=0.5"};
  ASSERT_TRUE(succeeds(train(smoke_config("exported"), "run", three)));
  const Arrays before = read_safetensors(folder("run").checkpoints().path_of(1) / model_file);
  const Arrays after = read_safetensors(newest("run"));
  const Arrays momenta = read_safetensors(newest("run", optimizer_file));
  EXPECT_EQ(after.at("model.fc.weight").shape(), (Shape{3, 72}));
  for (const auto& [name, scale] : std::map<std::string, float>{{"model.stem.weight", 0.125},
                                                                {"model.blocks.0.bias", 0.25},
                                                                {"model.blocks.2.weight", 0.5},
                                                                {"model.fc.bias", 1}}) {
    std::vector<float> moves = values_of(before.at(name));
    for (size_t i = 0; i < moves.size(); ++i)
      moves[i] = (moves[i] - after.at(name).as<float>()[i]) / (0.1F * scale);
    EXPECT_LT(relative_error(floats(after.at(name).shape(), moves), momenta.at(name + ".momentum")), 1e-3)
        << name;
  }

  ASSERT_TRUE(succeeds(graft({"export", "run", "--out", "three.pt2"})));
  const Json again = evaluated(Words{smoke_config("exported"), "model.path=three.pt2"} + three);
  expect_close(again.at("val/loss"), series("run", "val/loss").back(), "val/loss");
}

TEST_F(Exported, AnotherPluginOpensARunWhoseArchiveIsGone) {
  ASSERT_TRUE(
      succeeds(train(smoke_config("exported"), "teacher", {"model.path=smoke.pt2", "train.steps=2"})));
  fs::remove(here / "smoke.pt2");
  ASSERT_TRUE(succeeds(train("classifier", "student",
                             {"model={plugin: student, teacher: teacher, method: forward}",
                              "data.train.size=16", "data.val.size=16", "train.steps=2", "eval.every=2"})));
  fs::remove_all(here / "teacher");
  expect_close(evaluated({"student"}).at("val/loss"), series("student", "val/loss").back(), "val/loss");
}

TEST_F(Exported, OnlyAPluginThatAsksForItNeedsTheNewAbi) {
  std::map<std::string, std::string> versions;
  for (const Json& file : Json::parse(graft({"plugins", "--json"}).out))
    versions[file.at("name")] = file.at("abi");
  EXPECT_EQ(versions["exported"], "1.2");
  EXPECT_EQ(versions["losses"], "1.0");
  EXPECT_EQ(versions["plain_c"], "1.0");
}

}  // namespace
}  // namespace graft::core
