#include "step/dry_run.h"

#include <torch/csrc/autograd/autograd.h>

#include "runtime/device.h"
#include "runtime/modes.h"
#include "runtime/pass.h"
#include "runtime/recompute.h"

namespace graft::core {

void dry_run(const Experiment& experiment, TrainedNetworks& networks, const Batch& batch, int64_t step,
             const std::function<void(const PhaseOutcome&)>& visit) {
  const PassScope pass({step, step});
  const Buffers buffers = experiment.buffers();
  const BufferGuard rollback(buffers);
  for (MicroBatch& micro_batch : split_batch(experiment, Group(), batch, step, 0)) {
    for (const Stage& stage : experiment.structure().stages) {
      for (const Phase& phase : stage.phases) {
        PhaseOutcome outcome{.phase = &phase};
        {
          Call call = training_call(experiment, networks, micro_batch, phase, 0);
          const PrecisionScope precision({experiment.forward_type()});
          const RecomputeScope regions(experiment.settings().train.recompute, buffers.all());
          outcome.terms = compute_terms(experiment, call, phase, &Term::has_weight);
          if (outcome.terms.empty()) continue;
          outcome.total = experiment.model().combine(call, outcome.terms);
        }
        visit(outcome);
      }
    }
    micro_batch.carried = {};
  }
}

std::vector<std::pair<Variable, Tensor>> phase_gradients(const Experiment& experiment, const Phase& phase,
                                                         const Tensor& loss) {
  std::vector<Variable> trained = experiment.variables(phase.network);
  std::erase_if(trained, [](const Variable& variable) { return !variable.tensor.requires_grad(); });
  if (trained.empty()) return {};
  if (!loss.requires_grad()) throw_detached_loss(phase);
  const std::vector<Tensor> gradients = torch::autograd::grad(
      {loss}, tensors_of(trained), {}, phase.retain_graph, /*create_graph=*/false, /*allow_unused=*/true);
  std::vector<std::pair<Variable, Tensor>> pairs;
  pairs.reserve(trained.size());
  for (size_t i = 0; i < trained.size(); ++i) pairs.emplace_back(trained[i], gradients[i]);
  return pairs;
}

std::string find_non_finite(const Experiment& experiment, TrainedNetworks& networks, const Batch& batch,
                            int64_t step) {
  std::string non_finite;
  const auto check = [&](const Tensor& value, const std::string& what) {
    if (non_finite.empty() && value.defined() && !value.isfinite().all().item<bool>()) non_finite = what;
  };
  dry_run(experiment, networks, batch, step, [&](const PhaseOutcome& outcome) {
    for (const TermValue& term : outcome.terms) check(term.value, str("the loss term '", term.name, "'"));
    check(outcome.total, str("the total loss of the phase '", outcome.phase->name, "'"));
    // As in a real step, it is the norm that must be finite.
    for (const auto& [parameter, gradient] : phase_gradients(experiment, *outcome.phase, outcome.total)) {
      if (gradient.defined()) check(gradient.square().sum(), str("the gradient of ", parameter.full_name()));
    }
  });
  return non_finite;
}

}  // namespace graft::core
