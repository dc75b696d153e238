// The trainer's part in changing a running job. Between two steps:
//
//   1. Rank 0 takes a request from the run folder and passes it to all ranks.
//   2. Each rank reads the changed config, loads and builds the new losses, and rehearses the next step.
//   3. If any of that fails on any rank, all go back to the revision before. Nothing else has been touched.
//   4. Rank 0 adds the change to config.yaml, where a resume finds it, and only then answers.
#include "base/log.h"
#include "step/dry_run.h"
#include "train/trainer.h"

namespace graft::core {
namespace {

Node requested_settings(const Json& request) {
  const auto is_text = [](const Json& value) { return value.is_string(); };
  if (!request.contains("set") || !std::ranges::all_of(request["set"], is_text) ||
      !request.contains("folder"))
    throw InputError("the request is damaged");
  return parse_overrides(request["set"].get<std::vector<std::string>>(),
                         request["folder"].get<std::string>());
}

}  // namespace

bool Trainer::is_extended() const {
  return std::ranges::any_of(std::ranges::equal_range(experiment_->changes, step_ + 1, {}, &Change::step),
                             [](const Change& change) { return change.settled.contains("train.steps"); });
}

CheckpointPlan Trainer::prepare_change(const ActiveSettings& before, const std::vector<int64_t>& saved_steps,
                                       bool is_new) {
  Experiment& experiment = *experiment_;
  const int64_t step = step_ + 1;
  if (experiment.timeline.total_steps < step) {
    throw InputError("train.steps would be ", experiment.timeline.total_steps,
                     ", but the job has already done ", step_, " steps. SIGTERM saves and stops it.");
  }
  CheckpointPlan plan(experiment.settings(), experiment.timeline, eval_every());
  plan.restore(plan_.save(), step_, saved_steps, differences(before.in_effect, experiment.active.in_effect));
  if (is_new) {
    std::vector later(std::ranges::upper_bound(experiment.changes, step, {}, &Change::step),
                      experiment.changes.end());
    experiment.settings_after(later);
  }
  experiment.build_losses();
  return plan;
}

void Trainer::make_change(Change& change, bool is_new) {
  Experiment& experiment = *experiment_;
  const int64_t total_before = experiment.timeline.total_steps;
  const auto saved_steps =
      group_->on_main([&] { return Json(run_.checkpoints().steps()); }).get<std::vector<int64_t>>();
  std::optional<ActiveSettings> before;
  CheckpointPlan plan = plan_;
  try {
    const std::vector<Json> libraries = group_->on_all([&] {
      before = experiment.activate(apply_change(experiment.active, change, experiment.structure(),
                                                experiment.setup.registry.search_path()));
      plan = prepare_change(*before, saved_steps, is_new);
      // A planned change cannot be asked for again, so one bad batch is left to the usual skipping.
      if (change.set.find("losses") != nullptr) {
        const std::string culprit = find_non_finite(experiment, batch_at(position_), step_ + 1);
        if (is_new && !culprit.empty()) throw InputError("on its first trial, ", culprit, " is not finite");
      }
      Json hashes = Json::array();
      for (const Term& term : experiment.terms()) hashes.push_back(term.loss->component().library->hash);
      return hashes;
    });
    if (std::ranges::count(libraries, libraries.front()) != group_->size())
      throw InputError("the ranks found different builds of the loss; every machine needs the same file");
    if (is_new) record_change(change);
  } catch (const std::exception&) {
    if (before) experiment.activate(std::move(*before));
    throw;
  }

  if (group_->is_main()) record_plugins();
  plan_ = std::move(plan);
  stepper_.reload_settings();
  if (experiment.timeline.total_steps != total_before) start_loading();
  if (reporter_) reporter_->set_total_steps(experiment.timeline.total_steps);
  log::info("from step ", change.step, ": ", change.text());
  for (const Term& term : experiment.terms()) {
    if (change.set.at(str("losses.", term.name, ".use")) == nullptr) continue;
    const Library& library = *term.loss->component().library;
    const auto recorded = change.plugins.find(term.loss->name());
    log::info("  ", term.loss->name(), ' ', library.manifest.version, " is from ", library.path, ", hash ",
              library.hash);
    if (recorded != change.plugins.end() && recorded->second != library.hash) {
      log::warn("the change was first made with another build of ", term.loss->name(), ", whose hash was ",
                recorded->second, '.');
    }
  }
}

void Trainer::record_change(const Change& change) {
  std::vector<Change>& changes = experiment_->changes;
  const auto inserted = insert_change(changes, change);
  try {
    group_->on_main([&] {
      const std::string text = to_yaml(experiment_->saved_config());
      if (text.size() > largest_config)
        throw InputError("the run has as many changes as its config.yaml can hold");
      write_file(run_.config(), text);
      return Json();
    });
  } catch (const std::exception&) {
    changes.erase(inserted);
    throw;
  }
}

void Trainer::record_plugins() const {
  try {
    Json record = read_json_object(run_.record());
    if (record.is_null() || record["plugins"] == experiment_->plugin_records()) return;
    record["plugins"] = experiment_->plugin_records();
    write_file(run_.record(), to_text(record, true) + '\n');
  } catch (const Error& error) {
    log::warn(error.what());  // The change stands: it is config.yaml that a resume reads.
  }
}

void Trainer::follow_changes() {
  for (Change& change : std::ranges::equal_range(experiment_->changes, step_ + 1, {}, &Change::step)) {
    finish_saving();
    try {
      make_change(change, /*is_new=*/false);
    } catch (const std::exception& error) {
      failure_ = std::make_exception_ptr(
          InputError("the change at step ", change.step, " failed: ", describe(error)));
      return;
    }
  }
}

void Trainer::answer_requests() {
  finish_saving();
  for (const Json& entry : group_->on_main([&] { return inbox_ ? inbox_->take() : Json(); })) {
    Json answer;
    try {
      Change change = accepted_change(step_ + 1, requested_settings(entry["request"]));
      make_change(change, /*is_new=*/true);
      answer = change.to_json();
    } catch (const std::exception& error) {
      // If the trouble is a lost rank, the next step will meet it again.
      answer = {{"refused", describe(error)}};
      log::record("refused a change: ", describe(error));
    }
    if (inbox_) inbox_->answer(entry["id"], answer);
  }
}

}  // namespace graft::core
