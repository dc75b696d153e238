// The type `number`: float32, a scalar for one number, and a vector for a list or several columns.
#include <charconv>
#include <cmath>

#include "fields/field.h"

namespace tables {
namespace {

/// Whether a mark could divide thousands, as in "1,234".
bool could_group(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const size_t first = text.find(mark);
  if (first == 0 || first > 3 || text.starts_with('0')) return false;
  const std::string_view groups = text.substr(first, text.find(mark == ',' ? '.' : ',', first) - first);
  for (size_t i = 0; i < groups.size(); ++i) {
    if ((groups[i] == mark) != (i % 4 == 0)) return false;
  }
  return groups.size() % 4 == 0;
}

std::optional<float> parse_number(std::string_view written, char decimal_mark) {
  const char other = decimal_mark == ',' ? '.' : ',';
  std::string text(written.substr(written.starts_with('+') ? 1 : 0));
  if (could_group(text, other)) std::erase(text, other);
  if (text.find(other) != std::string::npos) return std::nullopt;
  std::ranges::replace(text, ',', '.');
  double number = 0;
  const char* end = text.data() + text.size();
  if (const auto [stop, error] = std::from_chars(text.data(), end, number);
      error == std::errc() && stop == end) {
    return std::abs(number) <= std::numeric_limits<float>::max() ? std::optional(static_cast<float>(number))
                                                                 : std::nullopt;
  }
  const std::string word = folded(text);
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  return std::nullopt;
}

class NumberField : public Field {
 public:
  NumberField(FieldOptions& options, std::vector<std::string> own_columns)
      : Field(options, std::move(own_columns)),
        decimal_(options.choice("decimal", {"auto", "point", "comma"}, "For a number: its decimal mark.")) {}

  void check(Cells cells) const override {
    const int64_t count = for_each(cells, [&](std::string_view text, const std::string& column) {
      if (text.empty() && may_be_empty) return;
      if ((decimal_ == "comma" || !parse_number(text, '.')) &&
          (decimal_ == "point" || !parse_number(text, ','))) {
        throw BadRow("the column ", in_quotes(column), text.empty() ? " is empty" : " has " + in_quotes(text),
                     ", where a number is needed");
      }
    });
    if (count_ >= 0 && count != count_)
      throw BadRow("fields.", name, " has ", count, " numbers here, and ", count_, " in the first row");
  }

  int32_t note(Cells cells, const std::function<std::string()>& place) override {
    count_ = for_each(cells, [&](std::string_view text, const std::string& /*column*/) {
      if (decimal_ != "auto" || text.find_first_of(".,") == std::string_view::npos) return;
      const bool has_comma = text.find(',') != std::string_view::npos;
      const bool is_clear = !could_group(text, '.') && !could_group(text, ',');
      const bool has_both = has_comma && text.find('.') != std::string_view::npos;
      const char* kind = text[text.find_last_of(".,")] == ',' ? "comma" : "point";
      if (!is_clear && !has_both) kind = has_comma ? "unclear" : nullptr;
      if (kind != nullptr && !examples_.contains(kind)) examples_[kind] = str(place(), ": ", in_quotes(text));
    });
    return -1;
  }

  json summary() const override { return examples_; }

  /// The numbers that leave no doubt settle the mark for the others.
  void open(const Opening& opening) override {
    const json& seen = opening.summary;
    const std::string advice = str(" Set fields.", name, ".decimal to point or comma.");
    if (seen.contains("comma") && seen.contains("point")) {
      throw InputError(seen["comma"].get<std::string>(), " has a decimal comma, but ",
                       seen["point"].get<std::string>(), " has a decimal point. Write both alike.");
    }
    if (seen.contains("unclear") && !seen.contains("comma") && !seen.contains("point")) {
      throw InputError(seen["unclear"].get<std::string>(), " may have a decimal comma, or count thousands.",
                       advice);
    }
    mark_ = decimal_ == "comma" || seen.contains("comma") ? ',' : '.';
  }

  void read(Cells cells, const Map& item) const override {
    std::vector<float> numbers;
    for_each(cells, [&](std::string_view text, const std::string& /*column*/) {
      numbers.push_back(parse_number(text, mark_).value_or(std::numeric_limits<float>::quiet_NaN()));
    });
    const bool is_scalar = cells.size() == 1 && !is_list(cells[0]);
    item.set(name, Tensor::from(numbers, is_scalar ? graft::Shape() : graft::Shape{std::ssize(numbers)}));
  }

 private:
  /// Visits each number's text and column, and returns how many they are.
  template <class Visit>
  int64_t for_each(Cells cells, const Visit& visit) const {
    int64_t count = 0;
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::vector<std::string_view> texts =
          is_list(cells[i]) ? pieces_of(cells[i], {&item_mark, 1}) : std::vector{trimmed(cells[i])};
      for (const std::string_view text : texts) visit(text, columns[i]);
      count += std::ssize(texts);
    }
    return count;
  }

  std::string decimal_;
  int64_t count_ = -1;
  json examples_ = json::object();  ///< The first number of each kind, with its place.
  char mark_ = '.';
};

}  // namespace

std::unique_ptr<Field> make_number_field(FieldOptions& options, std::vector<std::string> columns) {
  return std::make_unique<NumberField>(options, std::move(columns));
}

}  // namespace tables
