// The chains that the `exported` plugin fuses, against PyTorch in float64. make_chains.py has made the
// archives.
#include "exported/exported_support.h"

namespace graft::core {
namespace {

using ::testing::Contains;
using ::testing::IsSupersetOf;
using ::testing::Pair;

class Fusion : public Exported {
 protected:
  using Calls = std::map<std::string, double>;

  /// How often a step of the profiled run calls each operator.
  Calls calls_in(const std::string& run) const {
    const Json profile = read_json_object(here / run / "profile.json");
    Calls calls;
    for (const Json& row : profile["operators"]) calls[row["name"]] = row["calls"];
    return calls;
  }

  Calls trains_as_in_pytorch(const std::string& name, const char* field) const {
    const std::string file =
        config(str("path: chains-", name, ".pt2, task: loss, inputs: [", field, "]"), "chains", 4);
    EXPECT_TRUE(succeeds(train(file, name, {"optim.model.lr=0.01", "--profile"})));
    const Json expected = read_json_object(here / "chains.json").at(name);
    for (const auto& [metric, values] : expected.items()) {
      const std::vector<double> got = series(name, metric);
      for (size_t step = 0; step < 3; ++step) expect_close(got.at(step), values[step], metric);
    }
    return calls_in(name);
  }
};

TEST_F(Fusion, ConvolutionalBlocks) {
  const Calls calls = trains_as_in_pytorch("convolutional", "image");
  EXPECT_THAT(
      calls,
      IsSupersetOf({Pair("graft::_batch_norm_backward", 6), Pair("graft::_group_norm_backward", 1),
                    Pair("graft::_scale_channels_backward", 2), Pair("graft::_pixel_mean_backward", 1),
                    Pair("graft::_mlp_backward", 1), Pair("aten::sigmoid", 1), Pair("aten::relu_", 1)}));
  EXPECT_THAT(calls, Not(Contains(::testing::Key("aten::mkldnn_convolution"))));
}

TEST_F(Fusion, LeakyRelusKeepTheirSlopes) {
  const Calls calls = trains_as_in_pytorch("leaky", "image");
  EXPECT_THAT(calls,
              IsSupersetOf({Pair("graft::_batch_norm_backward", 1), Pair("graft::_group_norm_backward", 1),
                            Pair("graft::_mlp_backward", 1), Pair("graft::_convolution_backward", 2)}));
  EXPECT_THAT(calls, Not(Contains(::testing::Key(HasSubstr("leaky")))));
}

TEST_F(Fusion, ConvolutionsWithRelusAndResiduals) {
  const Calls calls = trains_as_in_pytorch("convolutions", "image");
  EXPECT_THAT(calls, IsSupersetOf({Pair("graft::_convolution_backward", 4), Pair("aten::silu", 1)}));
  EXPECT_THAT(calls, Not(Contains(::testing::Key(HasSubstr("relu")))));
  EXPECT_THAT(calls, Not(Contains(::testing::Key("AddBackward0"))));
}

TEST_F(Fusion, PartsOfPermutedTensorsAndScaledBranches) {
  const Calls calls = trains_as_in_pytorch("parts", "image");
  // Two tensors are taken apart first, and their five parts permuted. The other three must stay as they are,
  // and so must the padding that is written to or moves something.
  EXPECT_THAT(calls, IsSupersetOf({Pair("UnbindBackward0", 2), Pair("PermuteBackward0", 7),
                                   Pair("SelectBackward0", 6), Pair("aten::pad", 2),
                                   Pair("graft::_scale_channels_backward", 1),
                                   Pair("graft::_rms_norm_backward", 1)}));
  EXPECT_THAT(calls, Not(Contains(::testing::Key("aten::slice_backward"))));
}

TEST_F(Fusion, WrittenOutAttentionAndInstanceNorm) {
  EXPECT_THAT(trains_as_in_pytorch("written-out", "image"),
              IsSupersetOf({Pair("graft::_attention_backward", 4), Pair("graft::attention", 5),
                            Pair("aten::matmul", 16), Pair("graft::_group_norm_backward", 2),
                            Pair("aten::instance_norm", 1)}));
}

TEST_F(Fusion, Llama) {
  const Calls calls = trains_as_in_pytorch("llama", "tokens");
  EXPECT_THAT(calls, IsSupersetOf({Pair("graft::_rms_norm_backward", 3), Pair("graft::_rotary_backward", 2),
                                   Pair("graft::_attention_backward", 1), Pair("graft::_mlp_backward", 1),
                                   Pair("graft::_linear_backward", 5)}));
  EXPECT_THAT(read_file(here / "llama/trace.json"),
              HasSubstr("float32[4, 4, 8, 4], float32[4, 2, 8, 4], float32[4, 2, 8, 4]"))
      << "the keys and values are not repeated";
}

TEST_F(Fusion, Gpt2) {
  const Calls calls = trains_as_in_pytorch("gpt2", "tokens");
  EXPECT_THAT(calls, IsSupersetOf({Pair("graft::_attention_backward", 1), Pair("graft::_mlp_backward", 1),
                                   Pair("graft::_linear_backward", 3)}));
  EXPECT_THAT(calls, Not(Contains(::testing::Key("aten::tanh"))));
}

TEST_F(Fusion, AClassifiersLastBlockEndsOnOneToken) {
  EXPECT_THAT(trains_as_in_pytorch("classifier", "image"),
              IsSupersetOf({Pair("graft::_mlp_backward", 2), Pair("graft::_scale_channels_backward", 4)}));
  const Json events = read_json_object(here / "classifier/trace.json")["traceEvents"];
  EXPECT_TRUE(std::ranges::any_of(events, [](const Json& event) {
    return event["name"] == "graft::mlp" &&
           event["args"]["inputs"].get<std::string>().starts_with("float32[4, 1, 8]");
  }));
}

TEST_F(Fusion, LeavesAloneWhatOnlyResemblesAChain) {
  const Calls calls = trains_as_in_pytorch("near-misses", "image");
  for (const char* name : {"graft::mlp", "graft::rms_norm", "graft::rotary"})
    EXPECT_THAT(calls, Not(Contains(::testing::Key(name))));
  EXPECT_THAT(calls, Contains(::testing::Key("graft::linear")));
  EXPECT_THAT(trains_as_in_pytorch("strided", "image"),
              Not(Contains(::testing::Key("graft::for_convolution"))));
}

TEST_F(Fusion, AModelsOwnAutocastRoundsAsInPyTorch) {
  EXPECT_THAT(trains_as_in_pytorch("autocast", "image"),
              AllOf(Not(Contains(::testing::Key("graft::mlp"))), Contains(Pair("graft::linear", 1))));
}

TEST_F(Fusion, IsOffWithTheKernels) {
  const std::string file = config("path: chains-llama.pt2, task: loss, inputs: [tokens]", "chains", 4);
  ASSERT_TRUE(succeeds(train(file, "run", {"train.kernels=none", "--profile"})));
  EXPECT_THAT(calls_in("run"),
              AllOf(Not(Contains(::testing::Key("graft::mlp"))), Contains(::testing::Key("aten::silu"))));
}

// Focal loss with a gamma of 0 is cross-entropy, but it needs all the logits.
TEST_F(Fusion, OnlyALossThatNeedsThemGetsAllLogits) {
  const std::string file = config("path: gpt2.pt2, task: causal_lm", "sentences", 8);
  ASSERT_TRUE(succeeds(train(file, "few", {"--profile"})));
  ASSERT_TRUE(succeeds(
      train(file, "all", {"losses.cross_entropy.use=focal", "losses.cross_entropy.gamma=0", "--profile"})));
  EXPECT_THAT(calls_in("few"), AllOf(Contains(::testing::Key("graft::_logits_to_gradient")),
                                     Not(Contains(::testing::Key("aten::_log_softmax")))));
  EXPECT_THAT(calls_in("all"), AllOf(Contains(::testing::Key("aten::_log_softmax")),
                                     Contains(::testing::Key("graft::_dropout_factors"))));
  for (const char* metric : {"loss/cross_entropy", "grad_norm/model"})
    expect_close(series("few", metric).at(2), series("all", metric).at(2), metric);
}

}  // namespace
}  // namespace graft::core
