#include "experiment/bring_up.h"

#include "base/system.h"
#include "ops/deterministic.h"
#include "plugin/kernel.h"

namespace graft::core {
namespace {

/// Of the run that is resumed, if it had as many ranks; else 0.
int64_t previous_threads(const Experiment& experiment) {
  const std::optional<Checkpoint>& checkpoint = experiment.loaded.checkpoint;
  if (!experiment.loaded.trains || !checkpoint) return 0;
  return checkpoint->state().world_size == experiment.world_size ? checkpoint->state().threads : 0;
}

Json default_description(Experiment& experiment) {
  const LoadedConfig& loaded = experiment.loaded;
  DataSets& data = experiment.data;
  if (!loaded.trains && loaded.checkpoint) return loaded.checkpoint->state().data;
  return (loaded.trains || data.has_train() || !data.has_val() ? data.train() : data.val()).description();
}

}  // namespace

void bring_up(Experiment& experiment, const BringUpOptions& options) {
  const Ranks& ranks = options.ranks;
  const TrainSettings& train = experiment.settings().train;
  experiment.rank = ranks.rank;
  experiment.world_size = ranks.size;

  Hardware& hardware = experiment.hardware;
  hardware = set_up_device(
      {train.device, train.precision, train.threads, train.deterministic, train.cudnn_benchmark, train.tf32},
      {ranks.rank, ranks.local_rank, ranks.local_size, ranks.may_be_bound, ranks.cores_of(usable_cores()),
       previous_threads(experiment)});
  hardware.workers = experiment.data.loader.workers.value_or(hardware.workers);
  use_kernels(experiment.setup.registry, hardware.device == "cpu" ? train.kernels : "none");
  if (hardware.device != "cpu" && train.deterministic.value_or(false)) use_deterministic_backward();

  if (options.before_build) options.before_build();
  experiment.build_model(options.data_description.is_null() ? default_description(experiment)
                                                            : options.data_description);
  if (options.with_losses) experiment.build_losses();
}

}  // namespace graft::core
