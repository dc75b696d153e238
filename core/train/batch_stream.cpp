#include "train/batch_stream.h"

#include "runtime/transfer.h"

namespace graft::core {

BatchStream::BatchStream(Experiment& experiment)
    : experiment_(&experiment),
      data_(&experiment.data.train()),
      order_{Key(experiment.settings().seed), data_->size(), experiment.settings().train.batch_size,
             experiment.data.loader.shuffle},
      bad_samples_(*data_, experiment.data.loader) {
  if (order_.batch_size > order_.size) {
    throw InputError("data.train has ", order_.size, " samples, too few for one batch of ", order_.batch_size,
                     "; lower train.batch_size");
  }
  if (order_.batch_size < experiment.world_size) {
    throw InputError("train.batch_size is ", order_.batch_size, ", which leaves some of the ",
                     experiment.world_size, " ranks without a sample");
  }
}

Batch BatchStream::batch_at(DataPosition position, const ArrayAllocator& allocate) const {
  return training_batch(*data_, order_, position,
                        shard_of(order_.batch_size, experiment_->rank, experiment_->world_size), allocate);
}

void BatchStream::start(int64_t step) {
  step_ = step;
  prefetcher_.reset();
  if (!on_demand_) start_loading();
}

void BatchStream::advance() {
  position_ = order_.advance(position_, experiment_->structure().batches_per_step());
  ++step_;
}

Batch BatchStream::peek() const {
  const std::vector<Batch>& given = experiment_->data.given_batches;
  return given.empty() ? batch_at(position_, {}) : given.front();
}

void BatchStream::start_loading() {
  const auto make = [this, first = position_, allocate = batch_allocator()](int64_t number) {
    return batch_at(order_.advance(first, number), allocate);
  };
  const int64_t count =
      (experiment_->timeline.total_steps - step_) * experiment_->structure().batches_per_step();
  const Hardware& hardware = experiment_->hardware;
  prefetcher_ = std::make_unique<Prefetcher>(make, count, hardware.workers,
                                             hardware.workers * experiment_->data.loader.prefetch,
                                             /*trivial_seconds=*/hardware.device == "cpu" ? 5e-4 : 0);
}

StepBatches BatchStream::next() {
  StepBatches step{experiment_->data.given_batches};
  if (!step.batches.empty()) {
    prefetcher_.reset();  // What it has loaded was for this step.
    return step;
  }
  try {
    if (!prefetcher_) start_loading();
    while (std::ssize(step.batches) < experiment_->structure().batches_per_step()) {
      const std::string reason = bad_samples_.note(step.batches.emplace_back(prefetcher_->next()));
      if (!reason.empty() && !step.failure) step.failure = std::make_exception_ptr(InputError(reason));
    }
  } catch (const std::exception&) {
    if (experiment_->world_size > 1) throw;  // Without a batch, this rank cannot join the step's collectives.
    step.failure = std::current_exception();
  }
  return step;
}

}  // namespace graft::core
