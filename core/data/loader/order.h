// The order of the training samples: a function of the seed and of the position in the data.
#pragma once

#include <vector>

#include "base/random.h"

namespace graft::core {

/// Where the next batch begins.
struct DataPosition {
  int64_t epoch = 0;
  int64_t offset = 0;  ///< Samples of that epoch that have been consumed.

  bool operator==(const DataPosition&) const = default;
};

/// Each epoch is a new permutation, and its incomplete last batch is dropped (PyTorch's drop_last).
struct DataOrder {
  Key key;
  int64_t size;
  int64_t batch_size;  ///< Global, and at most `size`.
  bool shuffle;

  int64_t batches_per_epoch() const { return size / batch_size; }
  /// The position `batches` batches later, found at once.
  DataPosition advance(DataPosition position, int64_t batches) const;
  /// The sample at `place` in the batch that begins at `position`.
  int64_t index(DataPosition position, int64_t place) const;
};

/// An order in which the classes take turns, so each comes equally often. An epoch keeps its length. Within a
/// class, no sample comes again before all have come, from one epoch to the next as well.
class BalancedOrder {
 public:
  /// Takes the samples' indices by class.
  explicit BalancedOrder(std::vector<std::vector<int64_t>> members);

  int64_t index(Key key, DataPosition position, int64_t place) const;

 private:
  std::vector<std::vector<int64_t>> members_;  ///< None is empty.
  int64_t rounds_per_epoch_ = 0;
};

/// The indices [first, first + count).
struct IndexRange {
  int64_t first = 0;
  int64_t count = 0;
};

/// Shard `part` of `total` indices split into `parts`. The first shards take the remainder, one each.
IndexRange shard_of(int64_t total, int64_t part, int64_t parts);

}  // namespace graft::core
