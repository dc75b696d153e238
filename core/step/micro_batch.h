// Gradient accumulation: a rank's batch, cut into the micro-batches that each make one forward pass.
#pragma once

#include "experiment/calls.h"
#include "step/trained_network.h"

namespace graft::core {

/// A forward pass whose carried tensors a later stage needs, and recomputes by running the pass again.
struct Recomputation {
  const Phase* phase;
  std::shared_ptr<const Buffers::Copy> buffers;  ///< The buffers before that pass.
};

struct MicroBatch {
  Map tensors;
  IndexRange samples;  ///< Its place in the global batch.
  /// Its place among the micro-batches that the ranks work on together, and their size in all.
  IndexRange gathered;
  double share = 0;  ///< Of the global batch's weight.
  Map carried;
  std::vector<Recomputation> recomputations;
};

/// The sizes of the micro-batches of `count` samples, none above `limit` (0: no limit). Ranks whose
/// collectives must pair up need equally many, so there are as many as `most` samples would take.
std::vector<int64_t> micro_batch_sizes(int64_t count, int64_t most, int64_t limit);

/// Applies the transforms on batches first. `round` says which of the step's batches this is. A dry run
/// passes a group of one.
std::vector<MicroBatch> split_batch(const Experiment& experiment, const Group& group, const Batch& batch,
                                    int64_t step, int64_t round);

/// Gives a call its collectives. `gathered` is as in MicroBatch.
void connect_ranks(Call& call, const Group& group, IndexRange gathered);

/// The context of a phase's hooks in current_pass(), without collectives. It also seeds LibTorch's generator.
Call training_call(const Experiment& experiment, TrainedNetworks& networks, MicroBatch& micro_batch,
                   const Phase& phase, int64_t round);

[[noreturn]] void throw_detached_loss(const Phase& phase);

}  // namespace graft::core
