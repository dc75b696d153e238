// That every parameter has a gradient, and that it is the right one.
#include <ATen/ops/randn_like.h>

#include <cmath>

#include "check/checks.h"
#include "check/harness.h"
#include "runtime/device.h"
#include "step/dry_run.h"

namespace graft::core {
namespace {

double l2_norm(const Tensor& tensor) {
  return std::sqrt(tensor.to(at::kDouble).square().sum().item<double>());
}

/// One phase's weighted sum of terms, as a function of its network's parameters. The model's loss hook is
/// left out, since it may scale terms by factors that it keeps out of the gradient.
class PhaseLoss {
 public:
  PhaseLoss(Harness& harness, const Phase& phase)
      : experiment_(&harness.experiment),
        networks_(&harness.networks()),
        phase_(&phase),
        batch_(harness.batch(0)) {}

  /// None if the phase has no terms.
  std::vector<std::pair<Variable, Tensor>> gradients() const {
    std::vector<std::pair<Variable, Tensor>> found;
    visit([&](const Tensor& loss) { found = phase_gradients(*experiment_, *phase_, loss); });
    return found;
  }

  /// The central difference along a unit direction.
  double slope(const Tensor& parameter, const Tensor& direction, double epsilon) const {
    const Tensor data = parameter.variable_data();
    const Tensor original = data.clone();
    double difference = 0;
    for (const double sign : {1.0, -1.0}) {
      data.copy_(original.add(direction, sign * epsilon));
      visit([&](const Tensor& loss) { difference += sign * loss.item<double>(); });
    }
    data.copy_(original);
    return difference / (2 * epsilon);
  }

 private:
  void visit(const std::function<void(const Tensor&)>& action) const {
    dry_run(*experiment_, *networks_, batch_, 1, [&](const PhaseOutcome& outcome) {
      if (outcome.phase == phase_) action(weighted_sum(outcome.terms));
    });
  }

  const Experiment* experiment_;
  TrainedNetworks* networks_;
  const Phase* phase_;
  Batch batch_;
};

/// A large epsilon crosses kinks and a small one is lost in rounding, so agreement at any epsilon counts.
/// `floor` is the difference that is too small to matter.
void compare_with_differences(const PhaseLoss& loss, const Variable& parameter, const Tensor& gradient,
                              double floor) {
  // Along the gradient, the slope stands out from the noise; the random part shows what the gradient lacks.
  seed_generator(Key(0) / parameter.full_name());
  const Tensor random = at::randn_like(gradient);
  Tensor direction = gradient.div(l2_norm(gradient) + 1e-30).add(random, 0.5 / l2_norm(random));
  direction = direction.div(l2_norm(direction));
  const auto claimed = gradient.to(at::kDouble).mul(direction).sum().item<double>();
  double nearest = NAN;
  for (const double epsilon : {1e-2, 2e-3, 5e-2, 4e-4, 8e-5, 0.25}) {
    const double measured = loss.slope(parameter.tensor, direction, epsilon);
    if (std::abs(measured - claimed) <= (0.05 * std::abs(claimed)) + floor) return;
    if (std::isnan(nearest) || std::abs(measured - claimed) < std::abs(nearest - claimed)) nearest = measured;
  }
  throw Error(
      "the gradient of ", parameter.full_name(), " gives the slope ", rounded(claimed), ", but the loss has ",
      rounded(nearest),
      ". If that is by design, as with a straight-through estimator, declare it under Scope::surrogate()");
}

}  // namespace

std::string check_gradients(const CheckTarget& target) {
  return target.isolated([&] {
    Harness harness(target);
    std::map<std::string, bool> reached;
    for (int64_t step = 1; step <= check_steps; ++step) {
      dry_run(harness.experiment, harness.networks(), harness.batch(step), step,
              [&](const PhaseOutcome& outcome) {
                for (const auto& [parameter, gradient] :
                     phase_gradients(harness.experiment, *outcome.phase, outcome.total)) {
                  reached[parameter.full_name()] |=
                      gradient.defined() || (parameter.flags & GRAFT_STATE_UNUSED) != 0;
                }
              });
    }
    const size_t count = reached.size();
    std::erase_if(reached, [](const auto& entry) { return entry.second; });
    if (!reached.empty()) {
      throw Error("no gradient reaches ", join_some(keys_of(reached)),
                  ". If that is meant, declare them under Scope::unused()");
    }
    return Json(str(count, " parameters"));
  });
}

std::string check_finite_differences(const CheckTarget& target) {
  constexpr size_t most_in_a_phase = 16;
  return target.isolated([&] {
    Harness harness(target);
    harness.train(2);  // A layer that starts at zero would hide all before it.
    size_t compared = 0;
    size_t exempt = 0;
    for (const Stage& stage : harness.experiment.structure().stages) {
      for (const Phase& phase : stage.phases) {
        const PhaseLoss loss(harness, phase);
        auto gradients = loss.gradients();
        std::erase_if(gradients,
                      [](const auto& entry) { return !entry.second.defined() || entry.second.numel() == 0; });
        exempt += std::erase_if(
            gradients, [](const auto& entry) { return (entry.first.flags & GRAFT_STATE_SURROGATE) != 0; });
        double steepest = 0;
        for (const auto& [parameter, gradient] : gradients) steepest = std::max(steepest, l2_norm(gradient));
        // A wrong backward pass spoils all that comes before it, so an even spread of parameters finds it.
        const size_t count = std::min(gradients.size(), most_in_a_phase);
        for (size_t i = 0; i < count; ++i, ++compared) {
          const auto& [parameter, gradient] =
              gradients[i * (gradients.size() - 1) / std::max<size_t>(count - 1, 1)];
          compare_with_differences(loss, parameter, gradient, 1e-3 * steepest);
        }
      }
    }
    return Json(str(compared, " parameters compared",
                    exempt == 0 ? "" : str("; ", exempt, " have surrogate gradients")));
  });
}

}  // namespace graft::core
