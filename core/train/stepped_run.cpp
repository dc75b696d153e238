#include "train/stepped_run.h"

#include "tensor/errors.h"

namespace graft::core {

SteppedRun::SteppedRun(TrainArguments arguments) : arguments_(std::move(arguments)) {
  job_.prepare();
  Trainer& loop = trainer();
  loop.begin(job_.commit(run_log_), nullptr);
  loop.batches_.load_on_demand();
  loop.batches_.start(loop.step_);
  or_fail([&] { loop.settle_step(); });
}

void SteppedRun::require_health() const {
  if (failure_)
    throw InputError("the run has failed, so close the session and resume it. The cause: ", *failure_);
}

void SteppedRun::or_fail(const std::function<void()>& work) {
  require_health();
  try {
    trainer().or_fail(work);
  } catch (const std::exception& error) {
    log::record("error: ", failure_.emplace(describe(error)));
    throw;
  }
}

int64_t SteppedRun::total_steps() {
  Experiment& model = experiment();
  if (!trainer().changes_.changes_length_at(steps_done() + 1)) return model.timeline.total_steps;
  const auto due = std::ranges::equal_range(model.changes, steps_done() + 1, {}, &Change::step);
  return model.timeline.steps(model.settings_after(due).settings.train.steps);
}

std::string SteppedRun::why_over() {
  const Trainer& loop = trainer();
  if (failure_) return "the run has failed: " + *failure_;
  if (loop.control_.flags.out_of_time) return "train.max_time is up";
  if (loop.control_.must_stop()) return "`graft stop` has stopped the run";
  if (!loop.is_finished()) return "";
  if (loop.context_.ends_early)
    return "the run has stopped early, because " + loop.checkpointer_.plan.early_stopping().reason();
  return str("the run has done its ", loop.step_, " steps; set a higher train.steps to go on");
}

void SteppedRun::step(std::vector<Batch> batches) {
  Trainer& loop = trainer();
  or_fail([&] {
    experiment().data.given_batches = std::move(batches);
    loop.control_.flags.has_requests =
        loop.changes_.has_requests();  // Some may have come since the last step.
    loop.next_step();
    loop.settle_step();
    loop.control_.throw_if_failed(loop.context_.group);
  });
}

Values SteppedRun::metrics() {
  Values values = trainer().validation_.metrics;
  or_fail([&] { values.merge(Values(trainer().metrics_.latest())); });
  return values;
}

void SteppedRun::change(Node settings) {
  require_health();
  trainer().changes_.schedule(steps_done() + 1, std::move(settings));
}

void SteppedRun::save() {
  Trainer& loop = trainer();
  or_fail([&] {
    loop.checkpointer_.save_if_due(loop.step_, {.flags = {.save = true}});
    loop.checkpointer_.wait();
  });
}

TrainedNetworks& SteppedRun::networks() {
  require_health();
  return trainer().stepper_.networks();
}

void SteppedRun::end() {
  if (failure_) return;
  if (steps_done() > 0) save();
  const TrainOutcome outcome = trainer().end();
  if (outcome.finished || trainer().control_.must_stop()) {
    job_.log_outcome(outcome);
  } else {
    log::info("closed after step ", outcome.step);
  }
}

}  // namespace graft::core
