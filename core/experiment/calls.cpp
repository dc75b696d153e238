#include "experiment/calls.h"

#include <ATen/ops/linear.h>
#include <graft/abi/kernel.h>

#include "base/scoped_value.h"
#include "runtime/transfer.h"

namespace graft::core {
namespace {

Tensor add_logits(Map& fields) {
  Tensor logits = at::linear(fields.tensor("features"), fields.tensor("projection"), fields.tensor("bias"));
  fields.set("logits", logits.flatten(0, -2));
  return logits;
}

/// The kind as which the term's loss gets its slot. Logits that the model has left as their factors are
/// computed only if that loss or a probe needs them.
std::string prepare_slot(const Term& term, Call& call) {
  Map& fields = call.slots[term.slot.name];
  if (term.slot.kind != GRAFT_SLOT_CLASSIFICATION) return term.slot.kind;
  if (const Value* flag = fields.find("multi_label"); flag != nullptr && flag->view().as.integer != 0) {
    if (std::ranges::count(term.loss->slot_kinds(), GRAFT_SLOT_MULTI_LABEL) == 0) {
      throw InputError("losses.", term.name, ".use is '", term.loss->name(), "', which needs one class of ",
                       "several, but the slot '", term.slot.name,
                       "' is multi-label. Use a loss that fits that.");
    }
    if (!fields.tensor("logits").defined()) add_logits(fields);
    return GRAFT_SLOT_MULTI_LABEL;
  }
  if (!has_factors(fields)) return term.slot.kind;
  const bool takes_factors =
      std::ranges::count(term.loss->slot_kinds(), GRAFT_SLOT_LINEAR_CLASSIFICATION) > 0;
  if (!fields.tensor("logits").defined() && (!takes_factors || call.on_output)) {
    const Tensor logits = add_logits(fields);
    if (call.on_output) call.on_output("logits", logits);
  }
  return takes_factors ? GRAFT_SLOT_LINEAR_CLASSIFICATION : term.slot.kind;
}

}  // namespace

Call make_call(const Experiment& experiment, int64_t step) {
  Call call;
  call.step = step;
  call.total_steps = experiment.timeline.total_steps;
  call.rank = experiment.rank;
  call.world_size = experiment.world_size;
  return call;
}

Call make_call(const Experiment& experiment, int64_t step, const PassInputs& inputs) {
  Call call = make_call(experiment, step);
  call.training = inputs.training ? 1 : 0;
  call.batch = inputs.batch;
  call.batch_size = inputs.samples.count;
  call.first_sample = inputs.samples.first;
  call.carried = inputs.carried;
  call.draws = inputs.draws;
  if (experiment.draws_from_batch) call.given_draws = inputs.batch;
  return call;
}

void fill_slots(const Experiment& experiment, Call& call, const Phase& phase, const TermFilter& counts) {
  call.phase = phase.name.c_str();
  call.metric_prefix = call.training != 0 ? "train/" : "val/";
  call.wanted.clear();
  for (const Term& term : experiment.terms()) {
    if (term.slot.phase == phase.name && counts(term)) call.wanted.insert(term.slot.name);
  }
  std::vector<const Slot*> kept;
  for (const Slot& slot : experiment.structure().slots) {
    if (slot.phase == phase.name && call.kept_slots.contains(slot.name))
      call.wanted.insert(kept.emplace_back(&slot)->name);
  }
  experiment.model().forward(call);
  for (const Slot* slot : kept) {
    Map& fields = call.slots[slot->name];
    if (slot->kind == GRAFT_SLOT_CLASSIFICATION && !fields.tensor("logits").defined()) add_logits(fields);
    call.kept_slots[slot->name] = fields;
  }
}

std::vector<TermValue> compute_terms(const Experiment& experiment, Call& call, const Phase& phase,
                                     const TermFilter& counts) {
  fill_slots(experiment, call, phase, counts);
  std::vector<TermValue> values;
  for (const Term& term : experiment.terms()) {
    if (term.slot.phase != phase.name || !counts(term)) continue;
    const std::string name = str(call.training != 0 ? "" : "val/", "loss/", term.name);
    const ScopedValue below_term(call.metric_prefix, name + '/');
    const Tensor value = term.loss->compute(call, prepare_slot(term, call), call.slots[term.slot.name]);
    if (call.metrics != nullptr) call.metrics->push_back({name, value.detach(), call.share});
    values.push_back({term.name, term.slot.name, term.weight, value, &term.options});
  }
  call.slots.clear();
  return values;
}

NamedTensors device_batch(const Batch& batch, const TransformChain& transforms, Call call) {
  return transform_batch(upload(batch.fields, batch.pixels), {batch.first, batch.size}, transforms,
                         std::move(call));
}

NamedTensors transform_batch(NamedTensors tensors, IndexRange samples, const TransformChain& transforms,
                             Call call) {
  if (!transforms.changes_batches()) return tensors;
  Map fields = to_map(tensors);
  call.batch_size = samples.count;
  call.first_sample = samples.first;
  transforms.apply(call, fields);
  return to_tensors(fields);
}

Map slice_batch(const NamedTensors& batch, IndexRange part) {
  Map slice;
  for (const auto& [name, tensor] : batch)
    slice.set(name, tensor.size(0) == part.count ? tensor : tensor.narrow(0, part.first, part.count));
  return slice;
}

double weight_of(const Experiment& experiment, int64_t step, bool training, const Arrays& batch,
                 IndexRange part) {
  if (!experiment.model().weighs()) return static_cast<double>(part.count);
  const Map on_cpu = slice_batch(to_tensors(batch), part);
  Call call = make_call(experiment, step);
  call.training = training ? 1 : 0;
  call.batch = &on_cpu;
  call.batch_size = part.count;
  return experiment.model().weigh(call);
}

}  // namespace graft::core
