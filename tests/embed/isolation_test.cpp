// Sessions leave each other and their program alone.
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/rand.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <fstream>
#include <future>

#include "embed/embed_support.h"
#include "ops/kernels.h"

namespace graft::core {
namespace {

TEST_F(Embedding, TwoSessionsAtOnceEndAsEachAlone) {
  // They differ in seed, threads, kernels and determinism, and one draws from LibTorch's generator.
  const std::map<std::string, Words> cases{
      {"dcgan", {"train.steps=12", "train.threads=2", "seed=3"}},
      {"averaging",
       {"train.steps=12", "model.dropout=0.2", "train.kernels=none", "train.deterministic=false"}}};
  std::vector<std::future<void>> threads;
  std::map<std::string, std::string> logs{{"dcgan", ""}, {"averaging", ""}};
  std::vector<Embedded> sessions;
  for (const auto& [family, overrides] : cases) {
    ASSERT_TRUE(succeeds(train(smoke_config(family), family + "-alone", overrides)));
    embed::Options given = options(overrides);
    given.run_dir = here / family;
    given.log = [&log = logs[family]](uint32_t /*level*/, const std::string& line) { log += line + '\n'; };
    sessions.push_back(Embedded::open_training(smoke_config(family), given));
  }
  for (int step = 0; step < 4; ++step) sessions[step % 2].step();
  threads.reserve(sessions.size());
  for (Embedded& session : sessions)
    threads.push_back(std::async(std::launch::async, [&] { finish(std::move(session)); }));
  for (std::future<void>& thread : threads) thread.get();

  for (const auto& [family, overrides] : cases) {
    expect_same_results(family, family + "-alone");
    const std::string other = family == "dcgan" ? "averaging" : "dcgan";
    for (const std::string& log : {logs[family], read_file(folder(family).log(0))})
      EXPECT_THAT(log, AllOf(HasSubstr(family), HasSubstr("finished step 12"), Not(HasSubstr(other))));
  }
}

TEST_F(Embedding, TheProgramsOwnLibTorchIsAsItLeftIt) {
  const Words brief{"train.steps=3", "model.dropout=0.2"};
  ASSERT_TRUE(succeeds(train(smoke_config("averaging"), "command", brief)));
  at::set_num_threads(3);
  const auto compute = [] {
    return at::conv2d(at::rand({2, 32, 16, 16}, at::kFloat), at::rand({32, 32, 3, 3}, at::kFloat));
  };
  at::manual_seed(5);
  const at::Tensor first = compute();
  const at::Tensor second = compute();

  at::manual_seed(5);
  c10::set_default_dtype(caffe2::TypeMeta::Make<double>());
  const c10::AutoGradMode no_gradients(false);
  Embedded session = start(smoke_config("averaging"), "program", brief);
  EXPECT_TRUE(compute().equal(first)) << "with its own generator and LibTorch's own kernels";
  session.step();
  EXPECT_TRUE(compute().equal(second));
  EXPECT_FALSE(is_replaced("aten::convolution"));
  EXPECT_FALSE(at::globalContext().deterministicAlgorithms());
  EXPECT_EQ(c10::get_default_dtype_as_scalartype(), at::kDouble);
  EXPECT_EQ(at::get_num_threads(), 3);
  EXPECT_EQ(std::async(std::launch::async, at::get_num_threads).get(), 3);
  finish(std::move(session));
  c10::set_default_dtype(caffe2::TypeMeta::Make<float>());
  expect_same_results("program", "command");
}

/// Each signal's handler, and whether this thread blocks it.
std::vector<std::pair<sighandler_t, int>> signal_state() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::vector<std::pair<sighandler_t, int>> state;
  for (int number = 1; number < SIGRTMIN - 2; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    state.emplace_back(action.sa_handler, sigismember(&blocked, number));
  }
  return state;
}

/// The signals that each blocks. They have the name of the thread that started them.
std::vector<uint64_t> masks_of_grafts_threads() {
  std::vector<uint64_t> masks;
  for (const fs::path& thread : list_folder("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(thread / "status"), status, '\0');
    if (status.starts_with("Name:\tgraft\n"))
      masks.push_back(std::stoull(status.substr(status.find("SigBlk:") + 7), nullptr, 16));
  }
  return masks;
}

TEST_F(Embedding, SignalsEnvironmentAndOutputStayThePrograms) {
  const auto variables = [] {
    Words all;
    for (char* const* entry = environ; *entry != nullptr; ++entry) {
      if (!std::string_view(*entry).starts_with("__KMP_REGISTERED_LIB")) all.emplace_back(*entry);
    }
    return all;
  };
  const auto signals_before = signal_state();
  const Words variables_before = variables();
  std::srand(1);                     // NOLINT(cert-msc51-cpp, bugprone-random-generator-seed)
  const int expected = std::rand();  // NOLINT(cert-msc50-cpp, misc-predictable-rand)
  std::srand(1);                     // NOLINT(cert-msc51-cpp, bugprone-random-generator-seed)
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  Embedded session =
      start(smoke_config(), "run",
            {"train.steps=12", "train.threads=2", "data.workers=2", "log.reporters=[{use: csv}]"});
  session.step();

  const std::vector<uint64_t> masks = masks_of_grafts_threads();
  finish(std::move(session));

  const std::string failure =
      refusal([&] { start(smoke_config(), "other", {"data.train={source: idx, dataset: absent}"}); });
  EXPECT_EQ(::testing::internal::GetCapturedStdout() + ::testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(failure, AllOf(HasSubstr("could not be fetched"), HasSubstr("fashion-mnist")));
  EXPECT_EQ(folder("run").checkpoints().steps().back(), 12);
  EXPECT_GE(masks.size(), 4) << "its own, OpenMP's and the loader's";
  for (const uint64_t mask : masks) {
    for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGALRM, SIGCHLD, SIGPIPE})
      EXPECT_EQ((mask >> (number - 1)) & 1, 1) << number;
  }
  EXPECT_EQ(signal_state(), signals_before);
  EXPECT_EQ(variables(), variables_before);
  EXPECT_EQ(std::rand(), expected);  // NOLINT(cert-msc50-cpp, misc-predictable-rand)
}

TEST_F(Embedding, TheProgramsLocaleRoundingAndFolderDoNotReachTheRun) {
  struct German : std::numpunct<char> {
   protected:
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const Words brief{"train.steps=1001", "checkpoint.every=1000", "log.every=1000", "optim.model.lr=0.001"};
  const fs::path before = fs::current_path();
  fs::current_path(here.path());
  const std::locale usual = std::locale::global({std::locale(), new German});
  std::fesetround(FE_UPWARD);
  embed::Options given = options(brief);
  given.run_dir = "foreign";
  Embedded session = Embedded::open_training(mirror(), given);
  fs::current_path(before);
  finish(std::move(session), pairs());
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  std::locale::global(usual);

  finish(start(mirror(), "plain", brief), pairs());
  expect_same_results("foreign", "plain");
  EXPECT_THAT(folder("foreign").checkpoints().steps(), ElementsAre(1000, 1001));
  EXPECT_EQ(read_file(folder("foreign").config()), read_file(folder("plain").config()));
}

}  // namespace
}  // namespace graft::core
