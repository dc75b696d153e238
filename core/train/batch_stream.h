// This rank's training batches, step by step, loaded ahead on worker threads.
#pragma once

#include "experiment/experiment.h"

namespace graft::core {

struct StepBatches {
  std::vector<Batch> batches;  ///< Structure::batches_per_step() of them.
  std::exception_ptr failure;  ///< Why the run must not train on them, such as too many bad samples.
};

class BatchStream {
 public:
  /// Checks that the data and the ranks suit the batch size.
  explicit BatchStream(Experiment& experiment);

  /// Where the next step's batches begin.
  DataPosition position() const { return position_; }
  /// Call before start().
  void seek(DataPosition position) { position_ = order_.advance(position, 0); }
  /// Starts loading, or starts anew, for the steps after `step`.
  void start(int64_t step);
  /// From now on nothing is loaded before next() asks for it, and DataSets::given_batches take the place of
  /// the loader's whenever there are any.
  void load_on_demand() { on_demand_ = true; }

  /// Returns once no thread reads the data any more.
  void stop() { prefetcher_.reset(); }

  StepBatches next();
  /// Moves the position past what next() gave, once that step is done.
  void advance();
  /// The next step's first batch, which stays in the stream; or the latest that was given.
  Batch peek() const;
  bool can_peek() const { return data_->source().has_samples() || !experiment_->data.given_batches.empty(); }

  int64_t bad_sample_count() const { return bad_samples_.count(); }

 private:
  void start_loading();
  /// Worker threads call it too.
  Batch batch_at(DataPosition position, const ArrayAllocator& allocate) const;

  const Experiment* experiment_;
  const Dataset* data_;
  DataOrder order_;
  DataPosition position_;
  int64_t step_ = 0;  ///< The steps that are done.
  bool on_demand_ = false;
  BadSamples bad_samples_;
  std::unique_ptr<Prefetcher> prefetcher_;  ///< Last, since its threads use the others.
};

}  // namespace graft::core
