#include "data/classes.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <unordered_map>

#include "base/error.h"
#include "base/escape.h"
#include "base/file.h"

namespace graft::core {
namespace {

std::string trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  return first == std::string_view::npos
             ? ""
             : std::string(text.substr(first, text.find_last_not_of(" \t") + 1 - first));
}

/// Short names are left alone: "a" and "A" may well be two classes.
std::string folded(const std::string& name) {
  std::string text = lower_case(name);
  std::ranges::replace_if(text, [](char c) { return c == '_' || c == '-' || c == '/'; }, ' ');
  return name.size() < 3 ? name : trimmed(text);
}

/// With U+FFFD for each character past ASCII, as 1.0.0 saved a name that was in Latin-1.
std::string with_replacement_marks(const std::string& name) {
  std::string text;
  for (const char letter : name) {
    const auto byte = static_cast<uint8_t>(letter);
    if (byte < 0x80) text += letter;
    if (byte >= 0xC0) text += "\xEF\xBF\xBD";
  }
  return text;
}

/// Places by name; -1 for a name that several entries share.
class NameIndex {
 public:
  void add(const std::string& name, int64_t place) {
    int64_t& entry = places_.try_emplace(name, place).first->second;
    if (entry != place) entry = -1;
  }
  std::optional<int64_t> find(const std::string& name) const {
    const auto found = places_.find(name);
    return found == places_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::unordered_map<std::string, int64_t> places_;
};

/// The names as numbers, if all are numbers below `limit` and they count from 0.
std::optional<std::vector<int64_t>> as_labels(const ClassNames& names, int64_t limit) {
  std::vector<int64_t> labels;
  for (const std::string& name : names) {
    int64_t& label = labels.emplace_back(-1);
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data(), end, label).ptr != end || label < 0 || label >= limit)
      return std::nullopt;
  }
  return std::ranges::count(labels, 0) == 1 ? std::optional(labels) : std::nullopt;
}

std::vector<int64_t> counting(size_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

ClassNames numbered_classes(int64_t count) {
  constexpr int64_t most_classes = 10'000'000;
  if (count > most_classes) {
    throw InputError("the label ", count - 1, " is past the limit of ", with_commas(most_classes),
                     " classes");
  }
  ClassNames names;
  names.reserve(static_cast<size_t>(count));
  for (int64_t label = 0; label < count; ++label) names.push_back(std::to_string(label));
  return names;
}

bool are_numbered(const ClassNames& names) { return names == numbered_classes(std::ssize(names)); }

std::string class_name(std::string_view bytes) {
  if (escape_bytes(bytes) == bytes) return std::string(bytes);
  std::string text;
  for (const char letter : bytes) {
    const auto byte = static_cast<uint8_t>(letter);
    if (byte >= 0x80) text += static_cast<char>(0xC0 | (byte >> 6));
    text += static_cast<char>(byte < 0x80 ? byte : byte & 0xBF);
  }
  return text;
}

ClassNames read_class_names(const fs::path& file, int64_t count) {
  std::string text = read_file(file, 1 << 28);
  if (text.find('\0') != std::string::npos)
    throw InputError(file, " is not UTF-8 text; if it is in UTF-16, save it as UTF-8.");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::ranges::replace(text, '\r', '\n');
  ClassNames names;
  for (const std::string& line : split(text, '\n')) {
    if (const std::string name = trimmed(line); !name.empty()) names.push_back(class_name(name));
  }
  if (std::ssize(names) < count) {
    throw InputError(file, names.empty() ? " is empty" : str(" has ", names.size(), " names"),
                     ", but the labels go up to ", count - 1,
                     ". Put a name on each line, starting with that of class 0, or remove the file.");
  }
  return names;
}

ClassNames class_names_in(const fs::path& folder, int64_t count) {
  for (const fs::path& entry : list_folder(folder)) {
    if (lower_case(entry.filename()) == "classes.txt") return read_class_names(entry, count);
  }
  return numbered_classes(count);
}

std::vector<int64_t> find_classes(const ClassNames& own, const ClassNames& known) {
  if (own.size() <= known.size() && std::equal(own.begin(), own.end(), known.begin()))
    return counting(own.size());
  NameIndex exact;
  NameIndex whole;
  NameIndex synonyms;
  for (int64_t place = 0; const std::string& name : known) {
    exact.add(name, place);
    whole.add(folded(name), place);
    for (const std::string& synonym : split(name, ',')) synonyms.add(folded(trimmed(synonym)), place);
    ++place;
  }

  std::vector<int64_t> places;
  std::vector<bool> taken(known.size());
  for (const std::string& name : own) {
    if (const int64_t place = places.emplace_back(exact.find(name).value_or(-1)); place >= 0)
      taken[static_cast<size_t>(place)] = true;
  }
  for (size_t i = 0; i < own.size(); ++i) {
    if (places[i] >= 0) continue;
    std::optional<int64_t> place = whole.find(folded(own[i]));
    if (!place) place = synonyms.find(folded(own[i]));
    if (!place) place = exact.find(with_replacement_marks(own[i]));
    if (!place || *place < 0 || taken[static_cast<size_t>(*place)]) continue;
    places[i] = *place;
    taken[static_cast<size_t>(*place)] = true;
  }
  return places;
}

Array ClassMap::apply(const Array& label) const {
  if (labels.empty()) return label;
  if (label.dtype() == DType::i64) {
    Array result(DType::i64, label.shape());
    std::ranges::transform(label.as<int64_t>(), result.as<int64_t>().begin(), [&](int64_t own) {
      return own >= 0 && own < std::ssize(labels) ? labels[static_cast<size_t>(own)] : own;
    });
    return result;
  }
  if (label.dtype() != DType::f32 || label.shape() != Shape{std::ssize(labels)}) {
    throw Error("a 'label' of ", dtype_name(label.dtype()), shape_text(label.shape()),
                " cannot be renumbered, so the data must list its classes in the model's order");
  }
  Array result(DType::f32, {std::ssize(names)});
  std::ranges::fill(result.as<float>(), 0.0F);
  for (size_t own = 0; own < labels.size(); ++own)
    result.as<float>()[static_cast<size_t>(labels[own])] += label.as<float>()[own];
  return result;
}

std::optional<ClassMap> match_classes(const ClassNames& own, bool stores_numbers, const ClassNames& known) {
  std::vector<int64_t> labels = find_classes(own, known);
  if (std::ranges::count(labels, -1) > 0) {
    std::optional<std::vector<int64_t>> numbers = as_labels(own, std::ssize(known));
    if (!numbers && stores_numbers && own.size() <= known.size() && are_numbered(known))
      numbers = counting(own.size());
    const auto agrees = [](int64_t by_name, int64_t by_number) {
      return by_name < 0 || by_name == by_number;
    };
    if (!numbers || !std::ranges::equal(labels, *numbers, agrees)) return std::nullopt;
    labels = *numbers;
  }
  if (labels == counting(own.size())) labels.clear();
  return ClassMap{known, labels};
}

ClassNames unknown_classes(const ClassNames& own, const ClassNames& known) {
  ClassNames unknown;
  for (size_t i = 0; const int64_t place : find_classes(own, known)) {
    if (place < 0) unknown.push_back(own[i]);
    ++i;
  }
  return unknown;
}

}  // namespace graft::core
