#include "train/stepped_run.h"

#include "tensor/errors.h"

namespace graft::core {

SteppedRun::SteppedRun(TrainArguments arguments) : arguments_(std::move(arguments)) {
  arguments_.is_stepped = true;
  job_.prepare();
  trainer().begin_stepping(job_.commit(run_log_));
  or_fail([&] { trainer().settle_step(); });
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

std::string SteppedRun::why_over() {
  return failure_ ? "the run has failed: " + *failure_ : trainer().why_over();
}

void SteppedRun::step(std::vector<Batch> batches) {
  or_fail([&] { trainer().take_step(std::move(batches)); });
}

Values SteppedRun::metrics() {
  Values values;
  or_fail([&] { values = trainer().latest_metrics(); });
  return values;
}

void SteppedRun::change(Node settings) {
  require_health();
  trainer().schedule_change(std::move(settings));
}

void SteppedRun::save() {
  or_fail([&] { trainer().save_now(); });
}

TrainedNetworks& SteppedRun::networks() {
  require_health();
  return trainer().networks();
}

void SteppedRun::end() {
  if (failure_) return;
  if (steps_done() > 0) save();
  const TrainOutcome outcome = trainer().end();
  if (outcome.finished || trainer().must_stop()) {
    job_.log_outcome(outcome);
  } else {
    log::info("closed after step ", outcome.step);
  }
}

}  // namespace graft::core
