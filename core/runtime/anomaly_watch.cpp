#include "runtime/anomaly_watch.h"

#include <ATen/SequenceNumber.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/csrc/autograd/function.h>

#include <cmath>

#include "base/text.h"

namespace graft::core {
namespace {

thread_local AnomalyWatch* anomaly_watch_now = nullptr;

void for_each_tensor(const c10::IValue& value, const std::function<void(const Tensor&)>& visit) {
  map_tensors(value, [&](const Tensor& tensor) {
    visit(tensor);
    return tensor;
  });
}

/// Not so for views, for memory that is yet to be filled, and for collectives, which end later.
bool computes_values(const c10::FunctionSchema& schema) {
  const std::string& name = schema.name();
  const auto is_view = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  };
  return !matches("aten::*empty*", name) && !name.starts_with("aten::resize") && name != "aten::set_" &&
         name != "aten::_unsafe_view" && !name.starts_with("c10d::") &&
         std::ranges::none_of(schema.returns(), is_view);
}

/// "aten::div(float32[4], float32[])"
std::string operator_text(const OperatorCall& call, std::span<const c10::IValue> arguments) {
  std::vector<std::string> tensors;
  for (const c10::IValue& argument : arguments)
    for_each_tensor(argument, [&](const Tensor& tensor) { tensors.push_back(summary(tensor)); });
  return call.op.schema().name() + (tensors.empty() ? "" : str('(', join_some(tensors), ')'));
}

}  // namespace

AnomalyWatch::Hook::Hook(std::string_view plugin, std::string_view hook) {
  if (anomaly_watch_now == nullptr) return;
  outer_ = anomaly_watch_now->hook_;
  anomaly_watch_now->enter(str("the hook '", hook, "' of the plugin '", plugin, "'"));
}

AnomalyWatch::Hook::~Hook() {
  if (anomaly_watch_now != nullptr) anomaly_watch_now->enter(std::move(outer_));
}

AnomalyWatch::AnomalyWatch()
    : current_(anomaly_watch_now, this), hook_("graft's own code"), hooks_of_nodes_{{0, hook_}} {}

void AnomalyWatch::enter(std::string hook) {
  hook_ = std::move(hook);
  hooks_of_nodes_[at::sequence_number::peek()] = hook_;
}

std::string AnomalyWatch::place() const {
  const auto node = torch::autograd::get_current_node();
  if (!node) return "in " + hook_;
  // A custom function's node has the name of a C++ type.
  const std::string name = node->name();
  return str("in the backward pass", name.find('<') == std::string::npos ? str(" (", name, ')') : "", " of ",
             std::prev(hooks_of_nodes_.upper_bound(node->sequence_nr()))->second);
}

void AnomalyWatch::label(const Tensor& tensor, std::string name) {
  labels_.emplace(tensor.storage().data(), std::move(name));
}

AnomalyWatch::Worst AnomalyWatch::worst_in(const Tensor& tensor) {
  const bool is_float = (tensor.is_floating_point() && tensor.element_size() > 1) || tensor.is_complex();
  if (!is_float || !tensor.has_storage() || tensor._is_zerotensor()) return Worst::finite;
  const Unwatched unwatched;
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  if (tensor.isfinite().all().item<bool>()) return Worst::finite;
  return tensor.isnan().any().item<bool>() ? Worst::nan : Worst::infinite;
}

std::optional<Anomaly> AnomalyWatch::trace(const Tensor& tensor) const {
  std::optional<Source> source;
  consider(tensor, source);
  return source ? std::optional(source->anomaly) : std::nullopt;
}

void AnomalyWatch::consider(const Tensor& tensor, std::optional<Source>& blamed) const {
  const Worst worst = worst_in(tensor);
  if (worst == Worst::finite) return;
  const bool is_nan = worst == Worst::nan;
  Source source{worst, {is_nan ? Anomaly::Kind::given : Anomaly::Kind::constant, operators_, ""}};
  if (const auto marked = marked_.find(tensor.storage().unsafeGetStorageImpl()); marked != marked_.end()) {
    source.anomaly = marked->second.anomaly;
  } else {
    const auto label = labels_.find(tensor.storage().data());
    source.anomaly.text = str(label != labels_.end() ? label->second : "a tensor " + summary(tensor), " had ",
                              is_nan ? "NaN" : "an infinite value", " before it was first used, ", place());
  }
  const auto order = [](const Source& each) {
    return std::tuple(each.worst != Worst::nan, each.anomaly.kind, each.anomaly.number);
  };
  if (!blamed || order(source) < order(*blamed)) blamed = std::move(source);
}

Anomaly AnomalyWatch::explain(const OperatorCall& call, std::span<const c10::IValue> arguments, Worst result,
                              const std::optional<Source>& input) const {
  const bool is_nan = result == Worst::nan;
  if (input && (!is_nan || input->anomaly.kind != Anomaly::Kind::constant)) return input->anomaly;
  const bool is_written_out = !is_nan && std::ranges::any_of(arguments, [](const c10::IValue& argument) {
    return argument.isDouble() && std::isinf(argument.toDouble());
  });
  return {is_written_out ? Anomaly::Kind::constant : Anomaly::Kind::computed, operators_,
          str(operator_text(call, arguments), " made ", is_nan ? "NaN " : "an infinite value ", place(),
              input ? ", after " + input->anomaly.text : "")};
}

void AnomalyWatch::intercept(const OperatorCall& call) {
  const c10::FunctionSchema& schema = call.op.schema();
  if (!computes_values(schema)) {
    proceed(call);
    return;
  }
  ++operators_;
  const std::vector<c10::IValue> arguments(call.arguments().begin(), call.arguments().end());
  std::optional<Source> input;
  const auto read = [&](const Tensor& tensor) { consider(tensor, input); };
  std::vector<c10::IValue> results;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!call.writes(i)) continue;
    results.push_back(arguments[i]);
    if (!schema.arguments()[i].is_out() && schema.name() != "aten::copy_")
      for_each_tensor(arguments[i], read);
  }
  proceed(call);
  for (size_t i = 0; const c10::IValue& result : std::span(call.stack).last(schema.returns().size())) {
    if (schema.returns()[i++].alias_info() == nullptr) results.push_back(result);
  }

  // The inputs that it left as they were matter only now.
  bool has_read_all = false;
  const auto mark = [&](const Tensor& result) {
    const Worst worst = worst_in(result);
    if (worst == Worst::finite) return;
    for (size_t i = 0; i < arguments.size() && !has_read_all; ++i) {
      if (!call.writes(i)) for_each_tensor(arguments[i], read);
    }
    has_read_all = true;
    marked_.insert_or_assign(
        result.storage().unsafeGetStorageImpl(),
        Marked{result.storage().getWeakStorageImpl(), explain(call, arguments, worst, input)});
  };
  for (const c10::IValue& result : results) for_each_tensor(result, mark);
}

}  // namespace graft::core
