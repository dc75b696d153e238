// Runs graft on the simulated device.
#pragma once

#include "gpu/cases.h"

namespace graft::core {

template <class Base>
class Simulated : public Base {
 protected:
  struct Row {
    int64_t launches = 0;
    int64_t uploads = 0;
    int64_t upload_bytes = 0;
    int64_t downloads = 0;
    int64_t download_bytes = 0;
    int64_t waits = 0;
  };

  static fs::path simulator() { return build_dir() / "tests/gpu/simulated_cuda.so"; }

  void SetUp() override {
    if (!fs::exists(simulator())) GTEST_SKIP() << "the simulated device needs a LibTorch without CUDA";
    Base::SetUp();
  }

  static Words variables() { return {str("LD_PRELOAD=", simulator()), "SIMULATED_CUDA_COUNTS=counts.txt"}; }

  Outcome graft_on_gpu(const Words& arguments) const {
    return this->run(Base::graft_command(arguments + Words{"train.device=cuda"}), variables());
  }
  Outcome train_on_gpu(const std::string& file, const std::string& name, const Words& more,
                       const Words& environment = {}) const {
    return this->run(
        Base::train_command(file, name, Words{"train.device=cuda", "train.deterministic=true"} + more),
        variables() + environment);
  }

  /// Of the latest command, by operator, and under "total".
  std::map<std::string, Row> counts() const {
    std::istringstream table(read_file(this->here / "counts.txt"));
    table.ignore(1000, '\n');
    std::map<std::string, Row> rows;
    for (std::string name; table >> name;) {
      Row& row = rows[name];
      table >> row.launches >> row.uploads >> row.upload_bytes >> row.downloads >> row.download_bytes >>
          row.waits;
    }
    return rows;
  }
};

/// A run of so many steps that neither logs, saves nor validates before its end.
inline Words silent_steps(int64_t steps) {
  return {str("train.steps=", steps), "eval.every=0",   "sample.every=0",
          "log.histograms=0",         "log.every=1000", "checkpoint.every=1000"};
}

}  // namespace graft::core
