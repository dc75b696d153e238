#include "step/step_graphs.h"

#include <ATen/Context.h>

#include "base/log.h"
#include "runtime/modes.h"
#include "tensor/errors.h"

namespace graft::core {
namespace {

constexpr size_t most_kinds = 8;
/// A plugin may set itself up in its first steps.
constexpr int64_t steps_to_settle = 4;

/// A plugin that does not call `forbid` and yet goes by the step most likely has a threshold, a ramp or a
/// period.
std::set<int64_t> telling_steps(int64_t total) {
  int64_t round = 1;
  for (const int64_t step : {2, 12, 60, 240, 1200, 6000, 30'000, 240'000})
    round = step <= total ? step : round;
  return {1, round, total};
}

/// Exactly, unless the device's algorithms do not repeat.
bool agree(const Tensor& eager, const Tensor& replayed) {
  const double tolerance = at::globalContext().deterministicAlgorithms() || eager.is_cpu() ? 0 : 1e-2;
  const auto comparable = [](const Tensor& values) {
    return (values.is_complex() ? values.abs() : values).to(at::kDouble).nan_to_num(0, 0, 0);
  };
  const Tensor expected = comparable(eager);
  return comparable(replayed).sub_(expected).norm().item<double>() <=
         tolerance * expected.norm().item<double>();
}

}  // namespace

void StepGraphs::clear() {
  kinds_.clear();
  capture_ = {};
}

StepGraphs::Kind& StepGraphs::find(const std::string& name) {
  const auto found = std::ranges::find(kinds_, name, &Kind::name);
  if (found != kinds_.end()) {
    kinds_.splice(kinds_.begin(), kinds_, found);
  } else {
    kinds_.push_front({.name = name});
    if (kinds_.size() > most_kinds) kinds_.pop_back();
  }
  return kinds_.front();
}

void StepGraphs::run(const std::string& kind_name, const Body& body) {
  Kind& kind = find(kind_name);
  ++kind.steps;
  if (kind.is_steady && kind.recording) {
    try {
      kind.replay = capture(std::move(*std::exchange(kind.recording, {})), body);
      summary_ = kind.replay->summary();
      log::record("step ", current_pass().step, ": captured ", summary_);
    } catch (const std::exception& error) {
      refuse(kind, describe(error));
    }
  }
  if (kind.replay) {
    kind.replay->run();
    ++replayed_steps_;
  } else if (kind.steps == 1 || kind.stays_eager) {
    body();
  } else {
    record_step(kind, body);
  }
}

void StepGraphs::record_step(Kind& kind, const Body& body) {
  Recording now = record(body);
  std::string reason = now.obstacle;
  if (reason.empty() && kind.recording) {
    const std::string other = first_difference(*kind.recording, now);
    if (!other.empty()) reason = str("its call of ", other, " differs from step to step");
    kind.is_steady = other.empty();
  }
  kind.recording = std::make_unique<Recording>(std::move(now));
  if (!reason.empty() && kind.steps >= steps_to_settle) refuse(kind, reason);
}

std::unique_ptr<Replay> StepGraphs::capture(Recording recording, const Body& body) {
  const int64_t step = current_pass().step;
  for (const int64_t shown : telling_steps(state_->experiment.timeline.total_steps)) {
    state_->trial(shown, [&] {
      if (const std::string other = first_difference(recording, record(body)); !other.empty())
        throw Error("its call of ", other, " would differ in step ", shown);
    });
  }
  const std::vector<Tensor> eager = state_->trial(step, [&] { without_waits(body); });
  const bool compares = state_->experiment.settings().train.graph == "auto";

  if (!capture_ && run_device().is_cuda()) capture_ = cuda_capture();
  auto replay = std::make_unique<Replay>(std::move(recording), capture_);
  if (compares && !std::ranges::equal(eager, state_->trial(step, [&] { replay->run(); }), agree))
    throw Error("a replay gave other losses, gradients or buffers than the eager step");
  return replay;
}

void StepGraphs::refuse(Kind& kind, const std::string& reason) {
  kind.stays_eager = true;
  kind.recording.reset();
  if (std::ranges::none_of(kinds_, [](const Kind& other) { return other.replay != nullptr; })) capture_ = {};
  if (obstacles_.insert(reason).second)
    log::warn("train.graph: the step runs eagerly, because ", reason, '.');
}

}  // namespace graft::core
