#include "check/rig.h"

#include "base/hash.h"
#include "plugin/host_table.h"
#include "train/device.h"
#include "train/weights.h"

namespace graft::core {
namespace {

Origin overridden(Origin origin, const std::vector<std::string>& overrides) {
  apply_overrides(origin.config, overrides);
  return origin;
}

}  // namespace

Rig::Rig(const Subject& subject, const std::vector<std::string>& overrides, const Ranks& ranks,
         const std::function<void()>& before_build)
    : experiment(overridden(subject.origin(), overrides)),
      group(ranks, static_cast<double>(subject.request->timeout)) {
  experiment.rank = ranks.rank;
  experiment.world_size = ranks.size;
  set_up_device(experiment, ranks);
  if (before_build) before_build();
  experiment.build_model(experiment.train_data().description());
  experiment.build_losses();
  load_initial_weights(experiment);
  group.broadcast(tensors_of(experiment.variables()));
  stepper_ = std::make_unique<Stepper>(experiment, group);
}

Batch Rig::batch(int64_t number) {
  const Dataset& data = experiment.train_data();
  const int64_t size = experiment.settings.train.batch_size;
  if (data.size() < size)
    throw InputError("data.train has ", data.size(), " samples, but the checks need ", size);
  const DataOrder order{Key(experiment.settings.seed), data.size(), size, true};
  return training_batch(data, order, order.advance({}, number), share_of(size, group.rank(), group.size()));
}

Values Rig::train(int64_t steps) {
  Values values;
  for (const int64_t last = step_ + steps; step_ < last; ++step_) {
    const int64_t rounds = experiment.structure().batches_per_step();
    std::vector<Batch> batches(static_cast<size_t>(rounds));
    for (int64_t number = step_ * rounds; Batch& one : batches) one = batch(number++);
    const StepResult result = stepper_->step(step_ + 1, batches);
    if (!result.failure.empty()) throw Error(result.failure);
    values = result.metrics.values();
  }
  return values;
}

Values Rig::validate() {
  return experiment.has_val_data() ? core::validate(experiment, group, step_, 0).metrics : Values();
}

std::vector<Artefact> Rig::sample() {
  std::vector<Artefact> artefacts;
  core::sample(experiment, step_, {[&](const Artefact& artefact, const std::string& /*part*/) {
                 artefacts.push_back(artefact);
               }});
  return artefacts;
}

Json Rig::fingerprint() const {
  Arrays arrays;
  for (const Variable& variable : experiment.variables())
    arrays[variable.full_name()] = to_array(variable.tensor);
  return fingerprint_of(arrays);
}

Json fingerprint_of(const Arrays& arrays) {
  Json hashes = Json::object();
  for (const auto& [name, array] : arrays)
    hashes[name] = hash_of({static_cast<const char*>(array.data()), array.bytes()});
  return hashes;
}

void expect_no_handles() {
  if (live_handles() > 0) throw Error(live_handles(), " tensor references are still held after `destroy`");
  if (live_handles() < 0)
    throw Error("it releases ", -live_handles(), " tensor references that it does not own");
}

void expect_same(const Json& first, const Json& second, const std::string& complaint) {
  if (const Json found = differences(first, second); !found.empty())
    throw Error(complaint, ": ", join_some(keys_of(found)));
}

}  // namespace graft::core
