// What the reader of a format is asked for, and what it hands back.
#pragma once

#include "cells.h"

namespace tables {

struct Column {
  std::string name;
  std::string key;  ///< The option that names it.
  bool required = true;
  bool may_be_cut_off = false;  ///< An empty cell is in order, so a row may end before it.
};

class RowSink {
 public:
  RowSink() = default;
  RowSink(const RowSink&) = delete;
  RowSink& operator=(const RowSink&) = delete;
  virtual ~RowSink() = default;

  /// A row's cells come in this order.
  virtual const std::vector<Column>& columns() const = 0;
  /// The rows that follow are called "<file>, <unit> <number>" in messages; without a unit, by their files.
  virtual void begin_file(const fs::path& file, const char* unit) = 0;
  /// For a column that is not required.
  virtual void lacks(size_t column) = 0;
  /// The table itself lists the classes of this column.
  virtual void has_classes(size_t column, const std::vector<std::string>& names) = 0;
  virtual void add(int64_t number, Cells cells, Part part) = 0;
  virtual void reject(int64_t number, const std::string& why, Part part) = 0;
};

/// For each of the sink's columns, its place among those of the table. It fails for one that is required and
/// missing; `place` says where the names stand.
std::vector<std::optional<size_t>> match_columns(RowSink& sink, const std::vector<std::string>& names,
                                                 const std::string& place);

void read_csv(const fs::path& file, bool quoting, RowSink& sink);
void read_jsonl(const fs::path& file, RowSink& sink);
void read_parquet(const fs::path& file, Part part, RowSink& sink);

}  // namespace tables
