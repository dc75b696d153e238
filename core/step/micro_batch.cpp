#include "step/micro_batch.h"

#include "distributed/sum.h"
#include "runtime/device.h"
#include "runtime/pass.h"

namespace graft::core {
namespace {

/// Fills in `gathered`. Every rank can tell how the others cut their shares.
void place_among_ranks(std::vector<MicroBatch>& micro_batches, const TrainSettings& train,
                       const Group& group) {
  const int64_t most = shard_of(train.batch_size, 0, group.size()).count;
  for (int rank = 0; rank < group.size() && group.size() > 1; ++rank) {
    const std::vector<int64_t> sizes =
        micro_batch_sizes(shard_of(train.batch_size, rank, group.size()).count, most, train.micro_batch_size);
    for (size_t i = 0; i < std::min(sizes.size(), micro_batches.size()); ++i) {
      if (rank < group.rank()) micro_batches[i].gathered.first += sizes[i];
      micro_batches[i].gathered.count += sizes[i];
    }
  }
}

void run_as_teacher(TrainedNetworks& networks, const std::string& network,
                    const std::function<void()>& action) {
  const auto found = networks.find(network);
  if (found == networks.end())
    throw Error("'", network, "' is no trained network, so it has no average to teach with");
  std::optional<Ema>& ema = found->second.ema;
  if (!ema) {
    throw InputError("its teacher is the moving average of '", network, "', so optim.", network,
                     ".ema.decay must be above 0.");
  }
  const BufferGuard as_before(found->second.buffers);
  const EmaWeightsScope averaged(*ema);
  action();
}

}  // namespace

void connect_ranks(Call& call, const Group& group, IndexRange gathered) {
  if (group.size() == 1) return;
  call.on_all_reduce = [&group](const Tensor& tensor, uint32_t reduction) {
    on_host_unless_trial(
        [&group, values = tensor.variable_data(), reduction] { group.all_reduce(values, reduction); });
  };
  call.sum_over_ranks = [&group](const Tensor& tensor) { return differentiable_sum(group, tensor); };
  call.gathered_before = gathered.first;
  call.gathered_size = gathered.count;
}

std::vector<int64_t> micro_batch_sizes(int64_t count, int64_t most, int64_t limit) {
  if (limit == 0) return {count};
  std::vector<int64_t> sizes;
  for (int64_t left = std::min(count, (most + limit - 1) / limit); left > 0; --left) {
    count -= sizes.emplace_back(std::min(limit, count - (left - 1)));
  }
  return sizes;
}

std::vector<MicroBatch> split_batch(const Experiment& experiment, const Group& group, const Batch& batch,
                                    int64_t step, int64_t round) {
  const TrainSettings& train = experiment.settings().train;
  Call call = make_call(experiment, step);
  call.training = 1;
  call.share = static_cast<double>(batch.size) / static_cast<double>(train.batch_size);
  call.draws = Key(experiment.settings().seed) / "train" / step / round;
  connect_ranks(call, group, {batch.first, train.batch_size});
  const NamedTensors whole = device_batch(batch, *experiment.active.transforms.train, call);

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
  place_among_ranks(micro_batches, train, group);
  return micro_batches;
}

Call training_call(const Experiment& experiment, TrainedNetworks& networks, MicroBatch& micro_batch,
                   const Phase& phase, int64_t round) {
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
  call.with_average = std::bind_front(run_as_teacher, std::ref(networks));
  return call;
}

void throw_detached_loss(const Phase& phase) {
  throw Error("the loss of the phase '", phase.name, "' does not depend on any trained parameter of '",
              phase.network, "'");
}

}  // namespace graft::core
