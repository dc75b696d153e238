// A table's rows, laid out to be read in any order: in memory, or in a file of the cache.
//
// First come the rows, each a Place and its cells, with a length in front of each. Then an Entry for each
// row, the notes as CBOR, and the offsets of those two.
#pragma once

#include <graft/cpp/cache.hpp>
#include <nlohmann/json.hpp>

#include <deque>

#include "cells.h"

namespace tables {

struct Place {
  int64_t file;    ///< Counted in the order of reading.
  int64_t number;  ///< Its line or row there.
};

/// What is known of a row without reading it.
struct Entry {
  uint64_t offset;
  uint64_t key;
  uint64_t identity;
  int32_t label;
  uint32_t part;
};

class RowWriter {
 public:
  explicit RowWriter(std::ostream& out) : out_(&out) {}

  /// It sets the entry's offset.
  void add(Entry entry, Place place, Cells cells);
  void finish(const nlohmann::json& notes);

 private:
  void append(const void* data, size_t bytes);
  void flush();

  std::ostream* out_;
  std::string pending_;
  uint64_t offset_ = 0;
  std::deque<Entry> entries_;
};

struct StoredRow {
  Place place{};
  std::vector<Cell> cells;
  std::vector<char> bytes;  ///< What the cells point into.
};

/// Threads may read it at the same time.
class RowStore {
 public:
  explicit RowStore(std::string bytes);
  explicit RowStore(graft::OpenFile file);

  int64_t size() const { return size_; }
  const nlohmann::json& notes() const { return notes_; }
  StoredRow row(int64_t index) const;
  void for_each_entry(const std::function<void(const Entry&)>& visit) const;

 private:
  void read_notes(uint64_t end);
  void read(uint64_t offset, void* to, size_t bytes) const;

  std::string memory_;
  std::optional<graft::OpenFile> file_;
  uint64_t entries_offset_ = 0;
  int64_t size_ = 0;
  nlohmann::json notes_;
};

}  // namespace tables
