// What the three sources share: rows become samples by the section `fields`.
#pragma once

#include "row_builder.h"

namespace tables {

class TableSource {
 public:
  uint32_t content() const;
  void list(const Map& listing) const;
  void name(int64_t index, const Map& names) const;
  void get(int64_t index, uint64_t seed, const Map& item) const;

 protected:
  struct Input {
    fs::path root;        ///< Where the names of files start.
    fs::path own_folder;  ///< The table's, if it has one.
    /// With these, the rows are kept in the cache for as long as the files stay as they are; else in memory.
    std::vector<fs::path> cached_files;
    std::function<void(RowSink&)> read;
  };

  TableSource(const graft::Options& options, Origin origin);

  /// Reads or finds the rows, takes those of the requested side, and describes them.
  void open_rows(const Map& data, const Input& input);
  static bool is_unlabelled(const Map& data) { return data.has("request.unlabelled"); }

  Layout layout_;
  std::vector<std::string> left_out_;
  bool has_val_elsewhere_ = false;  ///< There are files for validation, which were not read.

 private:
  RowStore build(const Map& data, const Input& input) const;
  void take_side(const std::string& side);
  void prefer_own_folder(const fs::path& folder);
  bool is_taken(const Entry& entry) const;
  void require_files() const;
  /// Visits at most `count` rows, evenly spread.
  void visit_some(int64_t count, const std::function<void(const StoredRow&)>& visit) const;
  StoredRow row(int64_t index) const;

  bool skips_bad_rows_;
  fs::path root_;
  std::unique_ptr<RowStore> store_;
  std::vector<const PlacedField*> present_;
  std::optional<Part> part_;     ///< The only one whose rows are taken.
  bool divided_ = false;         ///< Whether that leaves nothing for the host to split.
  std::vector<int64_t> chosen_;  ///< Its rows.
  int64_t size_ = 0;
};

}  // namespace tables
