#include "train/micro_batch.h"

#include "train/device.h"

namespace graft::core {
namespace {

Map slice(Map whole, Share part) {
  for (auto& [name, value] : whole.entries) {
    if (value.tensor().size(0) != part.count) value = value.tensor().narrow(0, part.first, part.count);
  }
  return whole;
}

}  // namespace

std::vector<int64_t> micro_batch_sizes(int64_t count, int64_t most, int64_t limit) {
  if (limit == 0) return {count};
  std::vector<int64_t> sizes;
  for (int64_t left = std::min(count, (most + limit - 1) / limit); left > 0; --left) {
    count -= sizes.emplace_back(std::min(limit, count - (left - 1)));
  }
  return sizes;
}

double weight_of(const Experiment& experiment, const Arrays& fields, Share part, Call call) {
  const Map on_cpu = experiment.model.weighs() ? slice(to_map(fields), part) : Map();
  call.batch = &on_cpu;
  call.batch_size = part.count;
  return experiment.model.weigh(call);
}

std::vector<MicroBatch> split_batch(const Experiment& experiment, const Group& group, const Batch& batch,
                                    int64_t step) {
  const TrainSettings& train = experiment.settings.train;
  const Map whole = upload(batch.fields);
  Call call = experiment.new_call(step);
  call.training = 1;

  std::vector<MicroBatch> pieces;
  double total = 0;
  int64_t first = 0;
  for (const int64_t size : micro_batch_sizes(batch.size, share_of(train.batch_size, 0, group.size()).count,
                                              train.micro_batch_size)) {
    const double weight = weight_of(experiment, batch.fields, {first, size}, call);
    pieces.push_back(
        {.tensors = slice(whole, {first, size}), .samples = {batch.first + first, size}, .share = weight});
    total += weight;
    first += size;
  }
  total = experiment.model.weighs() ? group.all_reduce(total, GRAFT_REDUCE_SUM)
                                    : static_cast<double>(train.batch_size);
  for (MicroBatch& piece : pieces) piece.share = total > 0 ? piece.share / total : 0;
  return pieces;
}

Call training_call(const Experiment& experiment, MicroBatch& piece, const Phase& phase, Moment moment) {
  const Key key = Key(experiment.settings.seed) / "train" / moment.step / moment.round;
  seed_generator(key / "generator" / piece.samples.first / phase.name);

  Call call = experiment.new_call(moment.step);
  call.training = 1;
  call.batch = &piece.tensors;
  call.batch_size = piece.samples.count;
  call.share = piece.share;
  call.carried = &piece.carried;
  call.draws = key / "draw";
  call.first_sample = piece.samples.first;
  return call;
}

void throw_detached_loss(const Phase& phase) {
  throw Error("the loss of the phase '", phase.name, "' does not depend on any trained parameter of '",
              phase.network, "'");
}

}  // namespace graft::core
