#include "check/check.h"

#include "base/scratch.h"
#include "check/checks.h"
#include "train/experiment.h"
#include "train/signals.h"

namespace graft::core {
namespace {

struct Check {
  std::string name;
  std::string (*run)(const Subject&);
  /// If it fails, so would the rest, for the same reason.
  bool gates = false;
  bool models_only = false;
};

const std::vector<Check> library_checks = {{"manifest", check_manifest, true}, {"exports", check_exports}};
const std::vector<Check> creation_checks = {{"options", check_options}};
const std::vector<Check> training_checks = {{"forward", check_forward, true},
                                            {.name = "sample", .run = check_sample, .models_only = true},
                                            {"gradients", check_gradients},
                                            {"finite_differences", check_finite_differences},
                                            {"repeatable", check_repeatable},
                                            {"resume", check_resume},
                                            {"bf16", check_bf16},
                                            {"leaks", check_leaks},
                                            {"device", check_device},
                                            {"ranks", check_ranks}};
const std::vector<Check> source_checks = {
    {"items", check_items, true}, {"repeatable", check_source_repeatable}, {"leaks", check_source_leaks}};

std::set<std::string> wanted_checks(const std::string& only) {
  std::vector<std::string> known;
  for (const auto* list : {&library_checks, &creation_checks, &training_checks, &source_checks}) {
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

class Examiner {
 public:
  Examiner(const std::string& only, std::function<void(const Finding&)> report)
      : wanted_(wanted_checks(only)), report_(std::move(report)) {}

  /// Returns whether it makes sense to go on.
  bool run(const std::vector<Check>& checks, const Subject& subject, const std::string& title) const {
    for (const Check& check : checks) {
      if (!wanted_.contains(check.name) || (check.models_only && subject.kind != "model")) continue;
      Finding finding{title, check.name};
      try {
        finding.note = check.run(subject);
      } catch (const Interrupted&) {
        throw;
      } catch (const Error& error) {
        finding.result = Finding::Result::failed;
        finding.note = error.what();
      }
      report_(finding);
      if (finding.result == Finding::Result::failed && check.gates) return false;
    }
    return true;
  }

  void examine(Subject& subject) const {
    if (subject.kind != "model" && subject.kind != "loss" && subject.kind != "source") return;
    const std::string title = str(subject.kind, ' ', subject.name);
    run(creation_checks, subject, title);
    const std::vector<Check>& checks = subject.kind == "source" ? source_checks : training_checks;
    if (std::ranges::none_of(checks, [&](const Check& check) { return wanted_.contains(check.name); }))
      return;
    try {
      subject.choose_config();
    } catch (const Interrupted&) {
      throw;
    } catch (const InputError& error) {
      if (subject.given) throw;
      report_({title, checks.front().name, Finding::Result::skipped,
               str("it needs a CONFIG or overrides: ", error.what())});
      return;
    } catch (const Error& error) {
      report_({title, checks.front().name, Finding::Result::failed, error.what()});
      return;
    }
    run(checks, subject, title);
  }

 private:
  std::set<std::string> wanted_;
  std::function<void(const Finding&)> report_;
};

}  // namespace

void check_plugin(const CheckRequest& request, const std::function<void(const Finding&)>& report) {
  const Examiner examiner(request.only, report);
  parse_overrides(request.overrides, {});
  const Origin origin = request.from.empty()
                            ? Origin{.config = {.kind = Node::Kind::map}, .plugin_path = request.plugin_path}
                            : open_config(request);
  Config config(origin.config);
  std::vector<fs::path> plugin_path = read_plugin_path(origin, config);
  if (names_a_file(request.plugin)) {
    if (!fs::is_regular_file(request.plugin)) throw InputError(request.plugin, " is not a file");
    plugin_path.insert(plugin_path.begin(), normal_path(request.plugin));
  }
  const Registry registry(plugin_search_path(plugin_path));

  std::vector<Subject> subjects;
  for (const auto& [kind, name] : registry.select(request.plugin)) {
    Subject& subject =
        subjects.emplace_back(Subject{&request, kind, name, registry.find(kind, name), plugin_path});
    if (!request.from.empty() && config_uses(origin.config, kind, name)) subject.given = origin.config;
  }
  if (!request.from.empty() &&
      std::ranges::none_of(subjects, [](const Subject& subject) { return subject.given.has_value(); })) {
    throw InputError(request.from, " names nothing of ", request.plugin,
                     " as model.plugin, losses.<term>.use or data.train.source");
  }

  catch_signals();
  if (!examiner.run(library_checks, subjects.front(), "library " + subjects.front().file.manifest.name))
    return;
  for (Subject& subject : subjects) {
    const ScratchFolder scratch("check");
    subject.scratch = scratch.path();
    examiner.examine(subject);
  }
}

}  // namespace graft::core
