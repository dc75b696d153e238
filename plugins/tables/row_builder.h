// Checks the rows that a reader finds, and writes them in the form of a RowStore.
#pragma once

#include "layout.h"
#include "row_store.h"

namespace tables {

/// The rows that cannot be used.
struct BadRows {
  int64_t count = 0;
  std::vector<std::string> first;  ///< Each with its place.

  void add(const std::function<std::string()>& complaint);
  std::string text() const;
};

/// "labels.csv, line 7", from the notes of a store.
std::string place_text(const json& notes, Place place);
/// The complaint, after that text if the place has one.
std::string at_place(const json& notes, Place place, const std::string& complaint);

/// For predictions, a bad row stays, with its fault in a further cell.
///
/// Its notes are "files" and their "units"; "fields", with each one's summary under its name unless the table
/// lacks it; "parts", the rows in each; "unknown_part", the first place with one; "bad"; and "bad_for_test".
class RowBuilder : public RowSink {
 public:
  RowBuilder(const Layout& layout, fs::path root, bool skips_bad_rows, std::ostream& out);

  const std::vector<Column>& columns() const override { return layout_->columns; }
  void begin_file(const fs::path& file, const char* unit) override;
  void lacks(size_t column) override;
  void has_classes(size_t column, const std::vector<std::string>& names) override;
  void add(int64_t number, Cells cells, Part part) override;
  void reject(int64_t number, const std::string& why, Part part) override;

  void finish();

 private:
  Entry entry_for(Place place, Cells cells);
  const std::string& real_folder(const std::string& folder);
  [[noreturn]] void refuse_bad_rows(const char* how_many) const;

  const Layout* layout_;
  const PlacedField* main_;
  fs::path root_;
  bool skips_bad_rows_;
  RowWriter writer_;
  std::vector<const PlacedField*> present_;
  json notes_;
  int64_t file_ = -1;
  uint64_t file_identity_ = 0;
  std::array<int64_t, 5> parts_{};
  BadRows bad_;
  BadRows bad_for_test_;  ///< Those rows often have no labels, and matter only if that part is asked for.
  std::unordered_map<std::string, std::string> real_folders_;  ///< By their names in the table.
  std::string scratch_;
};

}  // namespace tables
