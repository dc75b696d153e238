// The C++ layer, and through it the host's operators, tensors, autograd, maps and functions.
#include <gmock/gmock.h>
#include <graft/graft.hpp>
#include <gtest/gtest.h>

#include <atomic>

#include "abi/host_table.h"
#include "abi/operator_list.h"
#include "abi/setup.h"
#include "ops/fused.h"
#include "support/support.h"

namespace graft {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Every test also checks that it has given back each handle.
class Sdk : public ::testing::Test {
 protected:
  void SetUp() override {
    core::define_fused_operators();
    graft_plugin_entry(&core::host_table());
    handles_ = core::live_handles();
  }
  void TearDown() override { EXPECT_EQ(core::live_handles(), handles_); }

 private:
  int64_t handles_ = 0;
};

Tensor numbers(const std::vector<float>& values, Ints shape = -1) { return Tensor::from(values, shape); }

TEST_F(Sdk, EveryPromisedOperatorResolves) {
  const core::OperatorList list = core::read_operator_list(core::source_dir() / "sdk/operators.txt");
  for (const std::string& name : list.all) EXPECT_NO_THROW(Op(name.c_str())) << name;
  EXPECT_GT(list.all.size(), 300);
}

TEST_F(Sdk, ArithmeticReadsLikePyTorch) {
  const Tensor x = numbers({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT((2 * x - 1).values<float>(), ElementsAre(1, 3, 5, 7));
  EXPECT_THAT((8 / x[0]).values<float>(), ElementsAre(8, 4));
  EXPECT_THAT(matmul(x, x.t()).values<float>(), ElementsAre(5, 11, 11, 25));
  EXPECT_THAT(x.sum({0}).values<float>(), ElementsAre(4, 6));
  EXPECT_THAT((x > 2).values<int64_t>(), ElementsAre(0, 0, 1, 1));
  EXPECT_EQ(x.mean().item(), 2.5);
  EXPECT_EQ(x.unsqueeze(0).shape(), (Shape{1, 2, 2}));
  EXPECT_TRUE(equal(x, x.clone()));
}

TEST_F(Sdk, ArgumentsAreCoercedByTheSchema) {
  const Tensor x = ones({1, 1, 4, 4});
  EXPECT_EQ(adaptive_avg_pool2d(x, 2).shape(), (Shape{1, 1, 2, 2}));     // A number for int[2].
  EXPECT_EQ(Op("aten::dropout").tensor({x, 0, true}).sum().item(), 16);  // An integer for a float.
  EXPECT_EQ(Op("aten::mul.Tensor").tensor({x.to(DType::bf16), 0.5}).dtype(),
            DType::bf16);                                   // A number does not widen.
  EXPECT_EQ(Op("aten::conv2d").tensor({x, x}).item(), 16);  // Defaults.
  const Tensor table = numbers({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT(table.index({Tensor(), Tensor::from<int64_t>({1})}).values<float>(),
              ElementsAre(2, 4));  // Tensor?[]
  EXPECT_EQ(upsample_nearest2d(x, std::nullopt, {2.0, 2.0}).size(-1), 8);
  EXPECT_EQ(x.contiguous(Format::channels_last).shape(), x.shape());
  EXPECT_EQ(zeros(2, DType::i64, Device::cpu).dtype(), DType::i64);
  EXPECT_NEAR(gelu(ones({}), "tanh").item(), 0.841192, 1e-6);
}

TEST_F(Sdk, SeveralResultsAndLists) {
  const auto [values, indices] = numbers({3, 9, 5}).topk(2);
  EXPECT_THAT(values.values<float>(), ElementsAre(9, 5));
  EXPECT_THAT(indices.values<int64_t>(), ElementsAre(1, 2));
  const std::vector<Tensor> halves = arange(4).chunk(2);
  EXPECT_THAT(cat({halves[1], halves[0]}).values<int64_t>(), ElementsAre(2, 3, 0, 1));
}

TEST_F(Sdk, ComplexTensorsCarryGradients) {
  const Tensor x = numbers({1, 2, 3, 4}).requires_grad_();
  const Tensor spectrum = fft_rfft(x) * std::complex<double>(0, 2);
  EXPECT_EQ(spectrum.dtype(), DType::c64);
  EXPECT_THAT(grad(imag(spectrum)[0], {x})[0].values<float>(), ElementsAre(2, 2, 2, 2));
}

TEST_F(Sdk, MistakesAreNamed) {
  const Tensor x = ones({2, 3});
  EXPECT_THAT([] { Op("aten::sofmax.int"); },
              ThrowsMessage<Error>(HasSubstr("Did you mean 'aten::softmax.int'?")));
  EXPECT_THAT([] { Op("aten::softmax.float"); }, ThrowsMessage<Error>(HasSubstr("Its overloads are")));
  EXPECT_THAT([&] { mm(x, x); }, ThrowsMessage<Error>(HasSubstr("aten::mm(float32[2, 3], float32[2, 3]): ")));
  EXPECT_THAT([&] { Op("aten::softmax.int").tensor({x, 0.5}); },
              ThrowsMessage<Error>(HasSubstr("'dim' must be int, but it is a real number")));
  EXPECT_THAT([&] { Op("aten::softmax.int").tensor({x}); },
              ThrowsMessage<Error>(HasSubstr("'dim' must be int, but it is missing")));
  EXPECT_THAT([&] { Op("aten::relu").tensor({x, x}); },
              ThrowsMessage<Error>(HasSubstr("at most 1 arguments")));
  EXPECT_THAT([&] { cat({x, Tensor()}); }, ThrowsMessage<Error>(HasSubstr("undefined")));
  EXPECT_THAT([] { Tensor().dim(); }, ThrowsMessage<Error>(HasSubstr("undefined")));
  EXPECT_THAT([&] { grad(x, {x}); }, ThrowsMessage<Error>(HasSubstr("no history")));
}

TEST_F(Sdk, SecondDerivatives) {
  const Tensor x = numbers({2}).requires_grad_();
  const Tensor unused = numbers({1}).requires_grad_();
  const std::vector<Tensor> first = grad(x.pow(3), {x, unused}, /*create_graph=*/true);
  EXPECT_EQ(first[0].item(), 12);
  EXPECT_FALSE(first[1].defined());
  EXPECT_EQ(grad(first[0] * first[0], {x})[0].item(), 288);
}

TEST_F(Sdk, GradModeIsScoped) {
  const Tensor x = numbers({2}).requires_grad_();
  {
    const GradMode off(false);
    EXPECT_FALSE((x * x).requires_grad());
  }
  EXPECT_TRUE((x * x).requires_grad());
}

TEST_F(Sdk, CustomBackwardRunsAndIsReleased) {
  const auto witness = std::make_shared<int>();
  {
    const Tensor x = numbers({0.4F, 1.7F}).requires_grad_();
    const Tensor y = with_backward({x}, {x.detach().round()}, [witness](const Backward& given) {
      return std::vector{given.gradients[0] * (given.outputs[0] + 1)};
    })[0];
    EXPECT_THAT(y.values<float>(), ElementsAre(0, 2));
    EXPECT_THAT(grad(y * 10, {x})[0].values<float>(), ElementsAre(10, 30));
    EXPECT_EQ(witness.use_count(), 2);
  }
  EXPECT_EQ(witness.use_count(), 1);
}

TEST_F(Sdk, AFailingBackwardIsAnError) {
  const Tensor x = numbers({1}).requires_grad_();
  const Tensor y = with_backward({x}, {x.detach()}, [](const Backward& /*given*/) -> std::vector<Tensor> {
    throw Error("no way back");
  })[0];
  EXPECT_THAT([&] { grad(y, {x}); }, ThrowsMessage<Error>(HasSubstr("no way back")));
}

TEST_F(Sdk, MapsKeepTheirValues) {
  const Map map;
  map.set("tensor", ones(2));
  map.set("words", std::vector<std::string>{"a", std::string(100, 'b')});
  map.set("shape", Shape{2, 3});
  map.set("text", std::string(100, 'c'));
  map.set("double", Function::of_tensor([](const Tensor& x) { return x * 2; }));
  map.set("tensor", map["tensor"] + 1);

  EXPECT_THAT(map.keys(), ElementsAre("tensor", "words", "shape", "text", "double"));
  EXPECT_THAT(map.function("double")(map["tensor"]).values<float>(), ElementsAre(4, 4));
  EXPECT_THAT(map.texts("words"), ElementsAre("a", std::string(100, 'b')));
  EXPECT_THAT(map.integers("shape"), ElementsAre(2, 3));
  EXPECT_EQ(map.text("text"), std::string(100, 'c'));
  EXPECT_THAT([&] { map["image"]; },
              ThrowsMessage<Error>(AllOf(HasSubstr("'image'"), HasSubstr("tensor, words"))));
}

TEST_F(Sdk, ASectionHoldsTheKeysBelowItsName) {
  const Map map;
  map.set("data.shape.image", Shape{2, 3});
  map.set("database", 1);
  map.set("data.size", 7);
  EXPECT_THAT(map.section("data").keys(), ElementsAre("shape.image", "size"));
  EXPECT_THAT(map.section("data").section("shape").integers("image"), ElementsAre(2, 3));
  EXPECT_THAT(map.section("absent").keys(), ElementsAre());
}

TEST_F(Sdk, AFunctionKeepsTheModeThatItWasMadeIn) {
  const auto made = [](bool training) {
    const TrainingMode mode(training);
    return Function::of_tensor(nn::Dropout{1});
  };
  for (const bool caller_trains : {false, true}) {
    const TrainingMode mode(caller_trains);
    EXPECT_EQ(made(true)(ones(1)).item(), 0);
    EXPECT_EQ(made(false)(ones(1)).item(), 1);
    EXPECT_EQ(is_training(), caller_trains);
  }
}

TEST_F(Sdk, ACausalTransformerSeesNoLaterToken) {
  const auto seen_by_third_token = [](bool causal) {
    core::Config config({.kind = core::Node::Kind::map});
    graft_setup setup{.options = config.root(),
                      .sample_options = config.root(),
                      .running = graft_setup::Hook::build,
                      .structure = {.networks = {"model"}}};
    const auto net = [&] {
      const GradMode off(false);
      return nn::Transformer(Scope(&setup, ""), {.width = 8, .depth = 2, .heads = 2, .causal = causal});
    }();
    const Tensor x = randn({1, 5, 8}).requires_grad_();
    return (grad(net(x)[0][2].square(), {x})[0] != 0).any(2).values<int64_t>();
  };
  EXPECT_THAT(seen_by_third_token(true), ElementsAre(1, 1, 1, 0, 0));
  EXPECT_THAT(seen_by_third_token(false), ElementsAre(1, 1, 1, 1, 1));
}

TEST_F(Sdk, ParallelForCoversItsRangeAndCarriesErrors) {
  std::atomic<int64_t> sum = 0;
  parallel_for(1000, 10, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) sum += i;
  });
  EXPECT_EQ(sum, 499500);
  const auto fail = [](int64_t /*begin*/, int64_t /*end*/) { throw Error("stuck"); };
  EXPECT_THAT([&] { parallel_for(1000, 10, fail); }, ThrowsMessage<Error>(HasSubstr("stuck")));
}

}  // namespace
}  // namespace graft
