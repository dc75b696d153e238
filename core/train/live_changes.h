// Changes to a running job: those planned in the config, and those that `graft set` asks for. Between two
// steps:
//
//   1. Rank 0 takes a request from the run folder and passes it to all ranks.
//   2. Each rank reads the changed config, builds the new components, and makes a dry run of the next step.
//   3. If any of that fails on any rank, all go back to the settings before. Nothing else has been touched.
//   4. Rank 0 adds the change to config.yaml, where a resume finds it, and only then answers.
#pragma once

#include "checkpoint/requests.h"
#include "train/batch_stream.h"
#include "train/saving/checkpointer.h"

namespace graft::core {

class LiveChanges {
 public:
  LiveChanges(RunContext& context, Stepper& stepper, BatchStream& batches, Checkpointer& checkpointer)
      : context_(&context), stepper_(&stepper), batches_(&batches), checkpointer_(&checkpointer) {}

  /// For rank 0: starts accepting `graft set` requests.
  void listen() { queue_.emplace(context_->folder); }
  bool has_requests() const { return queue_ && queue_->has_requests(); }

  /// Whether a change at `step` gives the run another length.
  bool changes_length_at(int64_t step) const;

  /// Applies the changes that are planned for `step`, and then the requests that `control.flags` announces. A
  /// request that fails is refused; a planned change that fails becomes `control.failure`. All ranks must
  /// call it.
  void apply_due(int64_t step, LoopControl& control);

  /// For a run of one rank: tries a change, and adds it to those that are planned for `step`. The settings
  /// stay as they are until then, so that a checkpoint of the step before is what it would have been.
  void schedule(int64_t step, Node settings);

 private:
  void answer_requests(int64_t step);
  /// On all ranks or none: if it throws, everything is as it was. A request is not in the config yet.
  void apply(Change& change, bool is_request);
  /// Tries the settings that have just become active, and returns the checkpoint plan for them.
  CheckpointPlan try_out(const Change& change, const ActiveSettings& before,
                         const std::vector<int64_t>& saved_steps, bool is_request);
  /// Adds a change to the list and to the run's config.yaml, or to neither.
  void record(const Change& change);

  RunContext* context_;
  Stepper* stepper_;
  BatchStream* batches_;
  Checkpointer* checkpointer_;
  std::optional<RequestQueue> queue_;
};

}  // namespace graft::core
