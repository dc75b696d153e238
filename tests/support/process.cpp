#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <thread>

#include "base/hash.h"
#include "base/system.h"

namespace graft::core {

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

::testing::AssertionResult succeeds(const Outcome& outcome) {
  return ::testing::AssertionResult(outcome.status == 0) << "exit status " << outcome.status << "\n"
                                                         << outcome.out << outcome.err;
}

::testing::AssertionResult fails(const Outcome& outcome, int status, const std::string& cause) {
  const std::string error = outcome.err.substr(std::min(outcome.err.rfind("error: "), outcome.err.size()));
  return ::testing::AssertionResult(outcome.status == status && error.find(cause) != std::string::npos &&
                                    std::ranges::count(error, '\n') <= 2)
         << "wanted status " << status << " and '" << cause << "', got " << outcome.status << "\n"
         << outcome.err;
}

bool eventually(const std::function<bool()>& condition) {
  for (const Stopwatch watch; watch.seconds() < 60;
       std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (condition()) return true;
  }
  return false;
}

Process::Process(const fs::path& folder, const Words& command, const Words& variables) {
  Words words = Words{"/usr/bin/env",
                      "-C",
                      folder,
                      str("XDG_CACHE_HOME=", folder / ".cache"),
                      str("XDG_DATA_HOME=", folder / ".data"),
                      str("GRAFT_PLUGIN_PATH=", build_dir() / "tests/plugins/good")} +
                variables + command;
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, logs_.write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, logs_.write("err", "").c_str(), O_WRONLY, 0);
  const int failure = posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw Error("cannot start ", command[0]);
}

Process::~Process() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const { kill(pid_, number); }

bool Process::prints(const std::string& text) const {
  return eventually([&] { return output().find(text) != std::string::npos; });
}

Outcome Process::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(logs_ / "out"),
          read_file(logs_ / "err")};
}

Words Workspace::graft_command(const Words& arguments) {
  // The variables are for .ci/same-plugins and tests/gpu/check.
  const std::string other = environment("GRAFT_UNDER_TEST");
  const std::string overrides = environment("GRAFT_TEST_OVERRIDES");
  const bool computes = !arguments.empty() && (arguments[0] == "train" || arguments[0] == "probe");
  return Words{other.empty() ? str(build_dir(), "/bin/graft") : other} + arguments +
         (computes && !overrides.empty() ? split(overrides, ' ') : Words());
}

Words Workspace::train_command(const std::string& config, const std::string& run, const Words& more) {
  const bool bare = config.find_first_of("./") == std::string::npos;
  // Tests run side by side, so each takes one thread.
  return graft_command({"train", bare ? str(source_dir(), "/tests/plugins/", config, ".yaml") : config,
                        "--run-dir", run, "train.threads=1"}) +
         more;
}

fs::path Workspace::newest(const std::string& run_name, const char* file) const {
  const CheckpointStore store = folder(run_name).checkpoints();
  if (store.steps().empty()) throw Error(run_name, " has no checkpoint");
  return store.path_of(store.steps().back()) / file;
}

std::string Workspace::newest_hash(const std::string& run_name, const char* file) const {
  return hash_of(File::read(newest(run_name, file)));
}

std::vector<Json> Workspace::metrics(const std::string& run_name) const {
  std::vector<Json> lines;
  for (const std::string& line : split(read_file(folder(run_name).metrics()), '\n')) {
    if (!line.empty()) lines.push_back(Json::parse(line));
  }
  return lines;
}

std::vector<double> Workspace::series(const std::string& run_name, const std::string& name) const {
  std::vector<double> values;
  for (const Json& line : metrics(run_name)) {
    if (line.contains(name)) values.push_back(line[name]);
  }
  return values;
}

void Workspace::copy_up_to(int64_t step, const std::string& run_name, const std::string& copy) const {
  fs::copy(here / run_name, here / copy, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  const CheckpointStore store = folder(copy).checkpoints();
  for (const int64_t later : store.steps()) {
    if (later > step) fs::remove_all(store.path_of(later));
  }
}

void Workspace::expect_same_results(const std::string& run_name, const std::string& other) const {
  for (const char* file : {model_file, optimizer_file, ema_file}) {
    if (file == std::string_view(ema_file) && !fs::exists(newest(run_name, file)) &&
        !fs::exists(newest(other, file)))
      continue;
    EXPECT_EQ(newest_hash(run_name, file), newest_hash(other, file)) << run_name << ' ' << file;
  }
  const auto results = [&](const std::string& name) {
    std::vector<Json> lines = metrics(name);
    for (Json& line : lines) {
      for (const std::string& key : keys_of(line)) {
        if (key.starts_with("perf/")) line.erase(key);
      }
    }
    return lines;
  };
  EXPECT_EQ(results(run_name), results(other)) << run_name;
}

void Workspace::compile_late_loss(const std::string& file, double factor, const std::string& version) const {
  make_folder((here / file).parent_path());
  ASSERT_TRUE(succeeds(
      run({C_COMPILER, "-shared", "-fPIC", "-I", source_dir() / "sdk/include", str("-DFACTOR=", factor),
           "-DGRAFT_PLUGIN_NAME=\"late\"", str("-DGRAFT_PLUGIN_VERSION=\"", version, '"'),
           source_dir() / "tests/plugins/late.c", "-o", "compiled.so"})));
  File::create(here / file).write(read_file(here / "compiled.so"));
}

std::string Workspace::set_up_example(const std::string& name) const {
  make_folder(here / name / "build");  // The configs' plugin_path. The plugin itself is among the tests'.
  for (const fs::path& file : list_folder(source_dir() / "plugins/examples" / name)) {
    if (matches("*.yaml", file.filename()) || matches("smoke*", file.filename())) fs::copy(file, here / name);
    if (matches("smoke-*.yaml", file.filename())) {
      EXPECT_TRUE(succeeds(train(file, here / name / "runs" / file.stem())));
    }
  }
  return here / name / "smoke.yaml";
}

double largest_error(const Arrays& got, const Arrays& expected) {
  double largest = 0;
  for (const auto& [name, array] : expected) {
    const double mismatch = identical(got.at(name), array) ? 0 : INFINITY;
    const double error = array.dtype() == DType::f32 ? relative_error(got.at(name), array) : mismatch;
    largest = std::isnan(error) ? INFINITY : std::max(largest, error);
  }
  return largest;
}

double Workspace::distance(const std::string& run_name, const std::string& other) const {
  return largest_error(read_safetensors(newest(run_name)), read_safetensors(newest(other)));
}

std::string smoke_config(const std::string& family) {
  return source_dir() / "configs" / family / "smoke.yaml";
}

Words examples() {
  Words names;
  for (const fs::path& folder : list_folder(source_dir() / "plugins/examples")) {
    if (fs::is_directory(folder)) names.push_back(folder.filename());
  }
  return names;
}

}  // namespace graft::core
