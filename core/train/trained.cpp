// The commands that start from a trained model: sample, eval, export and average.
#include <ranges>

#include "base/log.h"
#include "progress/progress.h"
#include "report/artefacts.h"
#include "train/average.h"
#include "train/commands.h"
#include "train/device.h"
#include "train/import.h"
#include "train/inference.h"
#include "train/weights.h"

namespace graft::core {
namespace {

struct Trained {
  Trained(const TrainedRequest& request, bool with_losses)
      : origin(with_imported_options(portable(open_origin(request), request), request.weights, false)),
        experiment(origin) {
    hardware = set_up_device(experiment);
    experiment.build_model(origin);
    if (with_losses) experiment.build_losses();
    absent = load_trained(experiment, origin, request.weights, request.plain);
  }

  /// The device and threads that a run had say nothing of the machine that it is now used on, and a
  /// config that is not trained needs no length.
  static Origin portable(Origin origin, const Request& request) {
    if (origin.config.at("train.steps") == nullptr)
      merge(origin.config, nested("train.steps", tree_of(1, "graft")));
    if (!origin.checkpoint) return origin;
    const std::vector<std::string> neutral{"train.device=auto", "train.threads=0"};
    apply_overrides(origin.config, neutral);
    apply_overrides(origin.config, request.overrides);
    return origin;
  }

  int64_t step() const { return origin.checkpoint ? origin.checkpoint->step() : 0; }

  /// Runs the model. A network without weights has empty tensors, on which any operator fails.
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

  Validation validation(const Outlets& outlets) {
    std::vector<std::string> terms;
    terms.reserve(experiment.terms.size());
    for (const Term& term : experiment.terms) terms.push_back("losses." + term.name);
    return use(str(", or give the terms that need it (among ", join(terms), ") the weight 0"), [&] {
      return validate(experiment, Group(), step(), experiment.loader.workers.value_or(hardware.workers),
                      outlets);
    });
  }

  Origin origin;
  Experiment experiment;
  Hardware hardware;
  std::set<std::string> absent;  ///< Networks.
};

std::vector<int64_t> best_steps(const CheckpointStore& store, const CheckpointSettings& settings,
                                int64_t count) {
  const std::string metric = settings.metric();
  std::vector<std::pair<double, int64_t>> ranked;
  std::optional<Json> newest_terms;
  for (const std::vector<int64_t> all = store.steps(); const int64_t step : all | std::views::reverse) {
    const Checkpoint checkpoint(store.path_of(step));
    const Json& state = checkpoint.state();
    // Scores under other losses, or of other data, say nothing about which is better.
    const Json terms = {
        metric.starts_with("val/loss") ? config_in_effect(checkpoint).value("losses", Json()) : Json(),
        state.value("val_data", newest_terms ? newest_terms->back() : Json())};
    if (!newest_terms) newest_terms = terms;
    if (!differences(terms[0], newest_terms->front()).empty() || terms[1] != newest_terms->back()) continue;
    const Json value = state.at("validation").value(metric, Json());
    const bool higher =
        settings.higher_is_better(std::ranges::count(state.at("higher_is_better"), Json(metric)) > 0);
    if (value.is_number()) ranked.emplace_back(higher ? -value.get<double>() : value.get<double>(), step);
  }
  if (std::ssize(ranked) < count) {
    throw InputError("--best ", count, ": only ", ranked.size(),
                     " of the run's checkpoints have a value for ", metric,
                     " under its latest losses and validation data");
  }
  std::ranges::sort(ranked);
  std::vector<int64_t> steps;
  for (const auto& [value, step] : std::span(ranked).first(static_cast<size_t>(count))) steps.push_back(step);
  return steps;
}

}  // namespace

void write_samples(const TrainedRequest& request, const fs::path& folder) {
  Trained trained(request, false);
  if (!trained.experiment.model.can_sample())
    throw InputError("the model '", trained.experiment.model.name(), "' has no sample hook");
  ProgressBar bar;
  const auto write = [&](const Artefact& artefact, const std::string& /*part*/) {
    const std::vector<fs::path> files = write_artefact(artefact, {.folder = folder});
    if (artefact.kind == Artefact::Kind::text)
      log::info(artefact.text.substr(0, artefact.text.find_last_not_of('\n') + 1));
    for (const fs::path& file : files) log::info("wrote ", file);
  };
  const std::vector<std::string> problems = trained.use("", [&] {
    return sample(trained.experiment, trained.step(),
                  {write, [&](int64_t done, int64_t total) { bar.show("sample", done, total); }});
  });
  if (problems.size() == 1) throw InputError(problems.front());
  for (const std::string& problem : problems) log::warn(problem);
  if (!problems.empty()) throw InputError(problems.size(), " of the input files could not be used");
}

Json evaluate(const TrainedRequest& request) {
  Trained trained(request, true);
  ProgressBar bar;
  Json result = {{"step", trained.step()}};
  result.update(
      trained
          .validation({.progress = [&](int64_t done, int64_t total) { bar.show("validate", done, total); }})
          .metrics);
  return result;
}

void export_network(const TrainedRequest& request, std::string network, const fs::path& out) {
  const bool for_torch = out.extension() == ".pt" || out.extension() == ".pth";
  if (!for_torch && out.extension() != ".safetensors")
    throw InputError("--out must end in .safetensors, .pt or .pth, but it is ", out);
  const Trained trained(request, false);
  const std::vector<std::string>& networks = trained.experiment.structure().networks;
  if (network.empty()) network = networks.front();
  if (std::ranges::count(networks, network) == 0)
    throw InputError("the model has no network '", network, "', only: ", join(networks));
  if (trained.absent.contains(network)) throw InputError("the weights lack the network '", network, "'");

  const std::string description = description_to_save(trained.experiment);
  Arrays arrays;
  for (const Variable& variable : trained.experiment.variables(network))
    arrays[variable.name] = to_array(variable.tensor);
  make_folder(out.parent_path());
  if (for_torch) {
    write_torch_file(out, arrays, description);
  } else {
    write_safetensors(out, arrays, {{"format", "pt"}, {weights_note_key, description}});
  }
  const bool ema = !request.plain && request.weights.empty() && trained.origin.checkpoint &&
                   trained.origin.checkpoint->state().at("ema_updates").contains(network);
  log::info("wrote the ", arrays.size(), ema ? " EMA" : "", " tensors of '", network, "' to ", out);
}

void average_run(const AverageRequest& request, const fs::path& out) {
  const RunFolder run{request.from};
  if (!run.holds_run()) throw InputError(request.from, " is not a run folder");
  Trained trained({request, {}, true}, false);
  const CheckpointStore store = run.checkpoints();

  std::vector<int64_t> steps = request.steps;
  if (request.best > 0) steps = best_steps(store, trained.experiment.settings.checkpoint, request.best);
  if (request.last > 0) {
    steps = store.steps();
    if (std::ssize(steps) < request.last)
      throw InputError("--last ", request.last, ": the run has only the checkpoints ", join(steps));
    steps.erase(steps.begin(), steps.end() - request.last);
  }
  write_average(trained.experiment, store, steps, out);
}

}  // namespace graft::core
