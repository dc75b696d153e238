// What the training loop must act on between two steps: a stop, a failure, or a request to save or change.
#pragma once

#include "distributed/group.h"
#include "runtime/signals.h"
#include "step/control_flags.h"

namespace graft::core {

/// Between steps, must_stop() and must_stop_now() are the same on all ranks.
struct LoopControl {
  bool must_stop() const { return must_stop_now() || flags.out_of_time; }
  /// There is time to save, but not to validate or sample.
  bool must_stop_now() const { return flags.signal != 0 || flags.abort_step || interrupted || failure; }

  /// For all ranks, when a signal has cut a validation or a sampling short.
  void note_interruption(const Group& group) {
    interrupted = true;
    flags.signal = static_cast<int>(group.all_reduce(stop_signal(), GRAFT_REDUCE_MAX));
  }

  /// If any rank has failed, all throw.
  void throw_if_failed(const Group& group) const {
    group.on_all([&] {
      if (failure) std::rethrow_exception(failure);
    });
  }

  ControlFlags flags;  ///< What the ranks agreed on in the latest step.
  bool interrupted = false;
  /// Bad data, a planned change that failed, or too many skipped updates. It is thrown once the step is
  /// saved.
  std::exception_ptr failure;
};

}  // namespace graft::core
