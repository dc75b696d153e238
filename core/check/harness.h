// A model in training, without a run folder, for a check to look into. It is for child processes.
#pragma once

#include "check/target.h"
#include "eval/inference.h"
#include "step/stepper.h"

namespace graft::core {

class Harness {
 public:
  /// `before_build` runs once the device is set up.
  explicit Harness(const CheckTarget& target, const std::vector<std::string>& overrides = {},
                   const Ranks& ranks = {}, const std::function<void()>& before_build = {});

  /// This rank's part of a training batch.
  Batch batch(int64_t number);
  /// Takes steps, and returns the means of the last. It throws if an update is skipped.
  Values train(int64_t steps = 1);
  /// Without validation data there are no metrics.
  Values validate();
  std::vector<Artefact> sample();
  /// The hash of every parameter and buffer, by name.
  Json fingerprint() const;

  bool has_regions() const { return stepper_->has_regions(); }
  TrainedNetworks& networks() { return stepper_->networks(); }
  const StepGraphs& graphs() const { return stepper_->graphs(); }

  Experiment experiment;
  Group group;

 private:
  std::unique_ptr<Stepper> stepper_;
  int64_t step_ = 0;
};

/// Runs `body` in two child processes, as the two ranks of a group, and returns what rank 0 does.
Json on_two_ranks(const CheckTarget& target, const std::function<Json(const Ranks&)>& body);

/// The hash of each array, by name.
Json fingerprint_of(const Arrays& arrays);

/// Once every instance is destroyed: throws unless the plugins have released all that they were given.
void expect_no_handles();

/// Throws `complaint` and the names that differ, if any do.
void expect_same(const Json& first, const Json& second, const std::string& complaint);

}  // namespace graft::core
