#include "train/rehearsal.h"

#include <torch/csrc/autograd/autograd.h>

#include "plugin/modes.h"
#include "train/device.h"

namespace graft::core {
namespace {

/// The micro-batches that this rank has in a real step. On several ranks their shares go by samples, since
/// the model's own weights would take a collective.
std::vector<MicroBatch> own_micro_batches(const Experiment& experiment, const Batch& batch, int64_t step) {
  if (experiment.world_size == 1) return split_batch(experiment, Group(), batch, step);
  const TrainSettings& train = experiment.settings.train;
  const Map whole = upload(batch.fields);
  std::vector<MicroBatch> pieces;
  int64_t first = 0;
  for (const int64_t size : micro_batch_sizes(
           batch.size, share_of(train.batch_size, 0, experiment.world_size).count, train.micro_batch_size)) {
    Map part = whole;
    for (auto& [name, value] : part.entries) value = value.tensor().narrow(0, first, size);
    pieces.push_back({.tensors = std::move(part),
                      .samples = {batch.first + first, size},
                      .share = static_cast<double>(size) / static_cast<double>(train.batch_size)});
    first += size;
  }
  return pieces;
}

}  // namespace

void rehearse(const Experiment& experiment, const Batch& batch, int64_t step,
              const std::function<void(const PhaseOutcome&)>& visit) {
  const Buffers buffers = experiment.buffers();
  const BufferGuard as_before(buffers);
  for (MicroBatch& piece : own_micro_batches(experiment, batch, step)) {
    for (const Stage& stage : experiment.structure().stages) {
      for (const Phase& phase : stage.phases) {
        PhaseOutcome outcome{.phase = &phase};
        {
          Call call = training_call(experiment, piece, phase, {step, 0});
          const PrecisionScope precision({forward_type(experiment.settings.train)});
          outcome.terms = experiment.run_phase(call, phase, &Term::has_weight);
          if (outcome.terms.empty()) continue;
          outcome.total = experiment.model.combine(call, outcome.terms);
        }
        visit(outcome);
      }
    }
    piece.carried = {};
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

std::string try_step(const Experiment& experiment, const Batch& batch, int64_t step) {
  std::string culprit;
  const auto check = [&](const Tensor& value, const std::string& what) {
    if (culprit.empty() && value.defined() && !value.isfinite().all().item<bool>()) culprit = what;
  };
  rehearse(experiment, batch, step, [&](const PhaseOutcome& outcome) {
    for (const TermValue& term : outcome.terms) check(term.value, str("the loss term '", term.name, "'"));
    check(outcome.total, str("the total loss of the phase '", outcome.phase->name, "'"));
    // As in a real step, it is the norm that must be finite.
    for (const auto& [parameter, gradient] : phase_gradients(experiment, *outcome.phase, outcome.total)) {
      if (gradient.defined()) check(gradient.square().sum(), str("the gradient of ", parameter.full_name()));
    }
  });
  return culprit;
}

}  // namespace graft::core
