// Why the training loop must end before its last step.
#pragma once

#include "distributed/group.h"
#include "runtime/signals.h"
#include "step/control_flags.h"

namespace graft::core {

/// Between steps, requested() and is_urgent() are the same on all ranks.
struct StopState {
  bool requested() const { return is_urgent() || flags.out_of_time; }
  /// There is time to save, but not to validate or sample.
  bool is_urgent() const { return flags.signal != 0 || flags.abort_step || interrupted || failure; }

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
