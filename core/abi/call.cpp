#include "abi/call.h"

#include <ATen/ExpandUtils.h>

#include "abi/boundary.h"
#include "abi/draws.h"
#include "abi/host_table.h"
#include "runtime/recompute.h"

namespace graft::core {
namespace {

void set_slot(Call& call, const std::string& name, const std::string& field, const graft_value& value) {
  if (call.structure == nullptr) throw Error("slots can be filled only in forward");
  const Slot* slot = call.structure->find_slot(name);
  if (slot == nullptr) throw Error("'", name, "' is no declared slot");
  if (slot->phase != call.phase)
    throw Error("the slot '", name, "' belongs to the phase '", slot->phase, "', not to '", call.phase, "'");
  call.slots[name].set(field, Value(value));
}

void add_metric(const Call& call, const std::string& name, const Tensor& value, uint32_t flags) {
  if (call.metrics == nullptr) return;
  if ((flags & GRAFT_METRIC_TOTAL) == 0) {
    call.metrics->push_back(
        {call.metric_prefix + name, value.detach().to(at::kFloat).mean(), call.share, flags});
  } else if (call.training == 0) {
    call.metrics->push_back(
        {name, value.detach().to(at::kDouble, /*non_blocking=*/false, /*copy=*/true), 1, flags});
  }
}

Artefact to_artefact(const graft_artefact& theirs) {
  using enum Artefact::Kind;
  if (theirs.kind > GRAFT_ARTEFACT_TENSOR) throw Error(theirs.kind, " is no GRAFT_ARTEFACT_* kind");
  Artefact artefact{.kind = static_cast<Artefact::Kind>(theirs.kind),
                    .name = given(theirs.name, "the artefact's name"),
                    .columns = theirs.columns,
                    .sample_rate = theirs.sample_rate,
                    .animate = (theirs.flags & GRAFT_ARTEFACT_ANIMATE) != 0};
  const std::string subject = str("the artefact '", artefact.name, "'");
  if (artefact.name.empty() || artefact.name.starts_with('.') || artefact.name.find('/') != std::string::npos)
    throw Error(subject, " needs a name that can be a file's");
  const Value value(theirs.value);
  const uint32_t needed = artefact.kind == text ? GRAFT_VALUE_STRING : GRAFT_VALUE_TENSOR;
  if (value.kind() != needed)
    throw Error(subject, " must be ", kind_name(needed), ", but it is ", kind_name(value.kind()));

  const Tensor& content = value.tensor();
  if (artefact.kind == image && (content.dim() != 4 || content.numel() == 0))
    throw Error(subject, " must be [N, C, H, W], but it is ", summary(content));
  if (artefact.kind == audio && (content.dim() != 3 || content.numel() == 0))
    throw Error(subject, " must be [N, C, L], but it is ", summary(content));
  if (artefact.kind == audio && artefact.sample_rate <= 0) throw Error(subject, " needs a sample rate");
  if (artefact.kind == text) {
    artefact.text = value.view().as.string;
  } else {
    artefact.array = to_array(content.to(artefact.kind == tensor ? content.scalar_type() : at::kFloat,
                                         /*non_blocking=*/false, /*copy=*/true));
  }
  return artefact;
}

}  // namespace

Call& call_of(graft_context* context) {
  if (is_in_region())
    throw Error("a region may outlive its hook, so it must use no context; pass draws as inputs");
  return *static_cast<Call*>(given(context, "the context"));
}

bool has_factors(const Map& fields) {
  return fields.tensor("features").defined() && fields.tensor("projection").defined();
}

void check_slot(const Slot& slot, const Map& fields) {
  static const std::map<std::string, std::vector<std::string>> needed = {
      {GRAFT_SLOT_PAIR, {"prediction", "target"}},    {GRAFT_SLOT_CLASSIFICATION, {"logits", "labels"}},
      {GRAFT_SLOT_MULTI_LABEL, {"logits", "labels"}}, {GRAFT_SLOT_GENERATOR, {"fake"}},
      {GRAFT_SLOT_CRITIC, {"real", "fake"}},          {GRAFT_SLOT_VALUE, {"value"}}};
  const auto standard = needed.find(slot.kind);
  if (standard == needed.end()) return;
  for (const std::string& field : standard->second) {
    if (!fields.tensor(field).defined() && (field != "logits" || !has_factors(fields)))
      throw Error("forward left the ", slot.kind, " slot '", slot.name, "' without the tensor '", field, "'");
  }
  if (slot.kind != GRAFT_SLOT_PAIR) return;
  // Left to itself, a loss would broadcast [N] against [N, 1] and train on nonsense.
  const Tensor prediction = fields.tensor("prediction");
  const Tensor target = fields.tensor("target");
  const Tensor weights = fields.tensor("weights");
  if (prediction.sizes() != target.sizes() ||
      (weights.defined() && !at::is_expandable_to(weights.sizes(), target.sizes()))) {
    throw Error("the shapes in the slot '", slot.name, "' do not match: prediction ", summary(prediction),
                ", target ", summary(target), ", weights ", summary(weights));
  }
}

void add_calls(graft_host& host) {
  host.slot_wanted = [](graft_context* context, const char* slot) -> uint32_t {
    return context != nullptr && !is_in_region() && call_of(context).wanted.contains(read_string(slot)) ? 1
                                                                                                        : 0;
  };
  host.slot_set = [](graft_context* context, const char* slot, const char* field, const graft_value* value) {
    return guarded([&] {
      set_slot(call_of(context), given(slot, "the slot's name"), given(field, "the field's name"),
               *given(value, "the value"));
    });
  };
  host.draw = [](graft_context* context, const graft_draw* draw, graft_tensor** tensor) {
    return guarded([&] { *tensor = give(make_draw(call_of(context), read_sized(draw))); });
  };
  host.publish = [](graft_context* context, const char* name, graft_tensor* tensor) {
    return guarded([&] {
      if (const auto& receive = call_of(context).on_output)
        receive(given(name, "the output's name"), borrow(tensor, "the output"));
    });
  };
  host.metric = [](graft_context* context, const char* name, graft_tensor* value, uint32_t flags) {
    return guarded([&] {
      add_metric(call_of(context), given(name, "the metric's name"), borrow(value, "the metric"), flags);
    });
  };
  host.emit = [](graft_context* context, const graft_artefact* artefact) {
    return guarded([&] {
      if (!call_of(context).on_artefact)
        throw Error("artefacts can be emitted only in sample, evaluate, summarize and a metric's compute");
      call_of(context).on_artefact(to_artefact(read_sized(artefact)));
    });
  };
  host.sample_input = [](graft_context* context, const graft_map** batch) {
    return guarded([&] {
      if (!call_of(context).input) throw Error("sample_input may be called only in sample");
      *batch = &call_of(context).input();
    });
  };
  host.progress = [](graft_context* context, int64_t done, int64_t total) {
    return guarded([&] {
      if (const auto& report = call_of(context).on_progress) report(done, total);
    });
  };
}

}  // namespace graft::core
