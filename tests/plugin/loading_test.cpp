// Finding and loading plugins, and calling their hooks.
#include <ATen/dlpack.h>

#include "abi/host_table.h"
#include "plugin/model.h"
#include "support/support.h"

namespace graft::core {
namespace {

fs::path test_plugins(const char* folder) { return build_dir() / "tests/plugins" / folder; }

Node settings(const std::string& yaml) { return parse_yaml(yaml, "test", "/"); }

Tensor tensor(const Shape& shape, const std::vector<float>& values) {
  return to_tensor(floats(shape, values));
}

/// One forward pass of the plugin in C. Returns its error, or "".
std::string forward_with(const std::string& fault) {
  Registry registry({test_plugins("good")});
  Config config(settings("model: {fault: '" + fault + "'}"));
  Model model(registry.load("model", "plain_c"), config.root()["model"], config.root()["sample"]);
  model.build({{"shape.image", {1, 1, 2}}}, {});
  Map batch;
  batch.set("image", tensor({1, 1, 1, 2}, {1, 2}));
  Call call;
  call.batch = &batch;
  call.phase = "model";
  call.wanted = {"copy"};
  try {
    model.forward(call);
  } catch (const Error& error) {
    return error.what();
  }
  call.slots["copy"].tensor("prediction").sum().backward();
  EXPECT_EQ(model.variables()[0].tensor.grad().item<float>(), 3);
  EXPECT_FALSE(model.can_sample());
  return "";
}

TEST(Hooks, GradientsCrossTheBoundaryAndNoHandleLeaks) {
  const int64_t before = live_handles();
  EXPECT_EQ(forward_with("none"), "");
  EXPECT_EQ(live_handles(), before);
}

TEST(Hooks, MistakesGetOneLineThatNamesTheCause) {
  const std::map<std::string, std::string> causes = {
      {"hook", "[plain_c] forward: the moon is in the wrong phase"},
      {"operator", "unknown operator 'aten::conv2dd'. Did you mean 'aten::conv2d'?"},
      {"type", "the argument 'weight' must be Tensor, but it is a string"},
      {"null", "the argument 'weight' must be Tensor, but it is none"},
      {"shape", "aten::conv2d(float32[1, 1, 1, 2], float32[1, 2, 1, 1]): "},
      {"slot", "left the pair slot 'copy' without the tensor 'prediction'"},
      {"pair", "prediction float32[1, 1, 1, 2], target float32[1, 1, 1, 1]"}};
  const int64_t before = live_handles();
  for (const auto& [fault, cause] : causes)
    EXPECT_THAT(forward_with(fault), AllOf(HasSubstr("[plain_c]"), HasSubstr(cause), Not(HasSubstr("\n"))));
  EXPECT_EQ(live_handles(), before);
}

TEST(Loading, AnUnknownNameListsWhatWasFoundAndWhere) {
  Registry registry({test_plugins("good"), test_plugins("bad")});
  EXPECT_THAT(
      input_error([&] { registry.load("model", "plain_d"); }),
      AllOf(HasSubstr("Did you mean 'plain_c'?"),
            HasSubstr(str("plain_c (", test_plugins("good"), "/plain_c.so)")), HasSubstr("Searched: ")));
}

TEST(Loading, UnfitLibrariesAreRefusedWithoutRunningThem) {
  Registry registry({test_plugins("bad")});
  EXPECT_THAT(input_error([&] { registry.load("model", "future"); }),
              HasSubstr("future.so needs plugin ABI 1.99, but this graft has ABI 1.2"));
  EXPECT_THAT(input_error([&] { registry.load("model", "native"); }),
              HasSubstr("links LibTorch 1.13.1, but this graft has LibTorch 2."));
  EXPECT_THAT(input_error([&] { registry.load("model", "ordinary"); }),
              HasSubstr("ordinary.so is not a graft plugin"));
}

TEST(Loading, ALibraryCutAnywhereIsRefused) {
  const Scratch scratch;
  const std::string whole = read_file(test_plugins("good") / "plain_c.so");
  for (size_t length = 4; length < whole.size(); length += 1 + (whole.size() / 200)) {
    scratch.write("plain_c.so", whole.substr(0, length));
    Registry registry({scratch.path(), test_plugins("good")});
    ASSERT_THAT(input_error([&] { registry.load("model", "plain_c"); }), HasSubstr("plain_c.so is truncated"))
        << length;
  }
  scratch.write("plain_c.so", "text");
  EXPECT_THAT(input_error([&] { Registry({scratch.path()}).load("model", "plain_c"); }),
              HasSubstr("is not a shared library"));
}

TEST(Loading, ARewrittenFileIsANewLibraryAndTheOldOneLivesOn) {
  const Scratch scratch;
  std::string bytes = read_file(test_plugins("good") / "plain_c.so");
  const fs::path path = scratch.write("plain_c.so", bytes);
  const Component before = Registry({scratch.path()}).load("model", "plain_c");
  File::create(path).write(bytes.replace(bytes.find("A test model"), 6, "A best"));
  const Component after = Registry({scratch.path()}).load("model", "plain_c");
  EXPECT_STREQ(static_cast<const graft_model*>(before.hooks)->help, "A test model in C.");
  EXPECT_STREQ(static_cast<const graft_model*>(after.hooks)->help, "A best model in C.");
}

TEST(Tensors, DlpackViewsShareTheMemory) {
  const Tensor source = tensor({2}, {1, 2});
  DLManagedTensorVersioned* view = nullptr;
  ASSERT_EQ(host_table().tensor_to_dlpack(lend(source), &view), nullptr);
  EXPECT_EQ(view->dl_tensor.data, source.data_ptr());
  view->deleter(view);
}

float loss_of(const std::string& yaml, const char* kind, const NamedTensors& fields) {
  Registry registry({build_dir() / "lib/graft/plugins"});
  Config config(settings(yaml));
  const Loss loss(registry.load("loss", config.root().text("use", "", "")), config.root());
  Map slot;
  for (const auto& [name, value] : fields) slot.set(name, value);
  Call call;
  return loss.compute(call, kind, slot).item<float>();
}

TEST(Losses, AdversarialOnesFollowTheirFormulas) {
  const NamedTensors logits{{"real", tensor({2}, {2, 0})}, {"fake", tensor({2}, {-2, 1})}};
  EXPECT_NEAR(loss_of("use: bce", "critic", logits), 0.410038 + 0.720095, 1e-5);
  EXPECT_NEAR(loss_of("use: bce", "generator", logits), 1.220095, 1e-5);
  EXPECT_EQ(loss_of("use: hinge", "critic", logits), 0.75);
  EXPECT_EQ(loss_of("use: hinge", "generator", logits), 0.5);
  EXPECT_EQ(loss_of("use: lsgan", "critic", logits), 1.75);
  EXPECT_EQ(loss_of("use: lsgan", "generator", logits), 4.5);
  EXPECT_EQ(loss_of("use: bce", "generator", {{"fake", tensor({1}, {-1000})}}), 1000);
}

TEST(Losses, DistancesHonourWeights) {
  NamedTensors pair{{"prediction", tensor({2, 2}, {1, 3, 0, 0})}, {"target", tensor({2, 2}, {0, 0, 2, 2})}};
  EXPECT_EQ(loss_of("use: l1", "pair", pair), 2);
  EXPECT_EQ(loss_of("use: l2", "pair", pair), 4.5);
  pair["weights"] = tensor({2, 1}, {1, 0});
  EXPECT_EQ(loss_of("use: l2", "pair", pair), 5);
  pair["weights"] = tensor({2, 1}, {0, 0});
  EXPECT_EQ(loss_of("use: l1", "pair", pair), 0);
  EXPECT_EQ(loss_of("use: value", "value", {{"value", tensor({}, {7})}}), 7);
}

TEST(Losses, CrossEntropySmoothsAndIgnoresPadding) {
  const NamedTensors slot{{"logits", tensor({2, 2}, {2, 0, 5, 5})},
                          {"labels", tensor({2}, {0, -100}).to(at::kLong)}};
  EXPECT_NEAR(loss_of("use: cross_entropy", "classification", slot), 0.126928, 1e-5);
  EXPECT_NEAR(loss_of("{use: cross_entropy, label_smoothing: 0.2}", "classification", slot), 0.326928, 1e-5);
}

}  // namespace
}  // namespace graft::core
