// Parquet, by Arrow, a few rows at a time. The model hub stores a picture or clip as {bytes, path}, and the
// names of a column's classes in the schema's metadata.
#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>
#include <nlohmann/json.hpp>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "reading.h"

namespace tables {
namespace {

template <class Array>
const Array& as(const arrow::Array& array) {
  return static_cast<const Array&>(array);
}

template <class Array>
void append_number(const arrow::Array& array, int64_t row, std::string& cell) {
  std::array<char, 32> digits{};
  cell.append(digits.data(), std::to_chars(digits.begin(), digits.end(), as<Array>(array).Value(row)).ptr);
}

/// The bytes of a string or a binary value; nothing for a null or any other type.
std::string_view bytes_at(const arrow::Array* array, int64_t row) {
  if (array == nullptr || array->IsNull(row)) return {};
  if (arrow::is_binary_like(array->type_id())) return as<arrow::BinaryArray>(*array).GetView(row);
  if (arrow::is_large_binary_like(array->type_id())) return as<arrow::LargeBinaryArray>(*array).GetView(row);
  if (arrow::is_binary_view_like(array->type_id())) return as<arrow::BinaryViewArray>(*array).GetView(row);
  return {};
}

/// Turns the values of one column into cells.
class ColumnReader {
 public:
  explicit ColumnReader(std::vector<std::string> classes) : classes_(std::move(classes)) {}

  // NOLINTNEXTLINE(misc-no-recursion): a dictionary's values, and a list's items, are values too.
  void append(const arrow::Array& array, int64_t row, std::string& cell) const {
    using arrow::Type;
    if (array.IsNull(row)) return;
    const Type::type type = array.type_id();
    if (type == Type::DICTIONARY) {
      const auto& coded = as<arrow::DictionaryArray>(array);
      append(*coded.dictionary(), coded.GetValueIndex(row), cell);
    } else if (arrow::is_list(type)) {
      const auto list = std::static_pointer_cast<arrow::BaseListScalar>(array.GetScalar(row).ValueOrDie());
      for (int64_t i = 0; i < list->value->length(); ++i) append(*list->value, i, cell += item_mark);
      if (cell.empty()) cell = item_mark;
    } else if (type == Type::STRUCT) {
      append_file(as<arrow::StructArray>(array), row, cell);
    } else if (type == Type::BINARY || type == Type::LARGE_BINARY || type == Type::BINARY_VIEW) {
      EmbeddedFile{.bytes = bytes_at(&array, row)}.append_to(cell);
    } else if (type == Type::STRING || type == Type::LARGE_STRING || type == Type::STRING_VIEW) {
      cell += bytes_at(&array, row);
    } else {
      append_scalar(array, row, cell);
    }
  }

 private:
  static void append_file(const arrow::StructArray& array, int64_t row, std::string& cell) {
    const std::shared_ptr<arrow::Array> bytes = array.GetFieldByName("bytes");
    const std::shared_ptr<arrow::Array> path = array.GetFieldByName("path");
    if (!bytes && !path)
      throw BadRow("it has a ", array.type()->ToString(), ", where a value or a file is needed");
    const EmbeddedFile file{.name = bytes_at(path.get(), row), .bytes = bytes_at(bytes.get(), row)};
    if (file.bytes.empty()) {
      cell += file.name;
    } else {
      file.append_to(cell);
    }
  }

  void append_scalar(const arrow::Array& array, int64_t row, std::string& cell) const {
    const size_t start = cell.size();
    switch (array.type_id()) {
      case arrow::Type::INT64:
        append_number<arrow::Int64Array>(array, row, cell);
        break;
      case arrow::Type::FLOAT:
        append_number<arrow::FloatArray>(array, row, cell);
        break;
      case arrow::Type::DOUBLE:
        append_number<arrow::DoubleArray>(array, row, cell);
        break;
      default:
        cell += array.GetScalar(row).ValueOrDie()->ToString();
    }
    if (classes_.empty() || !arrow::is_integer(array.type_id())) return;
    const int64_t label = std::stoll(cell.substr(start));
    if (label >= std::ssize(classes_))
      throw BadRow("it has the class ", label, ", but the file names only ", classes_.size());
    cell.resize(start);
    if (label >= 0) cell += classes_[static_cast<size_t>(label)];  // -1 stands for no label.
  }

  std::vector<std::string> classes_;
};

std::vector<std::string> hub_classes(const arrow::Schema& schema, const std::string& column) {
  using nlohmann::json;
  const std::string text = schema.metadata() ? schema.metadata()->Get("huggingface").ValueOr("") : "";
  const json about = json::parse(text, nullptr, /*allow_exceptions=*/false);
  const json::json_pointer feature = json::json_pointer("/info/features") / column;
  for (const json::json_pointer& names :
       {feature / "names", feature / "feature" / "names", feature / 0 / "names"}) {
    if (about.contains(names) && about[names].is_array() &&
        std::ranges::all_of(about[names], &json::is_string))
      return about[names];
  }
  return {};
}

void add_leaves(const parquet::arrow::SchemaField& field,
                std::vector<int>& leaves) {  // NOLINT(misc-no-recursion)
  if (field.is_leaf() && std::ranges::count(leaves, field.column_index) == 0)
    leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves(child, leaves);
}

class ParquetFile {
 public:
  ParquetFile(const fs::path& file, RowSink& sink) : file_(file.string()), sink_(&sink) {
    // A row group may be larger than memory, so it is read page by page.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_buffer_size(1 << 20);
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches;
    batches.set_pre_buffer(false);
    batches.set_batch_size(64);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.OpenFile(file_, /*memory_map=*/false, pages));
    reader_ = checked(builder.properties(batches)->Build());

    std::shared_ptr<arrow::Schema> schema;
    check(reader_->GetSchema(&schema));
    for (const std::optional<size_t>& place : match_columns(sink, schema->field_names(), file_)) {
      names_.push_back(place ? schema->field(static_cast<int>(*place))->name() : "");
      const std::vector<std::string> classes = hub_classes(*schema, names_.back());
      if (!classes.empty()) sink.has_classes(columns_.size(), classes);
      columns_.emplace_back(classes);
      if (place) add_leaves(reader_->manifest().schema_fields.at(*place), leaves_);
    }
  }

  void read(Part part) {
    for (int group = 0; group < reader_->num_row_groups(); ++group) {
      const auto batches = checked(reader_->GetRecordBatchReader({group}, leaves_));
      while (const std::shared_ptr<arrow::RecordBatch> batch = checked(batches->Next())) read(*batch, part);
    }
  }

 private:
  void read(const arrow::RecordBatch& batch, Part part) {
    std::vector<std::shared_ptr<arrow::Array>> arrays;
    arrays.reserve(names_.size());
    for (const std::string& name : names_) arrays.push_back(batch.GetColumnByName(name));
    std::vector<std::string> cells(arrays.size());
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      ++rows_;
      try {
        for (size_t i = 0; i < cells.size(); ++i) {
          cells[i].clear();
          if (arrays[i]) columns_[i].append(*arrays[i], row, cells[i]);
        }
      } catch (const BadRow& error) {
        sink_->reject(rows_, error.what(), part);
        continue;
      }
      sink_->add(rows_, std::vector<Cell>(cells.begin(), cells.end()), part);
    }
  }

  void check(const arrow::Status& status) const {
    if (!status.ok()) {
      throw InputError(file_, rows_ == 0 ? "" : str(", after row ", rows_),
                       ": it cannot be read as Parquet: ", status.message());
    }
  }

  template <class T>
  T checked(arrow::Result<T> result) const {
    check(result.status());
    return std::move(result).ValueUnsafe();
  }

  std::string file_;
  RowSink* sink_;
  int64_t rows_ = 0;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::vector<std::string> names_;  ///< By the sink's column, as is the next.
  std::vector<ColumnReader> columns_;
  std::vector<int> leaves_;
};

}  // namespace

void read_parquet(const fs::path& file, Part part, RowSink& sink) {
  sink.begin_file(file, "row");
  try {
    ParquetFile(file, sink).read(part);
  } catch (const parquet::ParquetException& error) {
    throw InputError(file.string(), ": it cannot be read as Parquet: ", error.what());
  }
}

}  // namespace tables
