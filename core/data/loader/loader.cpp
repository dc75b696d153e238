#include "data/loader/loader.h"

#include "base/error.h"
#include "base/log.h"

namespace graft::core {
namespace {

/// Adds the sample to `samples`, or else to the batch's bad ones.
bool try_sample(const Dataset& data, int64_t index, Key augmentation, std::vector<Sample>& samples,
                Batch& batch) {
  try {
    samples.push_back(data.get(index, augmentation / index));
    batch.indices.push_back(samples.back().index);
    if (const std::optional<ImagePlan>& plan = samples.back().plan) batch.plans.push_back(*plan);
    return true;
  } catch (const InputError& error) {
    batch.bad.push_back({index, error.what()});
    return false;
  }
}

}  // namespace

LoaderSettings::LoaderSettings(const Section& data)
    : workers(data.optional_integer(
          "workers", {0, 1024},
          "Threads that decode batches; 0 does it on the training thread. By default it follows the cores.")),
      prefetch(data.integer("prefetch", 2, {1, 1024}, "Batches that each worker may be ahead.")),
      shuffle(data.flag("shuffle", true, "Take the training samples in a new order each epoch.")),
      balance(data.flag("balance", false,
                        "Draw each class equally often in training, however many samples it has.")),
      stop_on_error(
          data.choice("on_error", {"replace", "stop"},
                      "What a bad file does: give way to another sample, or save and stop the run.") ==
          "stop"),
      max_bad_share(
          data.real("max_bad_share", 0.2, {0, 1},
                    "The share of a data set that may be bad, or in formats that graft does not read.")) {}

Batch training_batch(const Dataset& data, const DataOrder& order, DataPosition position, IndexRange part,
                     const ArrayAllocator& allocate) {
  data.require_samples();
  const BalancedOrder* balanced = data.balanced_order();
  Batch batch{.size = part.count, .first = part.first};
  std::vector<Sample> samples;
  for (int64_t place = part.first; place < part.first + part.count; ++place) {
    int64_t wanted = order.index(position, place);
    Key augmentation = order.key / "augment" / position.epoch;
    if (balanced != nullptr) {
      wanted = balanced->index(order.key, position, place);
      augmentation =
          augmentation / (position.offset + place);  // A sample may come several times in an epoch.
    }
    const Key replacements = order.key / "replace" / position.epoch / wanted;
    int64_t index = wanted;
    for (int64_t attempt = 0; !try_sample(data, index, augmentation, samples, batch); ++attempt) {
      if (attempt == data.size())
        throw InputError("no sample of ", data.key(), " can be read any more: ", batch.bad.back().reason);
      index = permuted(replacements, attempt, data.size());
    }
  }
  batch.fields = data.collate(samples, allocate);
  if (allocate) batch.pixels = data.pack_pixels(samples, allocate);
  return batch;
}

Batch plain_batch(const Dataset& data, Key key, IndexRange range, const ArrayAllocator& allocate) {
  Batch batch{.first = range.first};
  std::vector<Sample> samples;
  for (int64_t index = range.first; index < range.first + range.count; ++index)
    try_sample(data, index, key / "plain", samples, batch);
  batch.size = std::ssize(samples);
  batch.fields = data.collate(samples, allocate);
  if (allocate) batch.pixels = data.pack_pixels(samples, allocate);
  return batch;
}

std::string BadSamples::note(const Batch& batch) {
  for (const BadSample& bad : batch.bad) {
    if (settings_->stop_on_error)
      return str("data.on_error is stop, and ", data_->key(), " has a bad sample: ", bad.reason);
    if (!seen_.insert(bad.index).second) continue;
    log::warn("bad sample ", count(), " in ", data_->key(), " is left out: ", bad.reason);
    if (const std::string reason = stop_reason(); !reason.empty())
      return str(reason, " The last: ", bad.reason);
  }
  return "";
}

std::string BadSamples::add(const std::set<int64_t>& indices) {
  seen_.insert(indices.begin(), indices.end());
  return stop_reason();
}

std::string BadSamples::stop_reason() const {
  if (static_cast<double>(count()) <= settings_->max_bad_share * static_cast<double>(data_->size()))
    return "";
  return str(count(), " of the ", data_->size(), " samples of ", data_->key(),
             " are bad, which is past data.max_bad_share (", settings_->max_bad_share, ").");
}

}  // namespace graft::core
