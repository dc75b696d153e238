// An entry of `fields`: how some cells of a row become a tensor of the sample.
#pragma once

#include <graft/graft.hpp>
#include <nlohmann/json.hpp>

#include "cells.h"

namespace tables {

using graft::Map;
using graft::Tensor;
using nlohmann::json;

/// The options of one field. Each that is read becomes part of read_so_far(), by which cached rows are found.
class FieldOptions {
 public:
  FieldOptions(const graft::Options& options, std::string name)
      : options_(&options), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  std::string key(const char* option) const { return str("fields.", name_, '.', option); }
  const json& read_so_far() const { return read_; }

  std::string text(const char* option, const std::optional<std::string>& fallback, const char* help) {
    return kept(options_->text(key(option).c_str(), fallback, help));
  }
  std::string choice(const char* option, const std::vector<std::string>& choices, const char* help) {
    return kept(options_->choice(key(option).c_str(), choices, help));
  }
  std::string path(const char* option, bool optional, const char* help) {
    return kept(options_->path(key(option).c_str(), optional, help));
  }
  std::vector<std::string> texts(const char* option, const char* help) {
    return kept(options_->texts(key(option).c_str(), help));
  }
  int64_t integer(const char* option, int64_t fallback, graft::Range range, const char* help) {
    return kept(options_->integer(key(option).c_str(), fallback, range, help));
  }

 private:
  template <class T>
  T kept(T value) {
    read_.push_back(value);
    return value;
  }

  const graft::Options* options_;
  std::string name_;
  json read_ = json::array();
};

/// What a field learns when the table is opened.
struct Opening {
  const json& summary;  ///< Its own.
  const Map& data;      ///< The description, to which it adds.
  const fs::path& root;
  /// Calls a function with its cells in at most so many rows, spread over the table.
  std::function<void(int64_t, const std::function<void(Cells)>&)> visit_some;
};

/// A table's rows are checked once, and then kept, so what that has shown goes through summary().
class Field {
 public:
  Field(const FieldOptions& options, std::vector<std::string> own_columns)
      : name(options.name()), columns(std::move(own_columns)) {}
  Field(const Field&) = delete;
  Field& operator=(const Field&) = delete;
  virtual ~Field() = default;

  /// Whether it says what a sample is, and not which sample it is.
  virtual bool is_annotation() const { return false; }
  /// Whether an empty cell says something: that no class applies.
  virtual bool has_empty_value() const { return false; }
  /// For a field whose cell names a file: that name, relative to the root. Else "".
  virtual std::string file_name(Cell /*cell*/) const { return ""; }

  virtual void has_classes(const std::vector<std::string>& /*names*/) {}
  /// Throws a BadRow.
  virtual void check(Cells cells) const = 0;
  /// Takes note of a row that all fields have accepted. Returns a number for its one class, or -1.
  virtual int32_t note(Cells /*cells*/, const std::function<std::string()>& /*place*/) { return -1; }
  virtual json summary() const { return nullptr; }

  virtual void open(const Opening& opening) = 0;
  /// The class that a number of note() stands for.
  virtual int64_t label_of(int32_t /*noted*/) const { return -1; }
  /// Threads may call it at the same time.
  virtual void read(Cells cells, const Map& item) const = 0;

  std::string name;
  std::vector<std::string> columns;
  bool may_be_empty = false;  ///< For predictions, the targets' cells need not be filled in.
};

/// Its cell is a file's name, or an EmbeddedFile.
class FileField : public Field {
 public:
  FileField(FieldOptions& options, std::vector<std::string> own_columns, std::string suffix);

  std::string file_name(Cell cell) const override;
  void check(Cells cells) const override;
  void open(const Opening& opening) override { root_ = opening.root; }

 protected:
  std::string bytes_of(Cell cell) const;
  /// For messages.
  std::string title_of(Cell cell) const;

 private:
  std::string suffix_;
  fs::path root_;
};

std::string read_whole_file(const fs::path& file);

// Each reads the options of its type. `suffix` follows the names in the cells.
std::unique_ptr<Field> make_media_field(FieldOptions& options, std::vector<std::string> columns,
                                        std::string suffix, const std::string& type);
std::unique_ptr<Field> make_mask_field(FieldOptions& options, std::vector<std::string> columns,
                                       std::string suffix);
std::unique_ptr<Field> make_class_field(FieldOptions& options, std::vector<std::string> columns);
std::unique_ptr<Field> make_number_field(FieldOptions& options, std::vector<std::string> columns);
std::unique_ptr<Field> make_text_field(FieldOptions& options, std::vector<std::string> columns);

/// Adds a name to the description's "moves_with_image".
void move_with_image(const Map& data, const std::string& field);

}  // namespace tables
