#include "step/micro_batch.h"

#include "runtime/device.h"
#include "runtime/pass.h"
#include "runtime/transfer.h"

namespace graft::core {

std::vector<int64_t> micro_batch_sizes(int64_t count, int64_t most, int64_t limit) {
  if (limit == 0) return {count};
  std::vector<int64_t> sizes;
  for (int64_t left = std::min(count, (most + limit - 1) / limit); left > 0; --left) {
    count -= sizes.emplace_back(std::min(limit, count - (left - 1)));
  }
  return sizes;
}

std::vector<MicroBatch> split_batch(const Experiment& experiment, const Group& group, const Batch& batch,
                                    int64_t step) {
  const TrainSettings& train = experiment.settings().train;
  const NamedTensors whole = upload(batch.fields, batch.pixels);

  std::vector<MicroBatch> micro_batches;
  double total = 0;
  int64_t first = 0;
  for (const int64_t size : micro_batch_sizes(
           batch.size, shard_of(train.batch_size, 0, experiment.world_size).count, train.micro_batch_size)) {
    const double weight = weight_of(experiment, step, /*training=*/true, batch.fields, {first, size});
    micro_batches.push_back({.tensors = slice_batch(whole, {first, size}),
                             .samples = {batch.first + first, size},
                             .share = weight});
    total += weight;
    first += size;
  }
  total = experiment.model().weighs() ? group.all_reduce(total, GRAFT_REDUCE_SUM)
                                      : static_cast<double>(train.batch_size);
  for (MicroBatch& micro_batch : micro_batches) micro_batch.share = total > 0 ? micro_batch.share / total : 0;
  return micro_batches;
}

Call training_call(const Experiment& experiment, MicroBatch& micro_batch, const Phase& phase, int64_t round) {
  const auto key = [seed = experiment.settings().seed, round] {
    return Key(seed) / "train" / current_pass().step / round;
  };
  on_host([key, first = micro_batch.samples.first, &phase] {
    seed_generator(key() / "generator" / first / phase.name);
  });

  Call call = make_call(experiment, current_pass().shown_step,
                        {true, &micro_batch.tensors, micro_batch.samples, &micro_batch.carried, Key(0)});
  call.draws_of_pass = [key] { return key() / "draw"; };
  call.share = micro_batch.share;
  return call;
}

void throw_detached_loss(const Phase& phase) {
  throw Error("the loss of the phase '", phase.name, "' does not depend on any trained parameter of '",
              phase.network, "'");
}

}  // namespace graft::core
