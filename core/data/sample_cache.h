// Keeps decoded samples in memory. It fills up and then stays as it is: under shuffling, evicting
// one entry for another would gain nothing.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "image/image.h"

namespace graft::core {

class SampleCache {
 public:
  struct Entry {
    Arrays fields;
    Size full;  ///< Of an image.
    /// An image's pixels by the scale they were decoded at; a clip under 1.
    std::map<double, Array> decoded;
  };

  explicit SampleCache(size_t budget) : room_(budget) {}

  std::optional<Entry> find(int64_t index) const {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(index);
    return found == entries_.end() ? std::nullopt : std::optional(found->second);
  }

  void add(int64_t index, const Arrays& fields, Size full, double scale, const Array& decoded) {
    const std::scoped_lock lock(mutex_);
    size_t bytes = decoded.bytes();
    for (const auto& [name, field] : fields) bytes += field.bytes();
    if (bytes >= room_) return;
    Entry& entry = entries_.try_emplace(index, Entry{fields, full, {}}).first->second;
    if (entry.decoded.emplace(scale, decoded).second) room_ -= bytes;
  }

 private:
  mutable std::mutex mutex_;
  std::map<int64_t, Entry> entries_;
  size_t room_;
};

}  // namespace graft::core
