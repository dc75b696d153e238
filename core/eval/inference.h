// What validation and sampling share. Neither changes anything that training depends on.
#pragma once

#include "experiment/calls.h"
#include "runtime/modes.h"

namespace graft::core {

/// Where the results and the progress of a validation or a sampling go. Each member may be empty.
struct SampleSinks {
  /// `part` tells apart the artefacts of different validation batches.
  std::function<void(const Artefact& artefact, const std::string& part)> artefact;
  /// It may throw Interrupted.
  std::function<void(int64_t done, int64_t total)> progress;

  /// Routes the artefacts and progress of `call` to these sinks. This object must outlive the call.
  void connect(Call& call, const std::string& part = "") const {
    call.on_progress = progress;
    call.on_artefact = [this, part](const Artefact& made) {
      if (artefact) artefact(made, part);
    };
  }
};

/// Turns gradients off and autocast on, and restores the buffers at its end.
class InferenceScope {
 public:
  explicit InferenceScope(const Experiment& experiment)
      : buffers_(experiment.buffers()),
        rollback_(buffers_),
        no_gradients_(false),
        precision_({experiment.forward_type()}) {}

 private:
  Buffers buffers_;
  BufferGuard rollback_;
  c10::AutoGradMode no_gradients_;
  PrecisionScope precision_;
};

}  // namespace graft::core
