// The types `image` and `audio`. The host decodes and prepares the fields of those names.
#include <graft/cpp/cache.hpp>
#include <graft/cpp/decode.hpp>

#include "fields/field.h"

namespace tables {
namespace {

class MainFile : public FileField {
 public:
  using FileField::FileField;

  void read(Cells cells, const Map& item) const override {
    const std::string bytes = bytes_of(cells[0]);
    item.set(name, Tensor::from(std::vector<uint8_t>(bytes.begin(), bytes.end())));
  }
};

/// A further picture, such as the one to predict: float32 [C, H, W] in [0, 1].
class FurtherPicture : public FileField {
 public:
  using FileField::FileField;

  bool is_annotation() const override { return true; }

  void open(const Opening& opening) override {
    FileField::open(opening);
    move_with_image(opening.data, name);
    if (const std::string known = "training.shape." + name; opening.data.has(known)) {
      channels_ = opening.data.integers(known).at(0);
      return;
    }
    opening.visit_some(16, [&](Cells cells) { channels_ = std::max(channels_, decode(cells[0]).size(0)); });
  }

  void read(Cells cells, const Map& item) const override {
    const Tensor pixels = decode(cells[0]).to(graft::DType::f32) / 255;
    item.set(name, pixels.size(0) > channels_ ? pixels.mean(0, true) : pixels.expand({channels_, -1, -1}));
  }

 private:
  Tensor decode(Cell cell) const { return graft::decode_image(bytes_of(cell), title_of(cell)); }

  int64_t channels_ = 1;
};

}  // namespace

FileField::FileField(FieldOptions& options, std::vector<std::string> own_columns, std::string suffix)
    : Field(options, std::move(own_columns)), suffix_(std::move(suffix)) {}

std::string FileField::file_name(Cell cell) const {
  if (EmbeddedFile::in(cell)) return "";
  std::string file(trimmed(cell));
  std::ranges::replace(file, '\\', '/');  // As Windows writes paths.
  file += suffix_;
  const bool is_roundabout = file.find("./") != std::string::npos || file.find("//") != std::string::npos;
  return is_roundabout ? fs::path(file).lexically_normal().string() : file;
}

void FileField::check(Cells cells) const {
  if (trimmed(cells[0]).empty()) throw BadRow("the column ", in_quotes(columns[0]), " is empty");
  if (is_list(cells[0]))
    throw BadRow("the column ", in_quotes(columns[0]), " has a list, where one file is needed");
}

std::string FileField::bytes_of(Cell cell) const {
  const std::optional<EmbeddedFile> embedded = EmbeddedFile::in(cell);
  return embedded ? std::string(embedded->bytes) : read_whole_file(root_ / file_name(cell));
}

std::string FileField::title_of(Cell cell) const {
  return EmbeddedFile::in(cell) ? "the column " + in_quotes(columns[0]) : (root_ / file_name(cell)).string();
}

std::string read_whole_file(const fs::path& file) {
  constexpr uint64_t largest = uint64_t{1} << 31;
  const graft::OpenFile in(file, O_RDONLY | O_NONBLOCK);
  const uint64_t size = in.size();
  if (size > largest) throw InputError(file.string(), " is no plain file of at most 2 GiB");
  std::string bytes(size, '\0');
  in.read(0, bytes.data(), bytes.size());
  return bytes;
}

void move_with_image(const Map& data, const std::string& field) {
  const char* key = "moves_with_image";
  std::vector<std::string> names = data.has(key) ? data.texts(key) : std::vector<std::string>();
  names.push_back(field);
  data.set(key, names);
}

std::unique_ptr<Field> make_media_field(FieldOptions& options, std::vector<std::string> columns,
                                        std::string suffix, const std::string& type) {
  if (options.name() == type)
    return std::make_unique<MainFile>(options, std::move(columns), std::move(suffix));
  if (type == "audio")
    throw InputError("fields.", options.name(), " is of type audio, so it must be called 'audio'.");
  return std::make_unique<FurtherPicture>(options, std::move(columns), std::move(suffix));
}

}  // namespace tables
