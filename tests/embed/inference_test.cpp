// Predictions and samples on the caller's tensors.
#include "base/random.h"
#include "embed/embed_support.h"
#include "image/image.h"

namespace graft::core {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

TEST_F(Embedding, PicturesGetThePredictionsOfTheirFiles) {
  ASSERT_TRUE(
      succeeds(train(smoke_config("averaging"), "run", {"train.steps=20", "optim.model.ema.decay=0.9"})));
  const Array pixels(DType::u8, {3, 40, 56, 3});
  Random random(Key(1));
  for (uint8_t& value : pixels.as<uint8_t>()) value = static_cast<uint8_t>(random.uniform(0, 255));
  for (int64_t i = 0; i < 3; ++i) here.write(str("pictures/", i, ".png"), encode_png(Image(pixels[i])));

  std::vector<std::vector<float>> by_weights;
  for (const bool no_ema : {false, true}) {
    const std::string out = str(no_ema, ".safetensors");
    ASSERT_TRUE(
        succeeds(graft(Words{"predict", "run", "train.threads=1", "--input", "pictures", "--out", out} +
                       (no_ema ? Words{"--no-ema"} : Words()))));
    embed::Options given = options();
    given.no_ema = no_ema;
    const embed::Field pictures("", pixels.as<uint8_t>().data(), pixels.shape());
    const embed::Results results = Embedded::open(here / "run", given).predict({pictures});
    const Arrays expected = read_safetensors(here / out);
    EXPECT_EQ(by_weights.emplace_back(result_values(results, "probabilities")),
              values_of(expected.at("probabilities")));
    EXPECT_EQ(result_values<int64_t>(results, "label"), values_of<int64_t>(expected.at("label")));

    given.run_dir = here / "run";
    given.resume = "latest";
    const Embedded training = Embedded::open_training(here / "run", given);
    EXPECT_EQ(result_values(training.predict({pictures}), "probabilities"), by_weights.back());
  }
  EXPECT_NE(by_weights[0], by_weights[1]);
}

TEST_F(Embedding, AFieldIsNotCopiedAndAResultSharesNothing) {
  finish(start(mirror(), "run"), pairs());
  std::optional<embed::Results> results;
  {
    const Embedded session = open("run");
    results = session.predict({{"x", xs.data(), {2, 3}}});
    EXPECT_EQ(results->values<int64_t>("address")[0], reinterpret_cast<int64_t>(xs.data()));
    const embed::Results one = session.predict({{"x", xs.data(), {1, 3}}});
    for (const char* name : {"x", "gain"}) std::ranges::fill(one.values<float>(name), 0);
    EXPECT_EQ(result_values(session.predict({{"x", xs.data(), {2, 3}}}), "y"), result_values(*results, "y"));
  }
  DLManagedTensorVersioned* shared = nullptr;
  embed::check(graft_results_share(results->get(), 1, &shared));
  EXPECT_EQ(shared->dl_tensor.data, results->values<float>("x").data);
  results.reset();
  const auto* values = static_cast<const float*>(shared->dl_tensor.data);
  EXPECT_THAT(std::vector(values, values + 6), ElementsAre(1, 2, 3, 4, 5, 6));
  shared->deleter(shared);
}

TEST_F(Embedding, AFieldMayHaveAnyStridesAnOffsetAndDoubles) {
  const Embedded session = start(mirror(), "run");
  std::array<double, 7> stored{0, 1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape{2, 3};
  const auto seen = [&](std::array<int64_t, 2> strides, uint64_t first) {
    const DLTensor tensor{stored.data(), {kDLCPU, 0},    2,        {kDLFloat, 64, 1},
                          shape.data(),  strides.data(), 8 * first};
    return result_values(session.predict({{"x", tensor}}), "x");
  };
  EXPECT_THAT(seen({1, 2}, 1), ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(seen({3, -1}, 2), ElementsAre(2, 1, 0, 5, 4, 3));
  EXPECT_THAT(seen({0, 1}, 4), ElementsAre(4, 5, 6, 4, 5, 6));
}

TEST_F(Embedding, SamplesAreNumberedAndTakeGivenDraws) {
  ASSERT_TRUE(succeeds(train(smoke_config(), "run", {"train.steps=20"})));
  const Embedded session = open("run");
  const embed::Results four = session.sample(0, 4);
  EXPECT_EQ(four.at("grid").kind, GRAFT_ARTEFACT_IMAGE);
  EXPECT_THAT(four.values<float>("grid").shape, ElementsAre(4, 3, 32, 32));
  const std::vector<float> all = result_values(four, "grid");
  const std::vector first_two(all.begin(), all.begin() + (std::ssize(all) / 2));
  const std::vector last_two(all.begin() + (std::ssize(all) / 2), all.end());
  EXPECT_THAT(result_values(session.sample(2, 2), "grid"), Pointwise(FloatNear(1e-5), last_two));
  EXPECT_THAT(first_two, Not(Pointwise(FloatNear(1e-5), last_two)));

  const std::vector<float> noise(32, 0.5);
  const std::vector<float> twins =
      result_values(session.sample(0, 2, {{"noise", noise.data(), {2, 16, 1, 1}}}), "grid");
  const auto middle = twins.begin() + (std::ssize(twins) / 2);
  EXPECT_THAT(std::vector(twins.begin(), middle),
              Pointwise(FloatNear(1e-5), std::vector(middle, twins.end())));
  EXPECT_THAT(refusal([&] { session.sample(0, 2, {{"nose", noise.data(), {2, 16, 1, 1}}}); }),
              is_error(GRAFT_ERROR_INPUT, "no draw named 'nose'"));
  EXPECT_THAT(refusal([&] { session.predict({{"", noise.data(), {2, 16}}}); }),
              is_error(GRAFT_ERROR_INPUT, "no predict hook, but it can sample"));
}

TEST_F(Embedding, ASamplingWorksOnTheFieldsOrElseTheLatestBatch) {
  const Embedded session = start(mirror(), "run");
  const embed::Results given = session.sample(0, 1, {{"x", ys.data(), {1, 3}}});
  EXPECT_THAT(result_values(given, "x"), ElementsAre(2, 4, 6));
  EXPECT_EQ(given.text("note"), "as given");
  EXPECT_THAT(refusal([&] { session.sample(0, 1); }), is_error(GRAFT_ERROR_INPUT, "is external"));
  session.step(pairs());
  EXPECT_THAT(result_values(session.sample(0, 1), "x"), ElementsAre(1, 2, 3));
}

TEST_F(Embedding, InferenceBetweenStepsChangesNoWeight) {
  const Words brief{"train.steps=4", "model.dropout=0.2", "optim.model.ema.decay=0.9"};
  finish(start(smoke_config("averaging"), "plain", brief));
  Embedded session = start(smoke_config("averaging"), "watched", brief);
  const std::vector<float> image(size_t{3} * 32 * 32, 0.5);
  while (session.status().is_over == 0) {
    session.predict({{"image", image.data(), {1, 3, 32, 32}}});
    session.sample(0, 3);
    session.step();
  }
  session.close();
  expect_same_results("watched", "plain");
}

}  // namespace
}  // namespace graft::core
