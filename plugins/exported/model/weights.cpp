#include "model/weights.h"

#include "graph/passes.h"

namespace exported {
namespace {

Shape static_shape(const Value& value) {
  Shape shape;
  shape.reserve(value.shape.size());
  for (const Extent& extent : value.shape) shape.push_back(extent.least);
  return shape;
}

Tensor initial_value(const Weight& weight, Archive& archive) {
  if (weight.fresh_bound)
    return graft::empty(weight.shape).uniform_(-*weight.fresh_bound, *weight.fresh_bound).to(weight.dtype);
  if (weight.kind == State::Kind::constant) return archive.constant(weight.name());
  Tensor stored = archive.read_weight(weight.name());
  for (size_t i = 1; i < weight.names.size(); ++i) archive.read_weight(weight.names[i]);
  return stored;
}

}  // namespace

Weights::Weights(const Archive& archive, Graph& graph) {
  for (const State& state : graph.state) {
    if (state.kind != State::Kind::constant) add_stored(state.name, state.kind, archive.weights());
  }
  for (const auto& [name, payload] : archive.weights())
    add_stored(name, State::Kind::buffer, archive.weights());
  const Writes writes(graph);
  for (const State& state : graph.state) {
    const Value& value = graph.values[state.value];
    if (state.kind == State::Kind::constant && writes.ever(state.value))
      add({state.kind, {state.name}, value.dtype, static_shape(value)});
  }
  match(graph);
}

void Weights::add_stored(const std::string& name, State::Kind kind, const Payloads& payloads) {
  if (by_name_.contains(name)) return;
  const Payload& payload = payloads.at(name);
  const bool trains = kind == State::Kind::parameter && payload.requires_grad;
  if (trains && !is_floating(payload.dtype)) {
    throw InputError("its parameter '", name,
                     "' is complex; store it as pairs of reals, with torch.view_as_real");
  }
  if (payload.elements() > 0) {
    const auto [place, is_new] = by_place_.try_emplace({payload.member, payload.offset}, all_.size());
    if (!is_new && payloads.at(all_[place->second].name()).is_same_view(payload)) {
      all_[place->second].names.push_back(name);
      by_name_[name] = place->second;
      return;
    }
    if (!is_new && trains && all_[place->second].trains) {
      throw InputError("its parameters '", all_[place->second].name(), "' and '", name,
                       "' are different views of one memory; keep one, and take the view in forward");
    }
  }
  add({kind, {name}, payload.dtype, payload.shape, trains});
}

void Weights::match(Graph& graph) const {
  std::vector<ValueId> replacements(graph.values.size(), no_value);
  std::map<const Weight*, ValueId> first_values;
  std::vector<State> distinct;
  for (const State& state : graph.state) {
    const Weight* weight = find(state.name);
    if (weight == nullptr && state.kind == State::Kind::constant) {
      distinct.push_back(state);
      continue;
    }
    if (weight == nullptr || weight->shape != static_shape(graph.values[state.value])) {
      throw InputError("it is another module than model.path, which has no such tensor as its '", state.name,
                       "'");
    }
    const auto [first, is_new] = first_values.try_emplace(weight, state.value);
    if (is_new) distinct.push_back({state.kind, weight->name(), state.value});
    replacements[state.value] = first->second;
  }
  graph.state = std::move(distinct);
  graph.redirect(replacements);
}

void Weights::add(Weight weight) {
  if (!by_name_.emplace(weight.name(), all_.size()).second)
    throw InputError("it already has a tensor called '", weight.name(), "'");
  all_.push_back(std::move(weight));
}

Weight* Weights::find(const std::string& name) { return by_name_.contains(name) ? &at(name) : nullptr; }

const Weight* Weights::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &all_[found->second];
}

void Weights::declare(const graft::Scope& network, Archive& archive) {
  for (Weight& weight : all_) {
    const Tensor initial = initial_value(weight, archive);
    if (weight.kind != State::Kind::parameter) {
      weight.live = network.buffer(weight.name(), initial);
    } else if (weight.trains) {
      // Which parameters get gradients is the module's own business.
      weight.live =
          network.master().unused().with_rate_scale(weight.rate_scale).parameter(weight.name(), initial);
    } else {
      weight.live = network.frozen().parameter(weight.name(), initial);
    }
    for (size_t i = 1; i < weight.names.size(); ++i) network.tie(weight.names[i], weight.live);
  }
  archive.close();
}

std::vector<std::string> state_names(const Graph& graph) {
  std::vector<std::string> names(graph.values.size());
  for (const State& state : graph.state) names[state.value] = state.name;
  return names;
}

}  // namespace exported
