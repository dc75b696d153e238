#include "train/evaluation.h"

#include "base/log.h"
#include "eval/average.h"

namespace graft::core {
namespace {

bool validation_is_due(const RunContext& context, int64_t step) {
  return context.validation_interval() > 0 &&
         (step == 0 || context.is_due(step, context.experiment.settings().eval_every));
}

std::function<void(int64_t, int64_t)> interruptible_progress(RunContext& context, const std::string& label) {
  return [&context, label](int64_t done, int64_t total) {
    if (context.pending_stop() != 0) throw Interrupted();
    context.reporter.working(label, done, total);
  };
}

/// Rank 0 samples once, for the samples folder, the validation's folder, or both.
void run_sampling(RunContext& context, int64_t step, bool for_samples, bool for_validation) {
  if (!context.experiment.model().can_sample() || (!for_samples && !for_validation)) return;
  // A resumed run on external data has nothing to show the model before its first step.
  if (DataSets& data = context.experiment.data;
      !data.has_val() && !data.train().source().has_samples() && data.given_batches.empty())
    return;
  const auto write = [&](const Artefact& artefact, const std::string& /*part*/) {
    context.check_folder();
    if (for_samples) context.reporter.write_sample(step, artefact);
    if (for_validation) context.reporter.write_validation(step, artefact, "");
  };
  const bool completed = context.group.on_main([&] {
    try {
      for (const std::string& problem :
           sample(context.experiment, step, {write, interruptible_progress(context, "sample")}))
        log::warn("sample.input: ", problem);
      return true;
    } catch (const Interrupted&) {
      return false;
    }
  });
  if (!completed) throw Interrupted();
}

}  // namespace

bool evaluation_is_due(const RunContext& context, int64_t step) {
  return validation_is_due(context, step) || context.is_due(step, context.experiment.settings().sample_every);
}

Evaluation run_evaluation(RunContext& context, TrainedNetworks& networks, int64_t step,
                          const std::function<void(const Validation&)>& on_validation) {
  const Settings& settings = context.experiment.settings();
  const EmaWeightsScope ema_weights(networks);
  Evaluation evaluation;
  if (validation_is_due(context, step)) {
    const auto write = [&](const Artefact& artefact, const std::string& part) {
      context.check_folder();
      context.reporter.write_validation(step, artefact, part);
    };
    const Stopwatch watch;
    evaluation.validation = validate(context.experiment, context.group, step,
                                     {write, interruptible_progress(context, "validate")});
    evaluation.validation_seconds = watch.seconds();
    on_validation(*evaluation.validation);
  }
  run_sampling(context, step, context.is_due(step, settings.sample_every),
               evaluation.validation && settings.eval_samples);
  return evaluation;
}

void average_at_end(RunContext& context, int64_t step, const std::vector<int64_t>& steps,
                    const Values& last) {
  if (steps.empty()) return;
  Experiment& experiment = context.experiment;
  const RunFolder& run = context.folder;
  context.group.on_main([&] { write_average(experiment, run.checkpoints(), steps, run.average()); });
  if (context.validation_interval() == 0) return;

  context.group.broadcast(tensors_of(experiment.variables()));
  const Values averaged =
      validate(experiment, context.group, step, {.progress = interruptible_progress(context, "validate")})
          .metrics;
  if (!context.group.is_main()) return;
  for (const auto& [name, value] : averaged) {
    if (last.contains(name))
      log::info(name, ": last ", rounded(last.at(name)), ", averaged ", rounded(value));
  }
  write_file(run.average().replace_extension(".json"),
             to_text({{"steps", steps}, {"last", last}, {"averaged", averaged}}, true) + '\n');
}

}  // namespace graft::core
