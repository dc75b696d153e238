// Calls of the model's hooks. Training, dry runs, validation and averaging all set them up here.
#pragma once

#include "experiment/experiment.h"

namespace graft::core {

/// What one forward pass works on.
struct PassInputs {
  bool training;
  const Map* batch;    ///< On the device.
  IndexRange samples;  ///< Their place in the global batch, or in the validation set.
  Map* carried;        ///< What phases leave for later ones.
  Key draws;
};

/// A context for hooks that get no batch.
Call make_call(const Experiment& experiment, int64_t step);
Call make_call(const Experiment& experiment, int64_t step, const PassInputs& inputs);

using TermFilter = std::function<bool(const Term&)>;

/// Runs a phase's forward hook, which fills the slots of the terms that `counts` accepts.
void fill_slots(const Experiment& experiment, Call& call, const Phase& phase, const TermFilter& counts);
/// Calls fill_slots(), and then computes those terms' losses.
std::vector<TermValue> compute_terms(const Experiment& experiment, Call& call, const Phase& phase,
                                     const TermFilter& counts);

/// Brings a batch to the device, and applies the transforms on batches. `call` has the step, the draws and
/// the collectives.
NamedTensors device_batch(const Batch& batch, const TransformChain& transforms, Call call);
/// The same for tensors that are there already.
NamedTensors transform_batch(NamedTensors tensors, IndexRange samples, const TransformChain& transforms,
                             Call call);

/// The samples `part` of a batch's tensors.
Map slice_batch(const NamedTensors& batch, IndexRange part);

/// How much the samples `part` of a batch count: their number, or what the model's `weigh` hook says.
double weight_of(const Experiment& experiment, int64_t step, bool training, const Arrays& batch,
                 IndexRange part);

}  // namespace graft::core
