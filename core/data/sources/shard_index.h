// The samples of one tar shard, grouped as WebDataset does: "a/1.jpg" and "a/1.cls" make one.
#pragma once

#include "data/sources/source.h"

namespace graft::core {

class ShardIndex {
 public:
  struct Record {
    int64_t offset;
    int64_t size;
    int64_t label;     ///< -1 if it has none.
    int64_t name_end;  ///< In the block of names.
  };

  /// Which of a shard's files are its samples.
  struct Choice {
    Content content;
    std::string member;      ///< A pattern for what follows the key; "" leaves the choice to graft.
    std::string member_key;  ///< Of that option, for messages.
    const PriorData* prior;
  };

  /// From the cache, unless the shard is new or has changed.
  ShardIndex(const fs::path& shard, const Choice& choice);

  std::span<const Record> records() const { return records_.as<Record>(); }
  std::string name(size_t row) const;
  /// As SkippedFiles saves it.
  const Json& left_out() const { return notes_.at("left_out"); }
  /// By label, as text: a file of that class which graft does not read.
  const Json& unread_by_label() const { return notes_.at("unread"); }

 private:
  Array records_;
  Array names_;
  Json notes_;
};

}  // namespace graft::core
