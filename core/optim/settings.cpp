#include "optim/settings.h"

#include <algorithm>

namespace graft::core {

ParameterGroup::ParameterGroup(const Section& section)
    : key(section.key()),
      patterns(section.texts("match",
                             "Takes parameters whose name within the network fits one of these patterns.")),
      max_rank(section.optional_integer(
          "max_rank", Range::at_least(0),
          "Takes parameters with at most this many axes; 1 takes biases and norms.")),
      weight_decay(section.optional_real("weight_decay", Range::at_least(0), "Their weight decay.")),
      rate_scale(section.real("lr_scale", 1, Range::at_least(0), "Multiplies their learning rate.")),
      frozen(section.flag("frozen", false, "They are not trained.")) {}

bool ParameterGroup::takes(const std::string& name, int64_t rank) const {
  return rank <= max_rank.value_or(rank) &&
         (patterns.empty() ||
          std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, name); }));
}

EmaSettings::EmaSettings(const Section& section)
    : decay(section.real("decay", 0, Range::fraction(),
                         "Keeps a moving average of the weights with this decay; 0 keeps none.")),
      warmup(section.choice("warmup", {"none", "tensorflow", "crowsonkb"}, "How the decay grows at first.")),
      inv_gamma(
          section.real("inv_gamma", 1, Range::positive(), "For crowsonkb: 1 - (1 + n / inv_gamma)^-power.")),
      power(section.real("power", 2.0 / 3, Range::positive(), "For crowsonkb.")) {}

Tensor EmaSettings::decay_at(const Tensor& count) const {
  if (warmup == "tensorflow") return count.add(1).div_(count.add(10)).clamp_max_(decay);
  if (warmup == "crowsonkb")
    return count.div(inv_gamma).add_(1).pow_(-power).neg_().add_(1).clamp_max_(decay);
  return count.new_full({}, decay);
}

OptimizerSettings::OptimizerSettings(const Section& section, const ComponentFinder& find, int64_t batch_size,
                                     at::ScalarType its_forward_type)
    : rule(make_optimizer(section, find)),
      schedule(make_schedule(
          section["schedule"],
          section.real("lr", 1e-3, Range::at_least(0), "The learning rate, at the schedule's peak."), find)),
      forward_type(its_forward_type),
      clip_norm(section.real("clip_norm", rule->defaults().clip_norm, Range::at_least(0),
                             "Scales the network's gradients down to this L2 norm; 0 does not clip.")),
      ema(section["ema"]) {
  if (const auto reference =
          section.optional_integer("reference_batch_size", Range::at_least(1),
                                   "Multiplies all rates by train.batch_size over this.")) {
    batch_factor = static_cast<double>(batch_size) / static_cast<double>(*reference);
  }
  weight_decay = section.own().real(
      "weight_decay", rule->defaults().weight_decay, Range::at_least(0),
      "Decoupled for adamw; added to the gradient for adam and sgd. A plugin has its own rule and default.");
  for (const std::string& name : section["groups"].names()) groups.emplace_back(section["groups"][name]);
}

}  // namespace graft::core
