// Running graft as a child process, and reading what it leaves.
#pragma once

#include <sys/types.h>

#include "checkpoint/run_folder.h"
#include "support/support.h"

namespace graft::core {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

struct Outcome {
  int status = -1;  ///< The exit status, or minus the signal that killed it.
  std::string out;
  std::string err;
};

::testing::AssertionResult succeeds(const Outcome& outcome);
/// Exits with `status`, and the error is at most two lines that hold `cause`.
::testing::AssertionResult fails(const Outcome& outcome, int status, const std::string& cause);

/// Waits up to a minute for `condition`.
bool eventually(const std::function<bool()>& condition);

/// It is killed if it outlives this object.
class Process {
 public:
  /// Runs in `folder`, which also holds its cache and data folders. `variables` are "NAME=value".
  Process(const fs::path& folder, const Words& command, const Words& variables = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  void signal(int number) const;
  /// Waits until its standard output holds `text`.
  bool prints(const std::string& text) const;
  /// Its standard output so far.
  std::string output() const { return read_file(logs_ / "out"); }
  Outcome wait();

 private:
  Scratch logs_;
  pid_t pid_;
};

/// Each test has a folder of its own, which is the programs' working directory.
class Workspace : public ::testing::Test {
 protected:
  static Words graft_command(const Words& arguments);
  /// `graft train CONFIG --run-dir RUN ...`. A bare name stands for a config in tests/plugins.
  static Words train_command(const std::string& config, const std::string& run, const Words& more = {});

  Outcome run(const Words& command, const Words& variables = {}) const {
    return Process(here.path(), command, variables).wait();
  }
  Outcome graft(const Words& arguments) const { return run(graft_command(arguments)); }
  Outcome train(const std::string& config, const std::string& run_name, const Words& more = {}) const {
    return run(train_command(config, run_name, more));
  }

  RunFolder folder(const std::string& run_name) const { return {here / run_name}; }
  /// A file of the run's newest checkpoint.
  fs::path newest(const std::string& run_name, const char* file = model_file) const;
  std::string newest_hash(const std::string& run_name, const char* file = model_file) const;
  std::vector<Json> metrics(const std::string& run_name) const;
  /// The values of one metric, from the lines that have it.
  std::vector<double> series(const std::string& run_name, const std::string& name) const;
  /// The largest relative error among the float tensors of two runs' newest checkpoints.
  double distance(const std::string& run_name, const std::string& other) const;

  /// Makes `copy` look as if the run had been killed after saving `step`.
  void copy_up_to(int64_t step, const std::string& run_name, const std::string& copy) const;
  /// The newest checkpoints have the same tensors, byte for byte, and the logs the same metrics, timings
  /// aside.
  void expect_same_results(const std::string& run_name, const std::string& other) const;

  /// Compiles tests/plugins/late.c into `file`, in place if that exists.
  void compile_late_loss(const std::string& file, double factor, const std::string& version = "1.0.0") const;

  /// Copies an example's configs and data into a folder of its name, trains what its smoke config builds on,
  /// and returns that config.
  std::string set_up_example(const std::string& name) const;

  Scratch here;
};

/// The largest relative error among the float32 tensors of `expected`; others must be identical.
double largest_error(const Arrays& got, const Arrays& expected);

std::string smoke_config(const std::string& family = "dcgan");

/// The folders in plugins/examples.
Words examples();

}  // namespace graft::core
