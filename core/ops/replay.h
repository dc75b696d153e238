// Runs a recording again: its kernels in stretches, each as one graph, and the host's actions between them.
#pragma once

#include "ops/recording.h"

namespace graft::core {

using Launch = std::function<void()>;

/// Is given what launches a stretch of kernels, and returns what repeats them. Stretches come in their order.
using Capture = std::function<Launch(Launch kernels)>;

/// Into CUDA graphs that share their memory, and so must not run at the same time. A build without CUDA gives
/// an empty function.
Capture cuda_capture();

/// Runs `work`, in which it is an error for a kernel to wait for the GPU. A capture could not recover from
/// that.
void without_waits(const std::function<void()>& work);

class Replay {
 public:
  /// With an empty `capture`, each run launches the kernels one by one.
  Replay(Recording recording, const Capture& capture);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  /// For current_pass().
  void run() const;
  /// "210 operators in 4 graphs"
  const std::string& summary() const { return summary_; }

 private:
  void launch(size_t entry);

  Recording recording_;
  std::vector<bool> is_lasting_;                ///< By storage.
  std::vector<std::vector<size_t>> last_uses_;  ///< By entry: the storages to free after it.
  std::vector<Launch> parts_;
  std::string summary_;
};

}  // namespace graft::core
