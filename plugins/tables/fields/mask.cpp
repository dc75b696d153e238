// The type `mask`: a picture whose pixels stand for classes, as int64 [H, W].
#include <graft/cpp/decode.hpp>

#include <charconv>
#include <format>
#include <set>

#include "fields/field.h"

namespace tables {
namespace {

/// A pixel's value is its grey level or its index, or else this plus its colour as 0xRRGGBB.
constexpr int64_t colour_mark = 1 << 24;
/// The class number of pixels that count for nothing.
constexpr int64_t void_class = 255;

/// The two values that a threshold leaves. No mask stores them.
constexpr int64_t low = 1 << 16;
constexpr int64_t high = low + 1;

int64_t value_of_colour(int64_t red, int64_t green, int64_t blue) {
  return red == green && red == blue ? red : colour_mark + (red << 16) + (green << 8) + blue;
}

std::string value_text(int64_t value) {
  return value < colour_mark ? std::to_string(value) : std::format("#{:06x}", value - colour_mark);
}

std::vector<std::string> value_texts(const auto& values) {
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const int64_t value : values) texts.push_back(value_text(value));
  return texts;
}

int64_t parse_value(const std::string& text, const std::string& key) {
  const bool is_colour = text.size() == 7 && text[0] == '#';
  int64_t value = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data() + (is_colour ? 1 : 0), end, value, is_colour ? 16 : 10).ptr != end ||
      value < 0 || value >= colour_mark) {
    throw InputError(key, " has ", in_quotes(text),
                     ", which is neither a number nor a colour such as '#ff0000'.");
  }
  return is_colour ? value_of_colour(value >> 16, (value >> 8) & 255, value & 255) : value;
}

class MaskField : public FileField {
 public:
  MaskField(FieldOptions& options, std::vector<std::string> own_columns, std::string suffix)
      : FileField(options, std::move(own_columns), std::move(suffix)),
        classes_(options.texts("classes", "The classes' names, in the order of their numbers.")),
        threshold_(options.integer(
            "threshold", 0, {0, 65535},
            "For masks of two classes with soft edges: the least grey level of the second.")) {
    for (const std::string& text :
         options.texts("values", "For a mask: each class's grey level, index or colour, such as '#ff0000'."))
      values_.push_back(parse_value(text, options.key("values")));
    for (const std::string& text : options.texts("ignore", "For a mask: values that stand for no class."))
      ignored_.insert(parse_value(text, options.key("ignore")));
    if (threshold_ > 0) values_ = {low, high};
    if (!classes_.empty() && !values_.empty() && classes_.size() != values_.size()) {
      throw InputError(options.key("classes"), " has ", classes_.size(), " names, but there are ",
                       values_.size(), " values.");
    }
    const auto is_colour = [](int64_t value) { return value >= colour_mark; };
    by_colour_ = std::ranges::any_of(values_, is_colour) || std::ranges::any_of(ignored_, is_colour);
  }

  bool is_annotation() const override { return true; }

  void open(const Opening& opening) override {
    FileField::open(opening);
    const Map& data = opening.data;
    move_with_image(data, name);
    const std::string key = "mask_values." + name;
    if (values_.empty() && data.has("training." + key)) values_ = data.integers("training." + key);
    const std::set<int64_t> found = survey(opening);
    if (values_.empty()) infer_values(found);
    if (threshold_ == 0 && std::ranges::count(values_, void_class) == 0) ignored_.insert(void_class);
    for (size_t number = 0; number < values_.size(); ++number)
      numbers_[values_[number]] = static_cast<int64_t>(number);
    for (const int64_t value : ignored_) numbers_[value] = void_class;
    for (const int64_t value : found) {
      if (!numbers_.contains(value)) throw InputError(complaint(examples_.at(value), value));
    }
    data.set(key, values_);
    if (classes_.empty()) classes_ = value_texts(threshold_ > 0 ? std::vector<int64_t>{0, 1} : values_);
    if (name == "mask" && !data.has("classes")) data.set("classes", classes_);
  }

  void read(Cells cells, const Map& item) const override {
    auto [pixels, shape] = decode(cells[0]);
    std::pair<int64_t, int64_t> last{-1, 0};
    for (int64_t& pixel : pixels) {
      if (pixel != last.first) {
        const auto number = numbers_.find(pixel);
        // No InputError: leaving the sample out would hide a whole class from the model.
        if (number == numbers_.end()) throw graft::Error(complaint(title_of(cells[0]), pixel));
        last = *number;
      }
      pixel = last.second;
    }
    item.set(name, Tensor::from(pixels, shape));
  }

 private:
  std::pair<std::vector<int64_t>, graft::Shape> decode(Cell cell) const {
    const Tensor stored =
        (by_colour_ ? graft::decode_image : graft::decode_mask)(bytes_of(cell), title_of(cell));
    std::vector<int64_t> pixels = stored.values<int64_t>();
    const auto count = static_cast<size_t>(stored.size(1) * stored.size(2));
    for (size_t i = 0; i < count && pixels.size() > count; ++i) {
      const int64_t red = pixels[i];
      const int64_t green = pixels[count + i];
      const int64_t blue = pixels[(2 * count) + i];
      pixels[i] = threshold_ > 0 ? std::max({red, green, blue}) : value_of_colour(red, green, blue);
    }
    pixels.resize(count);
    if (threshold_ > 0) {
      for (int64_t& pixel : pixels) {
        if (!ignored_.contains(pixel)) pixel = pixel >= threshold_ ? high : low;
      }
    }
    return {std::move(pixels), graft::Shape{stored.size(1), stored.size(2)}};
  }

  /// The values in some of the masks.
  std::set<int64_t> survey(const Opening& opening) {
    constexpr size_t most_values = 1 << 16;
    std::set<int64_t> found;
    opening.visit_some(values_.empty() ? 256 : 16, [&](Cells cells) {
      int64_t last = -1;
      for (const int64_t pixel : decode(cells[0]).first) {
        if (pixel != last && found.size() < most_values && !ignored_.contains(pixel) &&
            found.insert(pixel).second)
          examples_[pixel] = title_of(cells[0]);
        last = pixel;
      }
    });
    return found;
  }

  /// Class numbers count up from 0 or 1, and leave 255 for void. Other values were chosen to be told apart by
  /// eye.
  void infer_values(const std::set<int64_t>& found) {
    std::set<int64_t> numbers = found;
    numbers.erase(void_class);
    const int64_t highest = numbers.empty() ? 0 : *numbers.rbegin();
    const bool are_numbers =
        highest > 0 && highest < std::max({int64_t{32}, 4 * std::ssize(numbers), std::ssize(classes_)}) &&
        highest < colour_mark;
    const std::string have =
        str("the masks of fields.", name, " have the values ", listed(value_texts(found)));
    const bool are_soft =
        found.contains(void_class) && found.contains(void_class - 1) && highest < void_class;
    if ((are_soft || (!are_numbers && found.size() > 64)) && classes_.size() < found.size() - 1) {
      throw InputError(
          have, ", as if their edges were smoothed or they were saved as JPEG. For two classes, set fields.",
          name, ".threshold=128; else list the classes' values in fields.", name, ".values.");
    }
    if (found.size() < 2)
      throw InputError(have, " and no other. List the classes' values in fields.", name, ".values.");

    const bool from_one =
        numbers.size() == classes_.size() && !numbers.contains(0) && highest == std::ssize(classes_);
    if (are_numbers) {
      const int64_t count = classes_.empty() ? highest + 1 : std::ssize(classes_);
      for (int64_t number = 0; number < count; ++number) values_.push_back(from_one ? number + 1 : number);
      return;
    }
    values_.assign(found.begin(), found.end());
    if (!classes_.empty() &&
        (classes_.size() != values_.size() || (highest >= colour_mark && values_.size() > 2))) {
      throw InputError(have, ". Say which belongs to each of the ", classes_.size(), " classes, in fields.",
                       name, ".values.");
    }
  }

  std::string complaint(const std::string& file, int64_t value) const {
    return str(file, " has the value ", value_text(value), ", which is none of the classes' (",
               listed(value_texts(values_)), "). List them all in fields.", name,
               ".values, or this one in fields.", name, ".ignore.");
  }

  std::vector<std::string> classes_;
  int64_t threshold_;
  std::vector<int64_t> values_;  ///< By class.
  std::set<int64_t> ignored_;
  bool by_colour_ = false;  ///< Whether a palette's colours count, and not its indices.
  std::unordered_map<int64_t, int64_t> numbers_;
  std::map<int64_t, std::string> examples_;  ///< By value: a file that has it.
};

}  // namespace

std::unique_ptr<Field> make_mask_field(FieldOptions& options, std::vector<std::string> columns,
                                       std::string suffix) {
  return std::make_unique<MaskField>(options, std::move(columns), std::move(suffix));
}

}  // namespace tables
