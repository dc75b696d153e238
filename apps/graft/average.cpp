#include "eval/average.h"

#include <ranges>

#include "command.h"
#include "eval/trained_model.h"
#include "output_guard.h"

namespace graft::core {
namespace {

struct AverageArguments : ConfigArguments {
  std::vector<int64_t> steps;
  int64_t last = 0;
  int64_t best = 0;
};

std::vector<int64_t> best_steps(const CheckpointStore& store, const CheckpointSettings& settings,
                                int64_t count) {
  const std::string metric = settings.metric();
  std::vector<std::pair<double, int64_t>> ranked;
  std::optional<Json> newest_losses;
  std::optional<std::string> newest_data;
  for (const std::vector<int64_t> all = store.steps(); const int64_t step : all | std::views::reverse) {
    const Checkpoint checkpoint(store.path_of(step));
    const CheckpointState& state = checkpoint.state();
    // Scores under other losses, or of other data, say nothing about which is better.
    const Json losses =
        metric.starts_with("val/loss") ? config_in_effect(checkpoint).value("losses", Json()) : Json();
    if (!newest_losses) {
      newest_losses.emplace(losses);
      newest_data = state.val_data;
    }
    if (!differences(losses, *newest_losses).empty() || (state.val_data && state.val_data != newest_data))
      continue;
    const auto value = state.validation.find(metric);
    if (value == state.validation.end() || std::isnan(value->second)) continue;
    const bool higher = settings.higher_is_better(state.higher_is_better.contains(metric));
    ranked.emplace_back(higher ? -value->second : value->second, step);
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

void average_run(const AverageArguments& arguments, const fs::path& out) {
  const RunFolder run{arguments.from};
  if (!run.holds_run()) throw InputError(arguments.from, " is not a run folder");
  TrainedModel trained({arguments, {}, true}, false);
  const CheckpointStore store = run.checkpoints();

  std::vector<int64_t> steps = arguments.steps;
  if (arguments.best > 0) steps = best_steps(store, trained.experiment.settings().checkpoint, arguments.best);
  if (arguments.last > 0) {
    steps = store.steps();
    if (std::ssize(steps) < arguments.last)
      throw InputError("--last ", arguments.last, ": the run has only the checkpoints ", join(steps));
    steps.erase(steps.begin(), steps.end() - arguments.last);
  }
  write_average(trained.experiment, store, steps, out);
}

}  // namespace

void define_average(Command& command) {
  auto& arguments = command.make<AverageArguments>();
  auto& out = command.make<fs::path>();
  command.required("RUN", arguments.from, "A run folder");
  command.overrides(arguments);
  command.numbers("--steps A,B,C", arguments.steps, "Average the checkpoints of these steps");
  command.count("--last N", arguments.last, "Or the newest N");
  command.count("--best N", arguments.best, "Or the best N, by checkpoint.best or else val/loss");
  command.required("--out FILE", out, "The safetensors file to write");
  command.action([&] {
    if ((arguments.steps.empty() ? 0 : 1) + (arguments.last > 0 ? 1 : 0) + (arguments.best > 0 ? 1 : 0) != 1)
      throw InputError("give one of --steps, --last and --best");
    if (out.extension() == ".pt" || out.extension() == ".pth") {
      throw InputError(
          "--out ", out,
          ": the average is a safetensors file; `graft export RUN --weights FILE` makes a .pt of it");
    }
    guard_output(out, OutputKind::weights, arguments);
    average_run(arguments, out);
    return 0;
  });
}

}  // namespace graft::core
