// Multi-label data, one logit for two classes, class weights and predictions, in the bundled classifiers.
#include <cmath>
#include <numeric>
#include <set>

#include "base/random.h"
#include "exported/exported_support.h"

namespace graft::core {
namespace {

class ClassTargets : public Exported {
 protected:
  static constexpr int64_t samples = 24;
  static constexpr int64_t classes = 4;

  /// Writes tagged.safetensors: pictures of 16 × 16 with these labels.
  void write_pictures(const Array& labels) const {
    const Array images(DType::f32, {labels.shape()[0], 3, 16, 16});
    Random random(Key(0) / "pictures");
    for (float& value : images.as<float>()) value = static_cast<float>(random.uniform(-9, 9));
    write_safetensors(here / "tagged.safetensors", {{"image", images}, {"label", labels}});
  }

  /// The last class never applies.
  std::vector<float> write_tagged_pictures() const {
    std::vector<float> tags(samples * classes);
    Random random(Key(0) / "tags");
    for (size_t i = 0; i < tags.size(); ++i) tags[i] = i % classes != 3 && random.uniform() < 0.4 ? 1 : 0;
    write_pictures(floats({samples, classes}, tags));
    return tags;
  }

  /// A config for each bundled classifier, on tagged.safetensors.
  Words classifiers() const {
    std::string text = read_file(config("path: smoke.pt2, classes: 4", "tagged", 8));
    const std::string vit =
        "model: {plugin: averaging, patch_size: 8, width: 32, depth: 1, heads: 2, classes: 4}\n"
        "losses: {cross_entropy: {label_smoothing: 0}}";
    return {"config.yaml", here.write("vit.yaml", text.replace(0, text.find('\n'), vit))};
  }

  Arrays predicted(const std::string& run_name, const std::string& input) const {
    EXPECT_TRUE(succeeds(graft({"predict", run_name, "--input", input, "--out", run_name + ".safetensors"})));
    return read_safetensors(here / (run_name + ".safetensors"));
  }

  /// Writes bare.safetensors: the pictures of `file` without their targets.
  std::string without_targets(const std::string& file) const {
    write_safetensors(here / "bare.safetensors", {{"image", read_safetensors(here / file).at("image")}});
    return "bare.safetensors";
  }

  /// The multi-label metrics by their definitions, for probabilities and tags [samples, classes].
  static Json tag_scores(const std::vector<float>& chances, const std::vector<float>& tags) {
    std::array<double, classes> hits{};
    std::array<double, classes> actual{};
    std::array<double, classes> chosen{};
    std::array<double, classes> precisions{};
    std::set<size_t> wrong;
    double loss = 0;
    for (size_t i = 0; i < tags.size(); ++i) {
      const double says = chances[i] > 0.5 ? 1 : 0;
      hits.at(i % classes) += says * tags[i];
      actual.at(i % classes) += tags[i];
      chosen.at(i % classes) += says;
      if (says != tags[i]) wrong.insert(i / classes);
      loss -= std::log(tags[i] == 1 ? chances[i] : 1 - chances[i]);
      double above = 0;
      double right = 0;
      for (size_t other = i % classes; other < tags.size(); other += classes) {
        above += chances[other] >= chances[i] ? 1 : 0;
        right += chances[other] >= chances[i] ? tags[other] : 0;
      }
      precisions.at(i % classes) += tags[i] * right / above;
    }
    double macro = 0;
    double precision = 0;
    for (size_t c = 0; c < 3; ++c) {
      macro += 2 * hits.at(c) / (actual.at(c) + chosen.at(c)) / (chosen[3] > 0 ? 4 : 3);
      precision += precisions.at(c) / actual.at(c) / 3;
    }
    const auto total = [](const auto& values) { return std::reduce(values.begin(), values.end()); };
    const double exact = 1 - (static_cast<double>(wrong.size()) / samples);
    return {{"val/loss", loss / samples / classes},
            {"val/exact_match", exact},
            {"val/confusion/accuracy", exact},
            {"val/micro_f1", 2 * total(hits) / (total(actual) + total(chosen))},
            {"val/macro_f1", macro},
            {"val/confusion/macro_f1", macro},
            {"val/mean_average_precision", precision}};
  }
};

TEST_F(ClassTargets, MultiLabelDataNeedsNoKeyOfTheModel) {
  const std::vector<float> tags = write_tagged_pictures();
  for (const std::string& file : classifiers()) {
    const std::string name = fs::path(file).stem();
    ASSERT_TRUE(succeeds(train(file, name,
                               {"data.train.multi_label=true", "data.val.multi_label=true",
                                "eval.batch_size=5", "metrics.confusion.use=confusion",
                                "optim.model={use: adamw, lr: 0.01}", "train.steps=12", "--nproc", "2"})));
    const Arrays got = predicted(name, without_targets("tagged.safetensors"));
    const std::vector<float> chances = values_of(got.at("probabilities"));
    ASSERT_EQ(chances.size(), tags.size());
    for (size_t i = 0; i < tags.size(); ++i) EXPECT_EQ(got.at("label").as<bool>()[i], chances[i] > 0.5);

    Json expected = tag_scores(chances, tags);
    const Json last = metrics(name).back();
    EXPECT_NEAR(last.at("val/mean_average_precision"), expected["val/mean_average_precision"], 0.01) << name;
    expected.erase("val/mean_average_precision");
    expect_metrics(last, expected);
  }
}

TEST_F(ClassTargets, MultiLabelDataNeverMeetsASoftmax) {
  write_tagged_pictures();
  for (const std::string& file : classifiers())
    EXPECT_TRUE(fails(graft({"eval", file, "model.classes=4"}), 2, "set model.multi_label=true"));
  const Words tagged{"eval", "config.yaml", "model.multi_label=true"};
  EXPECT_TRUE(fails(graft(tagged + Words{"losses.other={use: faulty, slot: classification}"}), 2,
                    "losses.other.use is 'faulty', which needs one class of several"));
  EXPECT_TRUE(
      fails(graft(tagged + Words{"metrics.broken_metric={}"}), 2, "metrics.broken_metric needs one class"));
  write_pictures(floats({2, 4}, {0, 1, 1, 0, 0, -1, 0, 0}));
  EXPECT_TRUE(fails(graft(tagged), 2, "labels lie from 0 to 1, but one is -1"));
}

TEST_F(ClassTargets, BalancedWeightsAreScikitLearns) {
  const Array labels(DType::i64, {8});
  std::ranges::copy(std::array{0, 0, 0, 0, 0, 1, 3, 3}, labels.as<int64_t>().begin());
  write_pictures(labels);
  ASSERT_TRUE(succeeds(train(classifiers()[0], "run", {"losses.cross_entropy.class_weights=balanced"})));
  const Arrays got = predicted("run", without_targets("tagged.safetensors"));
  const std::array weights{8.0 / (3 * 5), 8.0 / 3, 1.0, 8.0 / (3 * 2)};
  double loss = 0;
  for (size_t i = 0; const int64_t label : labels.as<int64_t>()) {
    const auto chances = got.at("probabilities").as<float>().subspan(i * classes, classes);
    loss -= weights.at(label) * std::log(chances[label]) / 8;
    EXPECT_EQ(got.at("label").as<int64_t>()[i], std::ranges::max_element(chances) - chances.begin());
    EXPECT_EQ(got.at("probability").as<float>()[i++], std::ranges::max(chances));
  }
  expect_metrics(metrics("run").back(), {{"val/loss", loss}});
}

TEST_F(ClassTargets, AStepDoesNotDependOnHowItsBatchIsCut) {
  const std::string file = config("path: dense-eval.pt2, task: segmentation", "pictures", 5);
  const Words terms{"losses.cross_entropy.class_weights=[0.2,5,1]",
                    "losses.dice={use: dice, slot: classification}",
                    "losses.focal={use: focal, slot: classification, class_weights: [3, 1, 2]}"};
  ASSERT_TRUE(succeeds(train(file, "whole", terms)));
  ASSERT_TRUE(succeeds(train(file, "cut", terms + Words{"train.micro_batch_size=2", "--nproc", "2"})));
  EXPECT_LT(distance("cut", "whole"), 1e-5);
  expect_close(series("cut", "val/loss").back(), series("whole", "val/loss").back(), "val/loss");
}

TEST_F(ClassTargets, TheFusedCrossEntropyTakesClassWeights) {
  const std::string file = config("path: language.pt2, task: causal_lm, target: labels", "tokens", 5);
  const Words weighted{"data.val=null", "losses.cross_entropy.class_weights=[0.2,5,1,0,2,1]"};
  ASSERT_TRUE(succeeds(train(file, "fused", weighted)));
  ASSERT_TRUE(succeeds(train(
      file, "plain", Words{"losses.cross_entropy={use: focal, slot: classification, gamma: 0}"} + weighted)));
  EXPECT_LT(distance("fused", "plain"), 1e-5);
}

TEST_F(ClassTargets, OneLogitSegmentsTwoClasses) {
  Arrays data = read_safetensors(here / "pictures.safetensors");
  const Array mask(DType::i64, data.at("mask").shape());
  std::ranges::transform(data.at("mask").as<uint8_t>(), mask.as<int64_t>().begin(),
                         [](uint8_t label) { return label == 2 ? 1 : label; });
  write_safetensors(here / "binary.safetensors", {{"image", data.at("image")}, {"mask", mask}});
  const std::string file = config("path: dense-eval.pt2, task: segmentation, classes: 1", "binary", 5);
  ASSERT_TRUE(succeeds(train(file, "run", {"metrics.confusion.use=confusion"})));
  ASSERT_TRUE(
      succeeds(graft({"probe", file, "--weights", "run", "--batch", "binary.safetensors", "--out", "got"})));
  const Arrays probed = read_safetensors(here / "got");
  const std::vector<float> logits = values_of(probed.at("output.logits"));
  const Arrays got = predicted("run", without_targets("binary.safetensors"));

  double loss = 0;
  double counted = 0;
  double right = 0;
  ASSERT_EQ(logits.size(), mask.size());
  for (size_t i = 0; i < logits.size(); ++i) {
    const int64_t label = mask.as<int64_t>()[i];
    const int64_t says = logits[i] > 0 ? 1 : 0;
    EXPECT_EQ(got.at("mask").as<int64_t>()[i], says);
    if (label == 255) continue;
    loss += std::log1p(std::exp(label == 1 ? -logits[i] : logits[i]));
    right += says == label ? 1 : 0;
    ++counted;
  }
  const Json last = metrics("run").back();
  expect_metrics(last, {{"val/loss", loss / counted},
                        {"val/pixel_accuracy", right / counted},
                        {"val/confusion/accuracy", right / counted},
                        {"val/confusion/mean_iou", last.at("val/mean_iou")}});
}

TEST_F(ClassTargets, OtherTasksPredictOrSayThatTheyCannot) {
  const std::string file = config("path: dense-eval.pt2, task: regression", "pictures", 5);
  ASSERT_TRUE(succeeds(train(file, "run", {"train.steps=1"})));
  ASSERT_TRUE(succeeds(
      graft({"probe", file, "--weights", "run", "--batch", "pictures.safetensors", "--out", "got"})));
  const Array expected = read_safetensors(here / "got").at("output.prediction");
  for (float& value : expected.as<float>()) value = std::clamp(value, 0.0F, 1.0F);
  EXPECT_LT(relative_error(predicted("run", without_targets("pictures.safetensors")).at("image"), expected),
            1e-5);

  const std::string other = config("path: language.pt2, task: causal_lm", "tokens", 5);
  EXPECT_TRUE(fails(graft({"predict", other, "--input", "tokens.safetensors", "--out", "no.csv"}), 2,
                    "has no prediction for each input"));
}

}  // namespace
}  // namespace graft::core
