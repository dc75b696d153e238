#include "train/live_changes.h"

#include "base/log.h"
#include "data/field_shapes.h"
#include "step/dry_run.h"
#include "train/launch/run_record.h"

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

void log_change(const Experiment& experiment, const Change& change) {
  log::info("from step ", change.step, ": ", change.text());
  for (const auto& [key, component] : experiment.active.components) {
    if (!names_use(change, key)) continue;
    const Library& library = *component.library;
    const auto recorded = change.plugins.find(component.name);
    log::info("  ", component.name, ' ', library.manifest.version, " is from ", library.path, ", hash ",
              library.hash);
    if (recorded != change.plugins.end() && recorded->second != library.hash) {
      log::warn("the change was first made with another build of ", component.name, ", whose hash was ",
                recorded->second, '.');
    }
  }
}

/// Throws unless the data, under the transforms that it has now, still has what the model was built for.
void check_shapes_stay(const Json& built_for, const Json& now, const char* set) {
  for (const auto& [field, shape] : field_shapes(built_for)) {
    const std::string key = shape_key(field);
    if (now.value(key, Json()) == built_for[key]) continue;
    throw InputError(set, " has a field '", field, "' of shape ", built_for[key],
                     ", and these transforms give ", now.contains(key) ? str(now[key]) : "none");
  }
}

bool changes_data(const Change& change) { return change.set.find("data") != nullptr; }

bool needs_trial_batch(const Change& change) {
  return change.set.find("losses") != nullptr || changes_data(change);
}

}  // namespace

bool LiveChanges::changes_length_at(int64_t step) const {
  return std::ranges::any_of(std::ranges::equal_range(context_->experiment.changes, step, {}, &Change::step),
                             [](const Change& change) { return change.resolved.contains("train.steps"); });
}

void LiveChanges::apply_due(int64_t step, LoopControl& control) {
  for (Change& change : std::ranges::equal_range(context_->experiment.changes, step, {}, &Change::step)) {
    checkpointer_->wait();
    try {
      apply(change, /*is_request=*/false);
    } catch (const std::exception& error) {
      control.failure = std::make_exception_ptr(
          InputError("the change at step ", change.step, " failed: ", describe(error)));
      return;
    }
  }
  if (control.flags.has_requests) answer_requests(step);
}

void LiveChanges::schedule(int64_t step, Node settings) {
  Experiment& experiment = context_->experiment;
  checkpointer_->wait();
  const auto planned = std::ranges::equal_range(experiment.changes, step, {}, &Change::step);
  std::vector due(planned.begin(), planned.end());
  const Change& change = due.emplace_back(accepted_change(step, std::move(settings)));
  if (needs_trial_batch(change) && !batches_->can_peek()) {
    throw InputError(
        "there is no batch yet to try this change on; take a step first, or give it as an override ",
        "when the session is opened");
  }
  ActiveSettings before = experiment.activate(experiment.settings_after(due));
  batches_->stop();
  std::exception_ptr refusal;
  try {
    try_out(change, before, context_->folder.checkpoints().steps(), /*is_request=*/true);
  } catch (const std::exception&) {
    refusal = std::current_exception();
  }
  experiment.activate(std::move(before));
  experiment.data.use_transforms(experiment.active.transforms);
  if (refusal) std::rethrow_exception(refusal);
  record(change);
}

void LiveChanges::answer_requests(int64_t step) {
  checkpointer_->wait();
  for (const QueuedRequest& request :
       context_->group.on_main([&] { return queue_ ? queue_->take() : std::vector<QueuedRequest>(); })) {
    Json answer;
    try {
      Change change = accepted_change(step, requested_settings(request.content));
      apply(change, /*is_request=*/true);
      answer = change.to_json();
    } catch (const std::exception& error) {
      // If the trouble is a lost rank, the next step will meet it again.
      answer = {{"refused", describe(error)}};
      log::record("refused a change: ", describe(error));
    }
    if (queue_) queue_->answer(request.id, answer);
  }
}

void LiveChanges::apply(Change& change, bool is_request) {
  Experiment& experiment = context_->experiment;
  const Group& group = context_->group;
  const int64_t total_before = experiment.timeline.total_steps;
  const std::vector<int64_t> saved_steps =
      group.on_main([&] { return context_->folder.checkpoints().steps(); });
  std::optional<ActiveSettings> before;
  CheckpointPlan plan = checkpointer_->plan;
  if (changes_data(change)) batches_->stop();
  try {
    const std::vector<Json> libraries = group.on_all([&] {
      before = experiment.activate(apply_change(experiment.active, change, experiment.structure(),
                                                experiment.setup.registry.search_path()));
      plan = try_out(change, *before, saved_steps, is_request);
      Json hashes = Json::array();
      for (const auto& [key, component] : experiment.active.components)
        hashes.push_back(component.library->hash);
      return hashes;
    });
    if (std::ranges::count(libraries, libraries.front()) != group.size())
      throw InputError("the ranks found different builds of the plugin; every machine needs the same file");
    if (is_request) record(change);
  } catch (const std::exception&) {
    if (before) experiment.activate(std::move(*before));
    if (changes_data(change)) {
      experiment.data.use_transforms(experiment.active.transforms);
      batches_->start(change.step - 1);
    }
    throw;
  }

  if (group.is_main()) update_recorded_plugins(context_->folder, experiment);
  checkpointer_->plan = std::move(plan);
  stepper_->reload_settings();
  if (changes_data(change) || experiment.timeline.total_steps != total_before)
    batches_->start(change.step - 1);
  context_->update_reporters(change.step - 1);
  log_change(experiment, change);
}

CheckpointPlan LiveChanges::try_out(const Change& change, const ActiveSettings& before,
                                    const std::vector<int64_t>& saved_steps, bool is_request) {
  Experiment& experiment = context_->experiment;
  const int64_t done = change.step - 1;
  if (experiment.timeline.total_steps <= done) {
    throw InputError("train.steps would be ", experiment.timeline.total_steps,
                     ", but the job has already done ", done, " steps. SIGTERM saves and stops it.");
  }
  CheckpointPlan plan(experiment.settings(), experiment.timeline, context_->validation_interval());
  Json changed = differences(before.in_effect, experiment.active.in_effect);
  if (const Json now = experiment.active.inherited_transforms(); now != before.inherited_transforms())
    changed["data.val"] = {{"from", before.inherited_transforms()}, {"to", now}};
  plan.restore(checkpointer_->plan.save(), done, saved_steps, changed);
  if (is_request) {  // The changes that are planned for later must still work.
    std::vector later(std::ranges::upper_bound(experiment.changes, change.step, {}, &Change::step),
                      experiment.changes.end());
    experiment.settings_after(later);
  }
  try_schedules(experiment, change.step);
  experiment.build_losses();
  if (changes_data(change)) {
    DataSets& data = experiment.data;
    const Json val_before = data.has_val() ? data.val().description() : Json();
    data.use_transforms(experiment.active.transforms);
    check_shapes_stay(experiment.data_description(), data.train().description(), "data.train");
    if (data.has_val()) check_shapes_stay(val_before, data.val().description(), "data.val");
  }
  if (needs_trial_batch(change)) {
    const std::string non_finite =
        find_non_finite(experiment, stepper_->networks(), batches_->peek(), change.step);
    // A planned change cannot be asked for again, so one bad batch is left to the usual skipping.
    if (is_request && !non_finite.empty())
      throw InputError("on its first trial, ", non_finite, " is not finite");
  }
  return plan;
}

void LiveChanges::record(const Change& change) {
  std::vector<Change>& changes = context_->experiment.changes;
  const auto inserted = insert_change(changes, change);
  try {
    context_->group.on_main([&] {
      const std::string text = to_yaml(context_->experiment.saved_config());
      if (text.size() > largest_config)
        throw InputError("the run has as many changes as its config.yaml can hold");
      write_file(context_->folder.config(), text);
    });
  } catch (const std::exception&) {
    changes.erase(inserted);
    throw;
  }
}

}  // namespace graft::core
