#include "check/harness.h"

#include <unistd.h>

#include "abi/host_table.h"
#include "base/hash.h"
#include "check/subprocess.h"
#include "distributed/network.h"
#include "experiment/bring_up.h"
#include "experiment/weights/load.h"

namespace graft::core {
namespace {

LoadedConfig overridden(LoadedConfig loaded, const std::vector<std::string>& overrides) {
  apply_overrides(loaded.config, overrides);
  return loaded;
}

}  // namespace

Harness::Harness(const CheckTarget& target, const std::vector<std::string>& overrides, const Ranks& ranks,
                 const std::function<void()>& before_build)
    : experiment(overridden(target.loaded(), overrides)),
      group(ranks, static_cast<double>(target.arguments->timeout)) {
  bring_up(experiment, {.ranks = ranks, .before_build = before_build});
  load_initial_weights(experiment);
  group.broadcast(tensors_of(experiment.variables()));
  stepper_ = std::make_unique<Stepper>(experiment, group);
}

Batch Harness::batch(int64_t number) {
  const Dataset& data = experiment.data.train();
  const int64_t size = experiment.settings().train.batch_size;
  if (data.size() < size)
    throw InputError("data.train has ", data.size(), " samples, but the checks need ", size);
  const DataOrder order{Key(experiment.settings().seed), data.size(), size, true};
  return training_batch(data, order, order.advance({}, number), shard_of(size, group.rank(), group.size()));
}

Values Harness::train(int64_t steps) {
  Values values;
  for (const int64_t last = step_ + steps; step_ < last; ++step_) {
    const int64_t rounds = experiment.structure().batches_per_step();
    std::vector<Batch> batches(static_cast<size_t>(rounds));
    for (int64_t number = step_ * rounds; Batch& one : batches) one = batch(number++);
    const StepResult result = stepper_->run(step_ + 1, batches);
    if (!result.failure.empty()) throw Error(result.failure);
    values = stepper_->take_metrics(/*wait=*/true).back().means.values();
  }
  return values;
}

Values Harness::validate() {
  return experiment.data.has_val() ? core::validate(experiment, group, step_).metrics : Values();
}

std::vector<Artefact> Harness::sample() {
  std::vector<Artefact> artefacts;
  core::sample(experiment, step_, {[&](const Artefact& artefact, const std::string& /*part*/) {
                 artefacts.push_back(artefact);
               }});
  return artefacts;
}

Json Harness::fingerprint() const {
  Arrays arrays;
  for (const Variable& variable : experiment.variables())
    arrays[variable.full_name()] = to_array(variable.tensor);
  return fingerprint_of(arrays);
}

Json on_two_ranks(const CheckTarget& target, const std::function<Json(const Ranks&)>& body) {
  const File store = listen_on_loopback(0);
  const auto as_rank = [&](int rank) {
    return [&, rank] {
      return body({.rank = rank,
                   .size = 2,
                   .local_rank = rank,
                   .local_size = 2,
                   .address = "127.0.0.1",
                   .port = port_of(store),
                   .store_socket = rank == 0 ? dup(store.descriptor()) : -1});
    };
  };
  Subprocess first(as_rank(0));
  Subprocess second(as_rank(1));
  const auto timeout = static_cast<double>(target.arguments->timeout);
  Json result;
  try {
    result = first.result(timeout);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("lost the other ranks") != std::string::npos)
      second.result(timeout);  // Throws rank 1's error, which is the cause.
    throw;
  }
  second.result(timeout);
  return result;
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
