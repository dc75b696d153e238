// Validation and sampling. Neither changes anything that training depends on.
#pragma once

#include "base/means.h"
#include "distributed/group.h"
#include "experiment/calls.h"
#include "runtime/modes.h"

namespace graft::core {

/// Where the results and the progress of a validation or a sampling go. Each member may be empty.
struct SampleSinks {
  /// `part` tells apart the artefacts of different validation batches, or of separate samples.
  std::function<void(const Artefact& artefact, const std::string& part)> artefact;
  /// It may throw Interrupted.
  std::function<void(int64_t done, int64_t total)> progress;
  /// Is told into how many parts an artefact is split, before the first. It may refuse them by throwing.
  std::function<void(const std::string& label, int64_t count)> before_parts = nullptr;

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

/// `eval.batch_size`, or else the samples of one training pass.
int64_t inference_batch_size(const Settings& settings, int ranks);

struct Validation {
  Values metrics;  ///< Under the names of metrics.jsonl.
  std::set<std::string> higher_is_better;
};

/// Each rank takes a part of data.val, and all get the result. If any is interrupted, all throw.
Validation validate(Experiment& experiment, const Group& group, int64_t step, const SampleSinks& sinks = {});

/// Runs the model's sample hook, with `sample.input` once for each file. A file that cannot be used
/// does not stop the others: it returns what was wrong with those. With `separately` it works in batches, and
/// each sample has artefacts of its own, but for texts.
std::vector<std::string> sample(Experiment& experiment, int64_t step, const SampleSinks& sinks,
                                bool separately = false);

/// Runs the sample hook once. Each tensor of `given` stands in for a draw of its name, or is a part of the
/// input.
void sample_rows(Experiment& experiment, int64_t step, const SampleSinks& sinks, IndexRange samples,
                 const NamedTensors& given);

/// Runs the sample hook with `given` as its input, and in place of its random draws of the same names.
void sample_given(Experiment& experiment, const SampleSinks& sinks, const Map& given, int64_t count);

}  // namespace graft::core
