// A model with its trained weights, for all that does not train it.
#pragma once

#include "base/log.h"
#include "experiment/bring_up.h"
#include "experiment/weights/load.h"

namespace graft::core {

struct TrainedModel {
  TrainedModel(const InferenceArguments& arguments, bool with_losses)
      : experiment(load_for_inference(arguments)) {
    bring_up(experiment, {.with_losses = with_losses});
    absent = load_trained(experiment, arguments.no_ema);
  }

  int64_t step() const { return experiment.loaded.checkpoint ? experiment.loaded.checkpoint->step() : 0; }

  /// Runs `action`. If it fails while a network has no weights, the error says so and adds `remedy`.
  template <class Action>
  auto use(const std::string& remedy, const Action& action) {
    try {
      return action();
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      if (absent.empty()) throw;
      log::debug(error.what());
      throw InputError("the weights lack the network '", join(absent, "', '"),
                       "', which this command uses. Name the whole run", remedy, '.');
    }
  }

  Experiment experiment;
  std::set<std::string> absent;  ///< The networks that have no weights.
};

}  // namespace graft::core
