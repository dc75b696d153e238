// Batches for training and for validation, and what happens to bad samples in each.
#pragma once

#include "data/dataset.h"
#include "data/loader/order.h"
#include "data/loader/prefetcher.h"

namespace graft::core {

/// The `data` section, apart from its data sets.
struct LoaderSettings {
  explicit LoaderSettings(const Section& data);

  std::optional<int64_t> workers;
  int64_t prefetch;
  bool shuffle;
  bool balance;
  bool stop_on_error;
  double max_bad_share;
};

/// A rank's part of the training batch at `position`. A bad sample is replaced by another, the same one on
/// every run.
Batch training_batch(const Dataset& data, const DataOrder& order, DataPosition position, IndexRange part,
                     const ArrayAllocator& allocate = {});

/// The samples of `range` in their own order, with fixed augmentation. Bad ones are left out.
Batch plain_batch(const Dataset& data, Key key, IndexRange range, const ArrayAllocator& allocate = {});

/// Reports each bad sample of a data set once, and decides when there are too many.
class BadSamples {
 public:
  BadSamples(const Dataset& data, const LoaderSettings& settings) : data_(&data), settings_(&settings) {}

  /// Returns why the run must stop, or "".
  std::string note(const Batch& batch);
  /// Adds bad samples that have been reported elsewhere, and returns the same.
  std::string add(const std::set<int64_t>& indices);
  const std::set<int64_t>& seen() const { return seen_; }
  int64_t count() const { return std::ssize(seen_); }

 private:
  std::string stop_reason() const;

  const Dataset* data_;
  const LoaderSettings* settings_;
  std::set<int64_t> seen_;
};

}  // namespace graft::core
