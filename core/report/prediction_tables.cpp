// Predictions as CSV and JSONL tables.
#include <graft/cpp/spreadsheet.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "report/picture_folder.h"
#include "report/prediction_pictures.h"

namespace graft::core {
namespace {

/// Appends the shortest text that reads back as this element.
void append_element(std::string& text, const Array& array, size_t index) {
  if (array.dtype() == DType::boolean) {
    text += array.as<uint8_t>()[index] != 0 ? "true" : "false";
  } else if (array.dtype() == DType::f32 && std::isnan(array.as<float>()[index])) {
    text += "NaN";
  } else {
    std::array<char, 32> digits{};
    text.append(digits.data(),
                array.dtype() == DType::f32
                    ? std::to_chars(digits.begin(), digits.end(), array.as<float>()[index]).ptr
                    : std::to_chars(digits.begin(), digits.end(), array.as<int64_t>()[index]).ptr);
  }
}

/// It holds the hash of the table as graft last wrote it.
fs::path record_of_table(const fs::path& table) {
  return table.parent_path() / str('.', table.filename(), ".graft");
}

/// Whether nothing is lost with it: it is absent or empty, is as graft wrote it, or has the hash `same`.
bool is_replaceable_table(const fs::path& path, const std::string& same = "") {
  if (!fs::exists(path)) return true;
  if (!fs::is_regular_file(path)) return false;
  const File file = File::read(path);
  if (file.size() == 0) return true;
  const std::string hash = hash_of(file);
  const fs::path record = record_of_table(path);
  return hash == same || (fs::is_regular_file(record) && read_file(record) == hash + '\n');
}

/// What both kinds of table do: classes get their names, and pictures their files.
class TableWriter : public PredictionWriter {
 public:
  explicit TableWriter(PredictionTarget target) : target_(std::move(target)) {}

  void add(const Predictions& batch) final {
    if (!table_) open(batch);
    for (const auto& [name, rows] : batch.outputs) {
      if (is_picture(name))
        files_[name] = folders_.at(name).add(batch.short_paths, encoder(name, rows, batch));
    }
    cropped_ += std::ranges::count_if(batch.frames, [](const MaskFrame& frame) {
      return std::min(std::ranges::min(frame.rows), std::ranges::min(frame.columns)) < 0;
    });
    std::string text;
    append_rows(text, batch);
    if (unknown_ &&
        (unknown_->size() < written_ + text.size() || unknown_->read_at(written_, text.size()) != text))
      target_.before_write(target_.path, false);
    table_->file().write(text);
    hasher_.add(text.data(), text.size());
    written_ += text.size();
  }

  void commit() final {
    for (auto& [name, folder] : folders_) folder.finish();
    table_->file().sync();
    // It may also have been edited while the model ran.
    if (!is_replaceable_table(target_.path, hasher_.digest())) target_.before_write(target_.path, false);
    for (auto& [name, folder] : folders_) folder.commit();
    table_->commit();
    write_file(record_of_table(target_.path), hasher_.digest() + '\n');
    if (cropped_ == 0) return;
    log::warn("the validation's crop hid a part of ", with_commas(cropped_),
              " of the pictures from the model, and their masks are 255 there (65535 if they have 16 bits). "
              "With data.val.crop=none it sees them whole.");
  }

 protected:
  static bool is_picture(const std::string& output) { return output == "mask" || output == "image"; }
  const std::string& file_of(const std::string& output, size_t row) const { return files_.at(output)[row]; }

  std::string class_of(int64_t label) const {
    return label >= 0 && label < std::ssize(target_.classes) ? target_.classes[static_cast<size_t>(label)]
                                                             : std::to_string(label);
  }

  /// The one class of an int64, or all that are marked in a row of bool.
  std::vector<std::string> classes_in(const Array& row) const {
    if (row.dtype() == DType::i64) return {class_of(row.as<int64_t>()[0])};
    std::vector<std::string> names;
    for (int64_t label = 0; const uint8_t applies : row.as<uint8_t>()) {
      if (applies != 0) names.push_back(class_of(label));
      ++label;
    }
    return names;
  }

 private:
  virtual void append_rows(std::string& text, const Predictions& batch) = 0;

  void open(const Predictions& first) {
    const fs::path& path = target_.path;
    target_.before_write(path, fs::is_regular_file(path));
    if (!is_replaceable_table(path)) unknown_ = File::read(path);
    for (const auto& [name, rows] : first.outputs) {
      if (!is_picture(name)) continue;
      const fs::path folder = path.parent_path() / str(path.stem(), '-', name, 's');
      target_.before_write(folder, PictureFolder::is_earlier_result(folder));
      if (const fs::path table = PictureFolder::table_of(folder);
          table.filename() != path.filename() && fs::is_regular_file(table)) {
        throw InputError("--out would replace ", folder, ", which belongs to ", table,
                         "; delete that table or name another place");
      }
      folders_.try_emplace(name, folder, path, target_.threads);
    }
    make_folder(path.parent_path());
    table_ = std::make_unique<AtomicFile>(path);
  }

  std::function<std::string(int64_t)> encoder(const std::string& output, const Array& rows,
                                              const Predictions& batch) const {
    if (output == "image") return [rows](int64_t row) { return picture_png(rows[row]); };
    return [rows, frames = batch.frames, classes = target_.classes.size()](int64_t row) {
      return mask_png(rows[row], frames.empty() ? nullptr : &frames[static_cast<size_t>(row)], classes);
    };
  }

  PredictionTarget target_;
  std::map<std::string, PictureFolder> folders_;           ///< By output.
  std::map<std::string, std::vector<std::string>> files_;  ///< By output, for the batch at hand.
  std::unique_ptr<AtomicFile> table_;
  Hasher hasher_;
  uint64_t written_ = 0;
  /// A file in the table's place that may be the user's. It is refused at the first batch that differs from
  /// it.
  std::optional<File> unknown_;
  int64_t cropped_ = 0;
};

std::string csv_cell(const std::string& content) { return spreadsheet_cell(escape_bytes(content)); }

class CsvWriter final : public TableWriter {
 public:
  using TableWriter::TableWriter;

 private:
  static std::string header_of(const Predictions& batch) {
    std::string header = "path";
    for (const auto& [name, rows] : batch.outputs) {
      if (name == "probabilities") continue;
      const size_t count = name == "label" || is_picture(name) ? 1 : rows[0].size();
      for (size_t i = 0; i < count; ++i)
        header += ',' + csv_cell(count == 1 ? name : name + '_' + std::to_string(i));
    }
    return header + '\n';
  }

  void append_rows(std::string& text, const Predictions& batch) override {
    if (header_.empty()) {
      text = header_ = header_of(batch);
    } else if (header_of(batch) != header_) {
      throw InputError("the outputs for ", batch.paths.front(),
                       " have another size than those before, and a CSV table has fixed columns; let --out "
                       "end in .jsonl");
    }
    for (size_t row = 0; row < batch.paths.size(); ++row) {
      text += csv_cell(batch.paths[row]);
      for (const auto& [name, rows] : batch.outputs) {
        const Array values = rows[static_cast<int64_t>(row)];
        if (name == "label") {
          text += ',' + csv_cell(join(classes_in(values), ";"));
        } else if (is_picture(name)) {
          text += ',' + csv_cell(file_of(name, row));
        } else if (name != "probabilities") {
          for (size_t i = 0; i < values.size(); ++i) append_element(text += ',', values, i);
        }
      }
      text += '\n';
    }
  }

  std::string header_;
};

class JsonlWriter final : public TableWriter {
 public:
  using TableWriter::TableWriter;

 private:
  static void append_number(std::string& text, const Array& values, size_t index) {
    if (values.dtype() == DType::f32 && !std::isfinite(values.as<float>()[index])) {
      text += "null";
    } else {
      append_element(text, values, index);
    }
  }

  /// As nested lists. nlohmann's would write each float32 with the digits of a float64.
  static void append_array(std::string& text, const Array& values) {
    const Shape& shape = values.shape();
    if (shape.empty()) {
      append_number(text, values, 0);
      return;
    }
    text += '[';
    for (int64_t i = 0; i < shape[0]; ++i) {
      if (i > 0) text += ',';
      if (shape.size() == 1) {
        append_number(text, values, static_cast<size_t>(i));
      } else {
        append_array(text, values[i]);
      }
    }
    text += ']';
  }

  /// An object with a member for each class.
  void append_probabilities(std::string& text, const Array& values) {
    while (class_keys_.size() < values.size()) {
      std::string name = class_of(std::ssize(class_keys_));
      while (!used_keys_.insert(name).second) name += str(" (", class_keys_.size(), ')');
      class_keys_.push_back(to_text(name) + ':');
    }
    text += '{';
    for (size_t i = 0; i < values.size(); ++i)
      append_number((text += i > 0 ? "," : "") += class_keys_[i], values, i);
    text += '}';
  }

  void append_rows(std::string& text, const Predictions& batch) override {
    for (size_t row = 0; row < batch.paths.size(); ++row) {
      text += "{\"path\":" + to_text(batch.paths[row]);
      for (const auto& [name, rows] : batch.outputs) {
        const Array values = rows[static_cast<int64_t>(row)];
        text += ',' + to_text(name) + ':';
        if (name == "label") {
          const Json names = classes_in(values);
          text += to_text(values.dtype() == DType::i64 ? names[0] : names);
        } else if (is_picture(name)) {
          text += to_text(file_of(name, row));
        } else if (name == "probabilities" && values.shape().size() == 1) {
          append_probabilities(text, values);
        } else {
          append_array(text, values);
        }
      }
      text += "}\n";
    }
  }

  std::vector<std::string> class_keys_;  ///< Quoted, with their colons.
  std::set<std::string> used_keys_;      ///< ImageNet has two classes called "crane".
};

}  // namespace

std::unique_ptr<PredictionWriter> make_csv_writer(PredictionTarget target) {
  return std::make_unique<CsvWriter>(std::move(target));
}

std::unique_ptr<PredictionWriter> make_jsonl_writer(PredictionTarget target) {
  return std::make_unique<JsonlWriter>(std::move(target));
}

}  // namespace graft::core
