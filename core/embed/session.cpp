#include "embed/session.h"

#include "abi/boundary.h"
#include "eval/predict.h"
#include "runtime/transfer.h"

namespace graft::core {
namespace {

/// The program may change its working directory while the session is open.
fs::path lasting_path(const std::string& path) { return path.empty() ? fs::path() : fs::absolute(path); }

ConfigArguments config_arguments(const fs::path& from, const graft_session_options& options) {
  ConfigArguments arguments{.from = from, .overrides = read_strings(options.overrides)};
  for (const std::string& place : read_strings(options.plugin_path))
    arguments.plugin_path.push_back(lasting_path(place));
  return arguments;
}

}  // namespace

Session::Session(const fs::path& from, const graft_session_options& options, bool trains)
    : no_ema_((options.flags & GRAFT_SESSION_NO_EMA) != 0) {
  if ((options.flags & ~uint32_t{GRAFT_SESSION_NO_EMA}) != 0)
    throw InputError("the flags ", options.flags, " are of a later graft than this ", version());
  const ConfigArguments config = config_arguments(from, options);
  if (trains) {
    start_run(config, options);
    return;
  }
  if (!(read_string(options.run_dir) + read_string(options.resume)).empty())
    throw InputError("`run_dir` and `resume` are for graft_session_open_training");
  trained_ = std::make_unique<TrainedModel>(InferenceArguments{config, read_string(options.weights), no_ema_},
                                            /*with_losses=*/false);
}

void Session::start_run(const ConfigArguments& config, const graft_session_options& options) {
  if (!read_string(options.weights).empty())
    throw InputError("`weights` is not for training; give the override init=", options.weights);
  run_.emplace(TrainArguments{config,
                              read_string(options.run_dir),
                              read_string(options.resume),
                              false,
                              false,
                              {program_invocation_name}});
}

Experiment& Session::experiment() { return run_ ? run_->experiment() : trained_->experiment; }

SteppedRun& Session::run() {
  if (!run_) throw InputError("this session does not train; open it with graft_session_open_training");
  run_->require_health();
  return *run_;
}

int64_t Session::steps_done() { return run_ ? run_->steps_done() : trained_->step(); }

void Session::close() {
  if (run_) run_->end();
}

void Session::infer(const std::string& differences, const std::function<void()>& action) {
  std::optional<EmaWeightsScope> averaged;
  if (run_) {
    TrainedNetworks& networks = run_->networks();
    if (!no_ema_) averaged.emplace(networks);
  }
  try {
    if (trained_) {
      trained_->use("", action);
    } else {
      action();
    }
  } catch (const std::exception& error) {
    if (differences.empty()) throw;
    throw InputError(describe(error), differences);
  }
}

void Session::predict(Fields fields, graft_results& results) {
  if (const Model& model = experiment().model(); !model.can_predict()) {
    throw InputError("the model '", model.name(), "' has no predict hook",
                     model.can_sample() ? ", but it can sample" : "");
  }
  if (fields.empty()) throw InputError("a prediction needs at least one field");
  ModelInput input = model_input(fields, experiment(), /*takes_any_name=*/false);
  infer(input.differences, [&] {
    const InferenceScope scope(experiment());
    Map made = predict_rows(experiment(), input.tensors, *experiment().active.transforms.val, {0, input.rows},
                            steps_done());
    for (auto& [name, value] : made.entries) {
      Tensor output = std::exchange(value, {}).tensor();  // A result that nothing else holds needs no copy.
      output = output.to(input.origin, prediction_type(output));
      results.add(name, std::move(output));
    }
    wait_for_device();
  });
}

void Session::sample(IndexRange samples, Fields fields, graft_results& results) {
  constexpr int64_t most = 1'000'000;  // As sample.count.
  const Model& model = experiment().model();
  if (!model.can_sample()) throw InputError("the model '", model.name(), "' has no sample hook");
  if (samples.count < 1 || samples.count > most || samples.first < 0 || samples.first > INT64_MAX - most) {
    throw InputError("cannot make ", samples.count, " samples from number ", samples.first,
                     " on; they are numbered from 0, and a call makes 1 to ", with_commas(most));
  }
  const ModelInput input =
      fields.empty() ? ModelInput() : model_input(fields, experiment(), /*takes_any_name=*/true);
  if (!fields.empty() && input.rows != samples.count)
    throw InputError("the fields have ", input.rows, " rows, but the count of samples is ", samples.count);
  const SampleSinks sinks{
      .artefact = [&](const Artefact& artefact, const std::string& /*part*/) { results.add(artefact); }};
  infer(input.differences, [&] { sample_rows(experiment(), steps_done(), sinks, samples, input.tensors); });
}

void Session::step(Fields fields, graft_results* metrics) {
  SteppedRun& stepped = run();
  if (const std::string reason = stepped.why_over(); !reason.empty()) throw Interrupted(reason);
  if (fields.empty()) experiment().data.train().require_samples();
  stepped.step(fields.empty() ? std::vector<Batch>() : training_batches(fields, experiment()));
  if (metrics == nullptr) return;
  for (const auto& [name, value] : stepped.metrics()) metrics->add(name, value);
}

void Session::set(const std::vector<std::string>& settings) {
  if (settings.empty()) throw InputError("there are no settings to change");
  run().change(parse_overrides(settings, fs::current_path()));
}

void Session::save() { run().save(); }

graft_status Session::status() {
  const Experiment& model = experiment();
  return {.struct_size = sizeof(graft_status),
          .is_over = run_ && run_->why_over().empty() ? 0U : 1U,
          .step = steps_done(),
          .total_steps = run_ ? run_->total_steps() : model.timeline.total_steps,
          .batch_size = model.settings().train.batch_size * model.structure().batches_per_step()};
}

void Session::describe_to(graft_results& results) {
  const Experiment& model = experiment();
  results.add("model", model.model().name());
  results.add("device", model.hardware.device);
  if (run_) results.add("run_dir", run_->folder().string());
  results.add("config", to_text(model.active.in_effect));
  results.add("data", to_text(model.data_description()));
}

}  // namespace graft::core
