#include "table_source.h"

namespace tables {

TableSource::TableSource(const graft::Options& options, Origin origin)
    : layout_(options, origin),
      skips_bad_rows_(options.flag(
          "skip_bad_rows", false, "Leave out samples that are damaged, incomplete or without their file.")) {}

uint32_t TableSource::content() const {
  const PlacedField* main = layout_.main();
  if (main == nullptr) return GRAFT_CONTENT_TENSORS;
  return main->type == "image" ? GRAFT_CONTENT_IMAGES : GRAFT_CONTENT_AUDIO;
}

RowStore TableSource::build(const Map& data, const Input& input) const {
  const auto write = [&](std::ostream& out) {
    RowBuilder builder(layout_, root_, skips_bad_rows_, out);
    input.read(builder);
    builder.finish();
  };
  if (input.cached_files.empty()) {
    std::ostringstream out;
    out.imbue(std::locale::classic());
    write(out);
    return RowStore(std::move(out).str());
  }
  json subject = {"rows 2", layout_.options_read, root_.string(), skips_bad_rows_};
  std::string stamp;
  for (const fs::path& file : input.cached_files) {
    subject.push_back(file.string());
    stamp += graft::stamp_of(file) + ' ';
  }
  const std::vector<uint8_t> packed = json::to_cbor(subject);
  const std::string cache = data.text("request.cache");
  return RowStore(graft::cached_file(cache, {packed.begin(), packed.end()}, stamp, [&](std::ostream& out) {
    graft::info("copying the rows of ", input.cached_files.front().string(),
                input.cached_files.size() > 1 ? " and others" : "", " into ", cache,
                ", to read them in any order");
    write(out);
  }));
}

void TableSource::open_rows(const Map& data, const Input& input) {
  if (layout_.fields.empty()) {
    throw InputError(
        "it needs `fields`, such as {image: {column: file, type: image}, label: {column: species, type: "
        "class}}.");
  }
  if (is_unlabelled(data)) layout_.make_targets_optional();
  root_ = input.root;
  store_ = std::make_unique<RowStore>(build(data, input));
  const json& notes = store_->notes();
  if (const std::string bad = notes["bad"]; !bad.empty()) graft::warn("left out: ", bad, '.');
  if (const std::string bad = notes["bad_for_test"];
      !bad.empty() && (data.text("request.split") == "test" || data.text("request.split") == "all")) {
    if (!skips_bad_rows_) throw InputError(bad, ". To go on without such samples, set skip_bad_rows=true.");
    graft::warn("left out: ", bad, '.');
  }
  for (const PlacedField& placed : layout_.fields) {
    if (notes["fields"].contains(placed.field->name)) present_.push_back(&placed);
  }
  take_side(data.text("request.split"));
  if (layout_.is_for_predictions && !input.own_folder.empty()) prefer_own_folder(input.own_folder);
  data.set("size", size_);
  if (size_ == 0) return;
  if (!skips_bad_rows_ && !layout_.is_for_predictions) require_files();

  // A mask's classes are the data's only if it has no label, so that comes first.
  std::ranges::stable_partition(present_, [](const PlacedField* placed) { return placed->type == "class"; });
  for (const PlacedField* placed : present_) {
    const auto visit_cells = [&](int64_t count, const std::function<void(Cells)>& visit) {
      visit_some(count, [&](const StoredRow& some) {
        try {
          visit(placed->cells(some.cells));
        } catch (const graft::Error& error) {
          if (error.code() != GRAFT_ERROR_INPUT) throw;  // Else it is named as a bad sample, when it is read.
        }
      });
    };
    placed->field->open({.summary = notes["fields"][placed->field->name],
                         .data = data,
                         .root = root_,
                         .visit_some = visit_cells});
  }
  if (content() == GRAFT_CONTENT_IMAGES && !data.has("moves_with_image"))
    data.set("moves_with_image", std::vector<std::string>());
}

/// Rows for testing are never trained or validated on. Without any for validation, the host divides the
/// others.
void TableSource::take_side(const std::string& side) {
  const json& notes = store_->notes();
  const auto count = [&](Part part) { return notes["parts"][static_cast<size_t>(part)].get<int64_t>(); };
  size_ = store_->size();
  const int64_t stated = count(Part::train) + count(Part::val) + count(Part::test);
  if (stated == 0 || layout_.is_for_predictions) return;
  if (side == "all") {
    const std::array sizes{count(Part::train) + count(Part::unstated), count(Part::val), count(Part::test)};
    if (std::ranges::count(sizes, 0) == 2 || notes.contains("unknown_part")) return;
    throw InputError("the data is divided into parts such as train and val. Choose one with `split`",
                     layout_.split_column ? ", or take all rows with split_column=none." : ".");
  }
  if (notes.contains("unknown_part")) {
    throw InputError(notes["unknown_part"].get<std::string>(),
                     " is neither train, val nor test. If that column is no split, set split_column=none.");
  }
  divided_ = count(Part::val) > 0 || has_val_elsewhere_ || side == "test";
  part_ = divided_ ? part_named(side) : Part::train;
  int64_t index = 0;
  store_->for_each_entry([&](const Entry& entry) {
    if (is_taken(entry)) chosen_.push_back(index);
    ++index;
  });
  size_ = std::ssize(chosen_);
}

/// The run's root is that of its own table, and may well have other files of the same names.
void TableSource::prefer_own_folder(const fs::path& folder) {
  const PlacedField* main = layout_.main();
  if (main == nullptr || size_ == 0) return;
  const std::string first = main->field->file_name(row(0).cells[main->first]);
  if (std::error_code absent; fs::is_regular_file(folder / first, absent)) root_ = folder;
}

bool TableSource::is_taken(const Entry& entry) const {
  const auto part = static_cast<Part>(entry.part);
  return !part_ || *part_ == (part == Part::unstated ? Part::train : part);
}

/// Of a large table it looks for some, which finds a wrong root at once. The rest show as bad samples.
void TableSource::require_files() const {
  constexpr int64_t most_checked = 100'000;
  BadRows missing;
  visit_some(
      std::ranges::any_of(present_, &PlacedField::has_files) ? most_checked : 0, [&](const StoredRow& some) {
        for (const PlacedField* placed : present_) {
          const std::string file = placed->field->file_name(some.cells[placed->first]);
          if (std::error_code absent; !file.empty() && !fs::is_regular_file(root_ / file, absent)) {
            missing.add([&] {
              return at_place(store_->notes(), some.place, "there is no file " + (root_ / file).string());
            });
          }
        }
      });
  if (missing.count == 0) return;
  throw InputError(
      missing.text(),
      missing.count >= std::min(size_, most_checked)
          ? ". Name the files' folder in `root`, or the ending that they lack in the field's `suffix`."
          : ". To train without such samples, set skip_bad_rows=true.");
}

void TableSource::visit_some(int64_t count, const std::function<void(const StoredRow&)>& visit) const {
  count = std::min(count, size_);
  for (int64_t i = 0; i < count; ++i) visit(row(i * size_ / count));
}

StoredRow TableSource::row(int64_t index) const {
  return store_->row(part_ ? chosen_[static_cast<size_t>(index)] : index);
}

void TableSource::list(const Map& listing) const {
  const auto column = [&](const char* key, const auto& value_of) {
    std::vector<int64_t> values;
    values.reserve(static_cast<size_t>(size_));
    store_->for_each_entry([&](const Entry& entry) {
      if (is_taken(entry)) values.push_back(static_cast<int64_t>(value_of(entry)));
    });
    listing.set(key, Tensor::from(values));
  };
  column("keys", [](const Entry& entry) { return entry.key; });
  column("identities", [](const Entry& entry) { return entry.identity; });
  for (const PlacedField* placed : present_) {
    if (placed->field->name == "label")
      column("labels", [&](const Entry& entry) { return placed->field->label_of(entry.label); });
  }
  listing.set("divided", divided_);
  listing.set("left_out", left_out_);
}

void TableSource::name(int64_t index, const Map& names) const {
  const StoredRow stored = row(index);
  const std::string place = place_text(store_->notes(), stored.place);
  names.set("place", place);
  const PlacedField* main = layout_.main();
  const Cell cell = main == nullptr ? Cell() : stored.cells[main->first];
  const std::optional<EmbeddedFile> embedded = EmbeddedFile::in(cell);
  const std::string_view file = embedded ? embedded->name : trimmed(cell);
  names.set("name", file.empty() ? place : std::string(file));
}

void TableSource::get(int64_t index, uint64_t /*seed*/, const Map& item) const {
  const StoredRow stored = row(index);
  try {
    if (stored.cells.size() > layout_.columns.size()) throw InputError(stored.cells.back());
    for (const PlacedField* placed : present_) placed->field->read(placed->cells(stored.cells), item);
  } catch (const graft::Error& error) {
    throw graft::Error(at_place(store_->notes(), stored.place, error.what()), error.code());
  }
}

}  // namespace tables
