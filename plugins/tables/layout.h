// The section `fields`, and where each field's cells stand in a row.
#pragma once

#include "fields/field.h"
#include "reading.h"

namespace tables {

struct PlacedField {
  std::unique_ptr<Field> field;
  std::string type;
  size_t first = 0;    ///< Its first column.
  std::string folder;  ///< Among paired folders, as is the next.
  std::string suffix;

  Cells cells(Cells row) const { return row.subspan(first, field->columns.size()); }
  bool has_files() const { return type == "image" || type == "mask" || type == "audio"; }
};

/// Where the fields take their cells from.
enum class Origin : uint8_t { columns, folders, folders_below_path };

struct Layout {
  Layout(const graft::Options& options, Origin origin);

  /// The field that tells one sample from another: "image" or "audio". Null if there is none.
  const PlacedField* main() const;
  /// Lets every column but the main one be absent.
  void make_targets_optional();

  std::vector<PlacedField> fields;
  std::vector<Column> columns;
  std::optional<size_t> split_column;
  bool is_for_predictions = false;
  json options_read = json::array();  ///< All on which the checking of the rows depends.
};

}  // namespace tables
