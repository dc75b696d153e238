#include "data/loader/order.h"

#include <algorithm>

namespace graft::core {

DataPosition DataOrder::advance(DataPosition position, int64_t batches) const {
  // After a resume with another batch size, the offset need not be a multiple of this one.
  const int64_t left_in_epoch = std::max<int64_t>(size - position.offset, 0) / batch_size;
  if (batches < left_in_epoch) return {position.epoch, position.offset + (batches * batch_size)};
  const int64_t beyond = batches - left_in_epoch;
  return {position.epoch + 1 + (beyond / batches_per_epoch()), (beyond % batches_per_epoch()) * batch_size};
}

int64_t DataOrder::index(DataPosition position, int64_t place) const {
  return shuffle ? permuted(key / "order" / position.epoch, position.offset + place, size)
                 : position.offset + place;
}

IndexRange shard_of(int64_t total, int64_t part, int64_t parts) {
  const int64_t extra = total % parts;
  return {(part * (total / parts)) + std::min(part, extra), (total / parts) + (part < extra ? 1 : 0)};
}

}  // namespace graft::core
