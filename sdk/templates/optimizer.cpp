#include <graft/graft.hpp>

using namespace graft;

namespace {

struct RmsProp {
  double memory;

  explicit RmsProp(const Options& options)
      : memory(
            options.real("memory", 100, Range::at_least(1), "Steps over which the squares are averaged.")) {}

  // The host keeps these for each parameter, and saves them under their names.
  static void state(const std::string& /*name*/, const Tensor& parameter, const Map& state) {
    state.set("square_avg", zeros_like(parameter));
  }

  // The gradients are summed and clipped already, and the rate is this step's.
  void update(const Update& update) const {
    for (const auto& [name, value, gradient, state] : update.parameters) {
      const Tensor average = state["square_avg"].lerp_(square(gradient), 1 / memory);
      value.mul_(1 - (update.rate * update.weight_decay))
          .sub_(gradient / (sqrt(average) + 1e-8), update.rate);
    }
  }
};

}  // namespace

GRAFT_OPTIMIZER(my_plugin, RmsProp, "Divides each gradient by the root of its mean square.");
