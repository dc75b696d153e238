#include "check/check.h"

#include "base/scratch.h"
#include "check/checks.h"
#include "experiment/model_setup.h"
#include "runtime/signals.h"

namespace graft::core {
namespace {

struct Check {
  std::string name;
  std::string (*run)(const CheckTarget&);
  /// If it fails, so would the rest, for the same reason.
  bool stops_on_failure = false;
};

const std::vector<Check> library_checks = {{"manifest", check_manifest, true}, {"exports", check_exports}};
const std::vector<Check> creation_checks = {{"options", check_options}};

/// By kind of component.
const std::map<std::string, std::vector<Check>>& checks_by_kind() {
  static const std::map<std::string, std::vector<Check>> table = [] {
    const Check forward{"forward", check_forward, true};
    const Check repeatable{"repeatable", check_repeatable};
    const Check resume{"resume", check_resume};
    const Check leaks{"leaks", check_leaks};
    const Check device{"device", check_device};
    const Check ranks{"ranks", check_ranks};
    const std::vector<Check> loss{forward,
                                  {"gradients", check_gradients},
                                  {"finite_differences", check_finite_differences},
                                  repeatable,
                                  resume,
                                  {"bf16", check_bf16},
                                  leaks,
                                  device,
                                  {"capture", check_capture},
                                  ranks};
    std::vector<Check> model = loss;
    model.insert(model.begin() + 1, {"sample", check_sample});
    model.push_back({"recompute", check_recompute});
    return std::map<std::string, std::vector<Check>>{
        {"model", model},
        {"loss", loss},
        {"source",
         {{"items", check_items, true},
          {"repeatable", check_source_repeatable},
          {"leaks", check_source_leaks}}},
        {"optimizer", {forward, repeatable, resume, leaks, device, {"shards", check_shards}}},
        {"schedule", {{"rates", check_rates, true}, resume}},
        {"transform", {forward, {"batches", check_batches}, resume, leaks, device}},
        {"metric", {{"scores", check_scores, true}, leaks}},
        {"reporter", {{"reports", check_reports}}}};
  }();
  return table;
}

std::set<std::string> wanted_checks(const std::string& only) {
  std::vector<std::string> known;
  std::vector lists{&library_checks, &creation_checks};
  for (const auto& [kind, checks] : checks_by_kind()) lists.push_back(&checks);
  for (const auto* list : lists) {
    for (const Check& check : *list) {
      if (std::ranges::count(known, check.name) == 0) known.push_back(check.name);
    }
  }
  const std::vector<std::string> names = only.empty() ? known : split(only, ',');
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) {
      throw InputError("--only: there is no check '", name, "'.", did_you_mean(name, known),
                       " The checks are: ", join(known), '.');
    }
  }
  return {names.begin(), names.end()};
}

class CheckRunner {
 public:
  CheckRunner(const std::string& only, std::function<void(const CheckResult&)> report)
      : wanted_(wanted_checks(only)), report_(std::move(report)) {}

  /// Returns false if a check with `stops_on_failure` has failed.
  bool run(const std::vector<Check>& checks, const CheckTarget& target, const std::string& title) const {
    for (const Check& check : checks) {
      if (!wanted_.contains(check.name)) continue;
      CheckResult outcome{title, check.name};
      try {
        outcome.note = check.run(target);
      } catch (const Interrupted&) {
        throw;
      } catch (const Error& error) {
        outcome.result = CheckResult::Result::failed;
        outcome.note = error.what();
      }
      report_(outcome);
      if (outcome.result == CheckResult::Result::failed && check.stops_on_failure) return false;
    }
    return true;
  }

  void check_component(CheckTarget& target) const {
    if (!checks_by_kind().contains(target.kind)) return;
    const std::string title = str(target.kind, ' ', target.name);
    run(creation_checks, target, title);
    const std::vector<Check>& checks = checks_by_kind().at(target.kind);
    if (std::ranges::none_of(checks, [&](const Check& check) { return wanted_.contains(check.name); }))
      return;
    try {
      target.choose_config();
    } catch (const Interrupted&) {
      throw;
    } catch (const InputError& error) {
      if (target.user_config) throw;
      report_({title, checks.front().name, CheckResult::Result::skipped,
               str("it needs a CONFIG or overrides: ", error.what())});
      return;
    } catch (const Error& error) {
      report_({title, checks.front().name, CheckResult::Result::failed, error.what()});
      return;
    }
    run(checks, target, title);
  }

 private:
  std::set<std::string> wanted_;
  std::function<void(const CheckResult&)> report_;
};

}  // namespace

void check_plugin(const CheckArguments& arguments, const std::function<void(const CheckResult&)>& report) {
  const CheckRunner runner(arguments.only, report);
  parse_overrides(arguments.overrides, {});
  const LoadedConfig loaded = arguments.from.empty() ? LoadedConfig{.config = {.kind = Node::Kind::map},
                                                                    .plugin_path = arguments.plugin_path}
                                                     : load_for_training(arguments);
  Config config(loaded.config);
  std::vector<fs::path> plugin_path = read_plugin_path(loaded, config);
  if (names_a_file(arguments.plugin)) {
    if (!fs::is_regular_file(arguments.plugin)) throw InputError(arguments.plugin, " is not a file");
    plugin_path.insert(plugin_path.begin(), normal_path(arguments.plugin));
  }
  const Registry registry(plugin_search_path(plugin_path));

  std::vector<CheckTarget> targets;
  for (const auto& [kind, name] : registry.select(arguments.plugin)) {
    CheckTarget& target =
        targets.emplace_back(CheckTarget{&arguments, kind, name, registry.find(kind, name), plugin_path});
    if (!arguments.from.empty() && config_uses(loaded.config, kind, name)) target.user_config = loaded.config;
  }
  if (!arguments.from.empty() && std::ranges::none_of(targets, [](const CheckTarget& target) {
        return target.user_config.has_value();
      })) {
    throw InputError(arguments.from, " names nothing of ", arguments.plugin,
                     " as a `plugin`, `source` or `use`");
  }

  catch_signals();
  if (!runner.run(library_checks, targets.front(), "library " + targets.front().file.manifest.name)) return;
  for (CheckTarget& target : targets) {
    const ScratchFolder scratch("check");
    target.scratch = scratch.path();
    runner.check_component(target);
  }
}

}  // namespace graft::core
