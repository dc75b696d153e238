// Mistakes and failures come back as values, and the program goes on.
#include <sys/wait.h>
#include <unistd.h>

#include "embed/embed_support.h"

namespace graft::core {
namespace {

TEST_F(Embedding, ABatchThatDoesNotFitIsRefusedAndChangesNothing) {
  finish(start(mirror(), "clean"), pairs());
  Embedded session = start(mirror(), "run");
  const embed::Field x = pairs()[0];
  std::array<int64_t, 2> shape{2, 3};
  const auto odd = [&](const std::function<void(DLTensor&)>& spoil) {
    DLTensor tensor{ys.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data()};
    spoil(tensor);
    return std::vector{x, embed::Field("y", tensor)};
  };
  const std::vector<std::pair<std::vector<embed::Field>, std::string>> cases{
      {{x}, "lacks the field 'y'"},
      {{x, x}, "'x' is given twice"},
      {{x, {"yy", ys.data(), {2, 3}}}, "no field 'yy'"},
      {{x, {"", ys.data(), {2, 3}}}, "has no name"},
      {{x, {"y", ys.data(), {2, 2}}}, "'y' is float32[2, 2], but a sample of the model's data is [3]"},
      {{x, {"y", ys.data(), {1, 3}}}, "all must start with the number of samples"},
      {{{"x", xs.data(), {1, 3}}, {"y", ys.data(), {1, 3}}}, "1 samples, but train.batch_size is 2"},
      {{x, {"y", ys.data(), {0, 3}}}, "holds nothing"},
      {odd([](DLTensor& tensor) { tensor.data = nullptr; }), "the pointer is NULL"},
      {odd([](DLTensor& tensor) { tensor.ndim = 0; }), "its ndim is 0"},
      {odd([](DLTensor& tensor) { tensor.byte_offset = 1; }), "not aligned"},
      {odd([](DLTensor& tensor) { tensor.dtype.lanes = 4; }), "4 lanes"},
      {odd([](DLTensor& tensor) { tensor.device = {kDLCUDA, 99}; }), "cuda:99"},
      {odd([](DLTensor& tensor) { tensor.device = {kDLOpenCL, 0}; }), "neither kDLCPU nor kDLCUDA"}};
  for (const auto& [fields, cause] : cases)
    EXPECT_THAT(refusal([&, batch = fields] { session.step(batch); }), is_error(GRAFT_ERROR_INPUT, cause));
  finish(std::move(session), pairs());
  expect_same_results("run", "clean");
}

TEST_F(Embedding, LabelsAndLengthsMustBeWhatTheDataCanHave) {
  const Embedded session =
      start(mirror(), "run", {"data.train.classes=4", "data.train.fields={label: [], text: [-1]}"});
  const auto stepping = [&](const auto& labels, std::array<int32_t, 2> lengths) {
    std::vector<embed::Field> batch = pairs();
    batch.insert(
        batch.end(),
        {{"label", labels.data(), {2}}, {"text", xs.data(), {2, 3}}, {"text_length", lengths.data(), {2}}});
    return refusal([&] { session.step(batch); });
  };
  EXPECT_THAT(stepping(std::array{0, 4}, {3, 1}), HasSubstr("'label' has 4, but it can be no more than 3"));
  EXPECT_THAT(stepping(std::array{0.0, 1.0}, {3, 1}), HasSubstr("must have integers"));
  EXPECT_THAT(stepping(std::array{0, 3}, {4, 1}), HasSubstr("'text_length' has 4"));
  EXPECT_THAT(stepping(std::array{0, 3}, {3, -1}), HasSubstr("'text_length' has -1"));
  EXPECT_EQ(stepping(std::array{-100, 3}, {3, 0}), "no error");
}

TEST_F(Embedding, AnInputThatDoesNotFitIsNamed) {
  const Embedded session = start(smoke_config("averaging"), "run");
  const std::vector<float> values(size_t{32} * 32 * 3);
  const std::vector<uint8_t> bytes(values.size());
  const std::vector<int32_t> integers(values.size());
  const auto predicting = [&](const embed::Field& field) {
    return refusal([&] { session.predict({field}); });
  };
  EXPECT_THAT(predicting({"", values.data(), {3, 32, 32}}), HasSubstr("the first axis counts the samples"));
  EXPECT_THAT(predicting({"", values.data(), {1, 32, 32, 3}}),
              HasSubstr("a sample of the model's data is [3, 32, 32]"));
  EXPECT_THAT(predicting({"", bytes.data(), {1, 3, 32, 32}}), HasSubstr("must be [N, H, W, 3]"));
  EXPECT_THAT(predicting({"", bytes.data(), {32, 32, 3}}), HasSubstr("also when N is 1"));
  EXPECT_THAT(predicting({"", integers.data(), {1, 3, 32, 32}}), HasSubstr("pictures are uint8"));
  EXPECT_THAT(predicting({"images", values.data(), {1, 3, 32, 32}}), HasSubstr("Did you mean 'image'?"));
  EXPECT_THAT(refusal([&] { session.step({{"image", bytes.data(), {1, 3, 32, 32}}}); }),
              HasSubstr("a step takes floats"));
}

TEST_F(Embedding, AFailingPluginLeavesTheProgramAndItsOtherSessionsRunning) {
  finish(start(mirror(), "clean"), pairs());
  Embedded bystander = start(mirror(), "bystander");
  bystander.step(pairs());
  const auto cracked = [](const std::string& hook) {
    return is_error(GRAFT_ERROR_FAILED, "cracked in " + hook);
  };
  for (const std::string hook : {"create", "build"}) {
    EXPECT_THAT(refusal([&] { start(mirror(), hook, {"model.fails_in=" + hook}); }), cracked(hook));
    EXPECT_FALSE(fs::exists(here / hook));
  }
  EXPECT_THAT(refusal([&] { open("clean", {"model.fails_in=predict"}).predict(pairs()); }),
              cracked("predict"));
  EXPECT_THAT(refusal([&] { open("clean", {"model.fails_in=sample"}).sample(0, 2, pairs()); }),
              cracked("sample"));

  Embedded session = start(mirror(), "run", {"model.fails_in=forward"});
  for (int step = 0; step < 2; ++step) session.step(pairs());
  EXPECT_THAT(refusal([&] { session.step(pairs()); }), cracked("forward"));
  EXPECT_THAT(refusal([&] { session.step(pairs()); }), is_error(GRAFT_ERROR_INPUT, "the run has failed"));
  EXPECT_EQ(session.status().is_over, 1);
  session.close();
  EXPECT_EQ(read_json_object(folder("run").status())["state"], "failed");
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(2));

  finish(start(mirror(), "run", {"model.fails_in=never"}, "latest"), pairs());
  finish(std::move(bystander), pairs());
  for (const char* name : {"run", "bystander"}) expect_same_results(name, "clean");
}

TEST_F(Embedding, MisuseIsAnError) {
  const auto of = [](graft_error* error) { return refusal([&] { embed::check(error); }); };
  graft_session* handle = nullptr;
  EXPECT_THAT(of(graft_session_open(nullptr, nullptr, &handle)), HasSubstr("`from` is NULL"));
  EXPECT_THAT(of(graft_session_open("absent", nullptr, &handle)), is_error(GRAFT_ERROR_INPUT, "absent"));
  graft_session_options given{};
  EXPECT_THAT(of(graft_session_open(mirror().c_str(), &given, &handle)), HasSubstr("struct_size of 0"));
  given = {.struct_size = sizeof given, .flags = 64};
  EXPECT_THAT(of(graft_session_open(mirror().c_str(), &given, &handle)), HasSubstr("a later graft"));
  EXPECT_EQ(handle, nullptr);
  EXPECT_THAT(of(graft_session_save(nullptr)), HasSubstr("`session` is NULL"));

  const Embedded training = start(mirror(), "run");
  EXPECT_THAT(of(graft_session_describe(training.get(), nullptr)), HasSubstr("`results` is NULL"));
  EXPECT_THAT(of(graft_session_step(training.get(), nullptr, 2, nullptr)), HasSubstr("`fields` is NULL"));
  EXPECT_THAT(refusal([&] { training.sample(0, 0); }), HasSubstr("cannot make 0 samples"));
  EXPECT_THAT(refusal([&] { start(mirror(), "run", {}, "auto"); }), is_error(GRAFT_ERROR_INPUT, "is locked"));
  training.save();
  EXPECT_THAT(refusal([&] { open("run").step(pairs()); }), HasSubstr("does not train"));
  EXPECT_TRUE(fails(train("mirror", "run", {"--resume", "auto"}), 2, "is locked"));
}

TEST_F(Embedding, ACallThatWouldHangIsRefused) {
  const Embedded other = start(mirror(), "other");
  std::string from_callback;
  embed::Options given = options();
  given.run_dir = here / "run";
  given.log = [&](uint32_t /*level*/, const std::string& /*line*/) {
    from_callback = refusal([&] { other.status(); });
  };
  Embedded::open_training(mirror(), given).close();
  EXPECT_THAT(from_callback, HasSubstr("a log callback"));

  const pid_t child = fork();
  if (child == 0)
    _exit(refusal([&] { other.status(); }).find("child of fork()") == std::string::npos ? 1 : 0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace graft::core
