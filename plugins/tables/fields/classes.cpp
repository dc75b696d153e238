// The type `class`: one class as an int64 number, or any number of them as a float32 0 or 1 for each class.
#include <utf8proc.h>

#include <charconv>

#include "fields/field.h"

namespace tables {
namespace {

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

/// Numbers by name.
using Numbers = std::unordered_map<std::string, int32_t, TextHash, std::equal_to<>>;

std::optional<int64_t> as_integer(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

/// A column of integers with a gap in it is often saved as "3.0".
std::string_view spelling_of(Cell cell) {
  const std::string_view text = trimmed(cell);
  return text.ends_with(".0") && as_integer(text.substr(0, text.size() - 2)) ? text.substr(0, text.size() - 2)
                                                                             : text;
}

/// The same for spellings that differ in letter case, in separators, in a full stop at the end, or in how
/// Unicode encodes them. Short names keep their case: "a" and "A" may well be two classes.
std::string class_key(const std::string& name) {
  if (name.size() < 3 || as_integer(name)) return name;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(name.c_str());
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> normal(utf8proc_NFKC_Casefold(bytes),
                                                                       &std::free);
  std::string key = normal ? reinterpret_cast<const char*>(normal.get()) : name;
  if (key.ends_with('.')) key.pop_back();
  // Only between words: "AB-" is not "AB", nor "-0.5" "0.5".
  if (key.size() > 2) {
    std::replace_if(
        key.begin() + 1, key.end() - 1, [](char letter) { return letter == '_' || letter == '-'; }, ' ');
  }
  return key;
}

/// Finds the classes of a given list by name, in any letter case, or by number.
class ClassList {
 public:
  ClassList() = default;
  explicit ClassList(std::vector<std::string> given) : names(std::move(given)) {
    for (int32_t number = 0; const std::string& name : names) {
      exact_.emplace(spelling_of(name), number);
      const auto [entry, is_new] = loose_.emplace(class_key(name), number++);
      if (!is_new) entry->second = -1;
    }
    has_numerals_ = std::ranges::any_of(
        names, [](const std::string& name) { return as_integer(spelling_of(name)).has_value(); });
  }

  int32_t find(std::string_view spelling) const {
    if (const auto found = exact_.find(spelling); found != exact_.end()) return found->second;
    if (const auto found = loose_.find(class_key(std::string(spelling))); found != loose_.end())
      return found->second;
    const int64_t number = has_numerals_ ? -1 : as_integer(spelling).value_or(-1);
    return number >= 0 && number < std::ssize(names) ? static_cast<int32_t>(number) : -1;
  }

  std::vector<std::string> names;

 private:
  Numbers exact_;
  Numbers loose_;
  bool has_numerals_ = false;
};

/// Each class under its commonest spelling, in the order of the names, or of the numbers if all are numbers.
std::vector<std::string> classes_among(const std::vector<std::string>& spellings,
                                       const std::vector<int64_t>& counts) {
  std::map<std::string, size_t> commonest;
  for (size_t i = 0; i < spellings.size(); ++i) {
    size_t& best = commonest.try_emplace(class_key(spellings[i]), i).first->second;
    if (std::tie(counts[i], spellings[i]) > std::tie(counts[best], spellings[best])) best = i;
  }
  std::vector<std::string> names;
  names.reserve(commonest.size());
  for (const auto& [key, best] : commonest) names.push_back(spellings[best]);
  std::ranges::sort(names);
  if (std::ranges::all_of(names, [](const std::string& name) { return as_integer(name).has_value(); }))
    std::ranges::stable_sort(names, {}, as_integer);
  return names;
}

class ClassField : public Field {
 public:
  ClassField(FieldOptions& options, std::vector<std::string> own_columns)
      : Field(options, std::move(own_columns)),
        classes_(options.texts("classes", "The classes' names, in the order of their numbers.")),
        separator_(options.text("separator", "", "For a class: what stands between several in one cell.")),
        several_(!separator_.empty()) {}

  bool is_annotation() const override { return name == "label"; }
  bool has_empty_value() const override { return several_; }

  void has_classes(const std::vector<std::string>& names) override {
    if (classes_.names.empty()) classes_ = ClassList(names);
  }

  void check(Cells cells) const override {
    if (!several_ && !is_list(cells[0])) {
      if (trimmed(cells[0]).empty() && !may_be_empty)
        throw BadRow("the column ", in_quotes(columns[0]), " has no class");
      check_spelling(spelling_of(cells[0]));
      return;
    }
    for (const std::string_view spelling : spellings_in(cells[0])) check_spelling(spelling);
  }

  int32_t note(Cells cells, const std::function<std::string()>& place) override {
    several_ = several_ || is_list(cells[0]);
    if (!several_) return count(spelling_of(cells[0]), place);
    for (const std::string_view spelling : spellings_in(cells[0])) count(spelling, place);
    return -1;
  }

  json summary() const override {
    return {{"spellings", spellings_},
            {"counts", counts_},
            {"places", places_},
            {"several", several_},
            {"classes", classes_.names}};
  }

  void open(const Opening& opening) override {
    const Map& data = opening.data;
    opening.summary["spellings"].get_to(spellings_);
    opening.summary["places"].get_to(places_);
    several_ = opening.summary["several"];
    // The host matches the classes of "label" with the model's. Other fields follow the training data here.
    const std::string key = name == "label" ? "classes" : "classes." + name;
    std::vector<std::string> names = opening.summary["classes"];
    if (name != "label" && data.has("training." + key)) names = data.texts("training." + key);
    const bool are_stated = !names.empty();
    classes_ = ClassList(are_stated ? names : classes_among(spellings_, opening.summary["counts"]));
    for (size_t i = 0; i < spellings_.size(); ++i) {
      if (labels_.emplace_back(classes_.find(spellings_[i])) < 0)
        throw InputError(places_[i], ": ", unknown(spellings_[i]), '.');
      if (!are_stated && !several_) refuse_list(i);
    }
    if (classes_.names.empty()) return;
    data.set(key, classes_.names);
    if (several_ && name == "label") data.set("multi_label", 1);
  }

  int64_t label_of(int32_t noted) const override {
    return noted < 0 || several_ ? -1 : labels_[static_cast<size_t>(noted)];
  }

  void read(Cells cells, const Map& item) const override {
    if (classes_.names.empty()) return;
    if (!several_) {
      item.set(name,
               Tensor::from(std::vector<int64_t>{classes_.find(spelling_of(cells[0]))}, graft::Shape()));
      return;
    }
    std::vector<float> flags(classes_.names.size());
    for (const std::string_view spelling : spellings_in(cells[0]))
      flags.at(static_cast<size_t>(classes_.find(spelling))) = 1;
    item.set(name, Tensor::from(flags));
  }

 private:
  std::vector<std::string_view> spellings_in(Cell cell) const {
    std::vector<std::string_view> spellings = pieces_of(cell, separator_ + item_mark);
    std::ranges::transform(spellings, spellings.begin(), spelling_of);
    return spellings;
  }

  std::string unknown(std::string_view spelling) const {
    return str("the class ", in_quotes(spelling), " is none of ", listed(classes_.names));
  }

  void check_spelling(std::string_view spelling) const {
    if (spelling.empty() || noted_.contains(spelling)) return;
    require_utf8(spelling);
    if (spelling.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos)
      throw BadRow("the column ", in_quotes(columns[0]), " has no class, but several lines or a file");
    if (!classes_.names.empty() && classes_.find(spelling) < 0) throw BadRow(unknown(spelling));
  }

  int32_t count(std::string_view spelling, const std::function<std::string()>& place) {
    constexpr size_t most_classes = 1'000'000;
    if (spelling.empty()) return -1;
    auto entry = noted_.find(spelling);
    if (entry == noted_.end()) {
      if (spellings_.size() == most_classes) {
        throw InputError(place(), ": the column ", in_quotes(columns[0]), " is past the limit of ",
                         most_classes, " classes.");
      }
      entry = noted_.emplace(spelling, static_cast<int32_t>(spellings_.size())).first;
      spellings_.emplace_back(spelling);
      counts_.push_back(0);
      places_.push_back(place());
    }
    ++counts_[static_cast<size_t>(entry->second)];
    return entry->second;
  }

  /// "cat;dog" beside "cat" is hardly a class of its own.
  void refuse_list(size_t noted) const {
    for (const char* separator : {";", "|", ","}) {
      const std::vector<std::string_view> pieces = pieces_of(spellings_[noted], separator);
      const auto is_class = [&](std::string_view piece) { return classes_.find(piece) >= 0; };
      if (pieces.size() < 2 || !std::ranges::all_of(pieces, is_class)) continue;
      throw InputError(places_[noted], ": ", in_quotes(spellings_[noted]),
                       " looks like several classes. If it is, set fields.", name, ".separator='", separator,
                       "'; if not, list all in fields.", name, ".classes.");
    }
  }

  ClassList classes_;
  std::string separator_;
  bool several_;
  Numbers noted_;
  // By the numbers in `noted_`:
  std::vector<std::string> spellings_;
  std::vector<int64_t> counts_;
  std::vector<std::string> places_;  ///< Where each comes first.
  std::vector<int32_t> labels_;
};

/// A column for each class, which says whether it applies.
class ClassColumns : public Field {
 public:
  using Field::Field;

  bool is_annotation() const override { return name == "label"; }
  bool has_empty_value() const override { return true; }
  void check(Cells cells) const override { flags_in(cells); }
  void read(Cells cells, const Map& item) const override { item.set(name, Tensor::from(flags_in(cells))); }

  void open(const Opening& opening) override {
    if (name != "label") return;
    opening.data.set("classes", columns);
    opening.data.set("multi_label", 1);
  }

 private:
  std::vector<float> flags_in(Cells cells) const {
    std::vector<float> flags;
    for (const Cell cell : cells) {
      const std::string word = spelling_of(cell) == "-1" ? "-1" : folded(spelling_of(cell));
      const bool applies = word == "1" || word == "true" || word == "yes" || word == "x";
      if (!applies && !word.empty() && word != "0" && word != "false" && word != "no") {
        throw BadRow("the column ", in_quotes(columns[flags.size()]), " has ", in_quotes(cell),
                     ", where 0 or 1 is needed");
      }
      flags.push_back(applies ? 1 : 0);
    }
    return flags;
  }
};

}  // namespace

std::unique_ptr<Field> make_class_field(FieldOptions& options, std::vector<std::string> columns) {
  if (columns.size() > 1) return std::make_unique<ClassColumns>(options, std::move(columns));
  return std::make_unique<ClassField>(options, std::move(columns));
}

}  // namespace tables
