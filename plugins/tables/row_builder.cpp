#include "row_builder.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tables {
namespace {

uint64_t hash_of(std::string_view text, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace

void BadRows::add(const std::function<std::string()>& complaint) {
  constexpr size_t most_named = 3;
  ++count;
  if (first.size() < most_named) first.push_back(complaint());
}

std::string BadRows::text() const {
  std::string all;
  for (const std::string& complaint : first) all += (all.empty() ? "" : "; ") + complaint;
  return count > std::ssize(first) ? str(all, "; and ", count - std::ssize(first), " more") : all;
}

std::string place_text(const json& notes, Place place) {
  const auto file = static_cast<size_t>(place.file);
  const std::string unit = notes["units"][file];
  return unit.empty() ? "" : str(notes["files"][file].get<std::string>(), ", ", unit, ' ', place.number);
}

std::string at_place(const json& notes, Place place, const std::string& complaint) {
  const std::string text = place_text(notes, place);
  return text.empty() ? complaint : str(text, ": ", complaint);
}

RowBuilder::RowBuilder(const Layout& layout, fs::path root, bool skips_bad_rows, std::ostream& out)
    : layout_(&layout),
      main_(layout.main()),
      root_(std::move(root)),
      skips_bad_rows_(skips_bad_rows),
      writer_(out) {
  for (const PlacedField& placed : layout.fields) {
    // Predictions need no masks.
    if (!placed.field->may_be_empty || placed.type != "mask") present_.push_back(&placed);
  }
}

void RowBuilder::begin_file(const fs::path& file, const char* unit) {
  ++file_;
  file_identity_ = hash_of(fs::weakly_canonical(file).string());
  notes_["files"].push_back(file.string());
  notes_["units"].push_back(unit);
}

void RowBuilder::lacks(size_t column) {
  std::erase_if(present_, [&](const PlacedField* placed) {
    return column >= placed->first && column < placed->first + placed->field->columns.size();
  });
  if (present_.empty()) {
    throw InputError(notes_["files"].back().get<std::string>(), " has none of the fields' columns, such as ",
                     in_quotes(columns().front().name), '.');
  }
}

void RowBuilder::has_classes(size_t column, const std::vector<std::string>& names) {
  for (const PlacedField* placed : present_) {
    if (placed->first == column) placed->field->has_classes(names);
  }
}

/// With links followed, as far as that stays cheap.
const std::string& RowBuilder::real_folder(const std::string& folder) {
  constexpr size_t most_resolved = 100'000;
  if (const auto known = real_folders_.find(folder); known != real_folders_.end()) return known->second;
  if (real_folders_.size() == most_resolved) return scratch_ = (root_ / folder).lexically_normal();
  std::error_code absent;
  const fs::path real = fs::canonical(root_ / folder, absent);
  return real_folders_[folder] = absent ? root_ / folder : real / "";
}

/// A row goes by its main file's name, or else by its content, so that repeats stay on one side of a split.
Entry RowBuilder::entry_for(Place place, Cells cells) {
  Entry entry{.identity = file_identity_ + static_cast<uint64_t>(place.number), .label = -1};
  if (main_ == nullptr) {
    for (const PlacedField* placed : present_) {
      if (placed->field->is_annotation()) continue;
      for (const Cell cell : placed->cells(cells)) entry.key = hash_of(trimmed(cell), entry.key);
    }
  } else if (const std::optional<EmbeddedFile> embedded = EmbeddedFile::in(cells[main_->first])) {
    entry.key = hash_of(embedded->bytes);
  } else {
    const std::string file = main_->field->file_name(cells[main_->first]);
    entry.key = hash_of(file);
    const size_t name = file.rfind('/') + 1;
    entry.identity =
        hash_of(std::string_view(file).substr(name), hash_of(real_folder(scratch_.assign(file, 0, name))));
  }
  return entry;
}

void RowBuilder::add(int64_t number, Cells cells, Part part) {
  const Place place{.file = file_, .number = number};
  const std::function<std::string()> where = [this, &place] { return place_text(notes_, place); };
  if (const std::optional<size_t>& column = layout_->split_column; column && part == Part::unstated) {
    part = part_named(cells[*column]);
    if (part == Part::unknown && !notes_.contains("unknown_part"))
      notes_["unknown_part"] = str(where(), ": ", in_quotes(cells[*column]));
  }
  try {
    for (const PlacedField* placed : present_) placed->field->check(placed->cells(cells));
  } catch (const BadRow& error) {
    reject(number, error.what(), part);
    return;
  }
  Entry entry = entry_for(place, cells);
  for (const PlacedField* placed : present_) {
    const int32_t noted = placed->field->note(placed->cells(cells), where);
    if (placed->field->name == "label") entry.label = noted;
  }
  entry.part = static_cast<uint32_t>(part);
  ++parts_.at(entry.part);
  writer_.add(entry, place, cells);
}

void RowBuilder::reject(int64_t number, const std::string& why, Part part) {
  constexpr int64_t most_counted = 1000;
  if (layout_->is_for_predictions) {
    std::vector<Cell> cells(columns().size());
    cells.push_back(why);
    writer_.add({.label = -1}, {.file = file_, .number = number}, cells);
    return;
  }
  if (part == Part::test) ++parts_.at(static_cast<size_t>(part));
  (part == Part::test ? bad_for_test_ : bad_).add([&] {
    return at_place(notes_, {.file = file_, .number = number}, why);
  });
  if (!skips_bad_rows_ && bad_.count == most_counted) refuse_bad_rows(" at least");
}

void RowBuilder::refuse_bad_rows(const char* how_many) const {
  throw InputError(bad_.text(), how_many, ". To train without such samples, set skip_bad_rows=true.");
}

void RowBuilder::finish() {
  if (!skips_bad_rows_ && bad_.count > 0) refuse_bad_rows("");
  notes_["fields"] = json::object();
  for (const PlacedField* placed : present_) notes_["fields"][placed->field->name] = placed->field->summary();
  notes_["parts"] = parts_;
  notes_["bad"] = bad_.text();
  notes_["bad_for_test"] = bad_for_test_.text();
  writer_.finish(notes_);
}

}  // namespace tables
