// train.graph: decides when a step is recorded, captured and replayed.
//
// Steps are of one kind if the host can see no reason for them to differ. Of each kind, the first step is
// eager, and the next are recorded until two in a row are equal. The one after those is captured, and from
// then on replayed.
#pragma once

#include <list>

#include "ops/replay.h"
#include "step/step_state.h"

namespace graft::core {

class StepGraphs {
 public:
  using Body = std::function<void()>;

  explicit StepGraphs(StepState& state) : state_(&state) {}

  /// Takes the step of current_pass(): by `body`, or by a replay of what that did for an earlier step of its
  /// kind.
  void run(const std::string& kind, const Body& body);
  /// Call when the losses have changed.
  void clear();

  int64_t replayed_steps() const { return replayed_steps_; }
  /// Of the latest capture, as Replay::summary() has it.
  const std::string& summary() const { return summary_; }
  /// Why kinds of steps stay eager.
  const std::set<std::string>& obstacles() const { return obstacles_; }

 private:
  struct Kind {
    std::string name;
    int64_t steps = 0;
    std::unique_ptr<Recording> recording;
    bool is_steady = false;
    bool stays_eager = false;
    std::unique_ptr<Replay> replay;
  };

  Kind& find(const std::string& name);
  void record_step(Kind& kind, const Body& body);
  /// It throws if the replay could not stand in for the body.
  std::unique_ptr<Replay> capture(Recording recording, const Body& body);
  void refuse(Kind& kind, const std::string& reason);

  StepState* state_;
  Capture capture_;
  std::list<Kind> kinds_;  ///< The latest first.
  int64_t replayed_steps_ = 0;
  std::string summary_;
  std::set<std::string> obstacles_;
};

}  // namespace graft::core
