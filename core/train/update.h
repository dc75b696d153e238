// One update of one stage, from the first forward pass to the optimizers.
#pragma once

#include "train/stepper.h"

namespace graft::core {

class Update {
 public:
  /// All that is borrowed from the stepper.
  struct Surroundings {
    const Experiment& experiment;
    const Group& group;
    const Buffers& buffers;
    Learners& learners;
    const StepObserver& observer;
  };

  Update(Surroundings around, const Stage& stage, Moment moment, double loss_scale);

  /// Returns what was not finite, in which case nothing was changed; or "".
  std::string run(std::vector<MicroBatch>& pieces, StepResult& result);

  /// Whether only gradients overflowed, which a lower loss scale may cure.
  bool only_overflowed() const { return only_overflowed_; }

 private:
  Call call_for(MicroBatch& piece, const Phase& phase) const;
  void replay(MicroBatch& piece) const;
  void run_phase(MicroBatch& piece, const Phase& phase, bool first, bool last);
  void watch(const std::string& what, const Tensor& value);
  std::string judge(StepResult& result);
  std::string terms_training(const std::string& network) const;
  void apply(Learner& learner, double norm) const;
  void finish() const;

  Surroundings around_;
  const Stage* stage_;
  Moment moment_;
  double loss_scale_;
  bool keeps_carried_ = true;

  std::map<std::string, Learner*> learners_;
  std::vector<Metric> metrics_;
  std::vector<Tensor> gradient_checks_;
  /// Scalars that must be finite, each under the words that blame it.
  std::vector<std::pair<std::string, Tensor>> watched_;
  std::map<std::string, double> norms_;
  bool only_overflowed_ = false;
};

}  // namespace graft::core
