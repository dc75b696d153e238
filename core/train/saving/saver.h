// Saving in the background: training waits only while the tensors are copied.
#pragma once

#include <functional>
#include <future>

#include "checkpoint/store.h"
#include "tensor/tensor.h"

namespace graft::core {

class Saver {
 public:
  explicit Saver(CheckpointStore store) : store_(std::move(store)) {}

  /// First waits for the previous save. `before_write` runs on the saving thread, and
  /// syncs the files that must not lag behind the checkpoint.
  void save(CheckpointState state, const std::map<std::string, NamedTensors>& files, Retention retention,
            std::function<void()> before_write = {});
  /// Throws the error of a save that has failed.
  void check();
  /// Returns once all is on the disk, or throws.
  void wait();

 private:
  CheckpointStore store_;
  /// Kept from one save to the next, so that copying into it takes no page faults.
  Snapshot staging_;
  std::future<void> writing_;  ///< Last: its destructor waits for the thread, which uses the others.
};

}  // namespace graft::core
