#include "step/step_state.h"

#include <ATen/ops/from_blob.h>

#include "runtime/pass.h"

namespace graft::core {

void StepState::agree(std::span<float> also) {
  const ControlFlags::Packed own = (observer.flags ? observer.flags() : ControlFlags()).pack();
  std::vector<float> message(own.begin(), own.end());
  if (group.size() > 1) {
    message.insert(message.end(), also.begin(), also.end());
    group.all_reduce(at::from_blob(message.data(), {std::ssize(message)}), GRAFT_REDUCE_MAX);
    std::ranges::copy(std::span(message).last(also.size()), also.begin());
  }
  flags.merge(ControlFlags::unpack(message));
}

void StepState::abandon_update() {
  for (auto& [network, trained] : networks) {
    trained.reducer.disarm();
    trained.clear_gradients();
  }
  rollback.restore();
}

std::vector<Tensor> StepState::trial(int64_t shown_step, const std::function<void()>& pass) {
  const PassScope trying({current_pass().step, shown_step, /*is_trial=*/true});
  trial_results.clear();
  // A forward pass may write to parameters too, as for a teacher's moving average.
  std::vector<Variable> parameters = variables;
  std::erase_if(parameters, [](const Variable& variable) { return variable.is_buffer(); });
  Rollback weights;
  weights.begin(tensors_of(parameters));
  try {
    pass();
  } catch (const std::exception&) {
    abandon_update();
    weights.restore();
    throw;
  }
  weights.restore();
  return std::exchange(trial_results, {});
}

}  // namespace graft::core
