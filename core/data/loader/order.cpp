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

BalancedOrder::BalancedOrder(std::vector<std::vector<int64_t>> members) : members_(std::move(members)) {
  std::erase(members_, std::vector<int64_t>());
  int64_t size = 0;
  for (const std::vector<int64_t>& some : members_) size += std::ssize(some);
  rounds_per_epoch_ = (size + std::ssize(members_) - 1) / std::ssize(members_);
}

int64_t BalancedOrder::index(Key key, DataPosition position, int64_t place) const {
  const int64_t classes = std::ssize(members_);
  const int64_t round = (position.epoch * rounds_per_epoch_) + ((position.offset + place) / classes);
  const int64_t label = permuted(key / "classes" / round, (position.offset + place) % classes, classes);
  const std::vector<int64_t>& some = members_[static_cast<size_t>(label)];
  const int64_t count = std::ssize(some);
  return some[static_cast<size_t>(permuted(key / "members" / label / (round / count), round % count, count))];
}

IndexRange shard_of(int64_t total, int64_t part, int64_t parts) {
  const int64_t extra = total % parts;
  return {(part * (total / parts)) + std::min(part, extra), (total / parts) + (part < extra ? 1 : 0)};
}

}  // namespace graft::core
