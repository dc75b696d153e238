// Putting messages together.
#pragma once

#include <cstdint>
#include <filesystem>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/json.h"

namespace graft::core {

namespace fs = std::filesystem;

namespace detail {
/// Unlike the library's operator<<, it takes strings that are not UTF-8.
void print_json(std::ostream& out, const Json& json);

template <class Part>
void print(std::ostream& out, const Part& part) {
  if constexpr (std::is_same_v<Part, Json>) {
    print_json(out, part);
  } else {
    out << part;
  }
}
inline void print(std::ostream& out, const fs::path& path) { out << path.string(); }
}  // namespace detail

/// Joins its arguments as a stream prints them; paths come without quotes. It is an object, so
/// that a LibTorch argument does not bring c10::str into the lookup.
inline constexpr auto str = [](const auto&... parts) -> std::string {
  std::ostringstream out;
  out.imbue(std::locale::classic());  // A program that embeds graft may have set another.
  (detail::print(out, parts), ...);
  return out.str();
};

/// The items with `separator` between them.
template <class Items>
std::string join(const Items& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view gap;
  for (const auto& item : items) {
    text += str(gap, item);
    gap = separator;
  }
  return text;
}

/// "a, b, c and 5 more".
std::string join_some(const std::vector<std::string>& items, size_t most = 3);

std::vector<std::string> split(std::string_view text, char separator);

/// With ASCII letters in lower case.
std::string lower_case(std::string text);

/// What follows the last dot of a file's name, in lower case; "" if it has none.
std::string ending_of(std::string_view path);

/// The candidate that `word` is most likely a misspelling of, or "" if none is close.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// " Did you mean 'x'?", or "" if no candidate is close.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

/// Whether `text` fits a shell pattern with *, ? and [...].
bool matches(const std::string& pattern, const std::string& text);

/// 1234567 -> "1,234,567".
std::string with_commas(int64_t number);

/// A number to `digits` significant digits.
std::string rounded(double number, int digits = 4);

/// "42 s", "3 min 05 s", "2 h 10 min".
std::string duration_text(double seconds);

/// "[2, 3]".
std::string shape_text(const std::vector<int64_t>& shape);

/// "step-00000100".
std::string step_name(int64_t step);

/// The step in such a name, or -1 if it is not one.
int64_t step_in(std::string_view name);

/// A word as it must be typed in a shell.
std::string shell_word(const std::string& word);

}  // namespace graft::core
