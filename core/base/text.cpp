#include "base/text.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <ranges>
#include <span>

namespace graft::core {
namespace {

constexpr std::string_view step_prefix = "step-";

/// Edits (insert, delete, replace, swap of neighbours) that turn one word into the other.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& cell = table[i][j];
      cell = i + j;
      if (i == 0 || j == 0) continue;
      cell = std::min(
          {table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cell = std::min(cell, table[i - 2][j - 2] + 1);
    }
  }
  return table[a.size()][b.size()];
}

std::string padded(int64_t number, int width) { return str(std::setfill('0'), std::setw(width), number); }

}  // namespace

std::string join_some(const std::vector<std::string>& items, size_t most) {
  if (items.size() <= most) return join(items);
  return str(join(std::span(items).first(most)), " and ", items.size() - most, " more");
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts.empty() ? std::vector<std::string>{""} : parts;
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr size_t longest_word = 200;
  if (word.size() > longest_word) return "";
  std::string best;
  size_t least = 2 + (word.size() / 4);
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(word, candidate);
    if (distance < least) {
      least = distance;
      best = candidate;
    }
  }
  if (!best.empty()) return best;
  const auto longer = std::ranges::find_if(candidates, [&](const std::string& candidate) {
    return word.size() >= 3 && candidate.find(word) != std::string::npos;
  });
  return longer == candidates.end() ? "" : *longer;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string guess = nearest(word, candidates);
  return guess.empty() ? "" : str(" Did you mean '", guess, "'?");
}

bool matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  const size_t first = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > first + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string rounded(double number, int digits) { return str(std::setprecision(digits), number); }

std::string duration_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return str(whole, " s");
  if (whole < 3600) return str(whole / 60, " min ", padded(whole % 60, 2), " s");
  return str(whole / 3600, " h ", padded(whole / 60 % 60, 2), " min");
}

std::string shape_text(const std::vector<int64_t>& shape) { return "[" + join(shape) + "]"; }

std::string step_name(int64_t step) { return str(step_prefix, padded(step, 8)); }

int64_t step_in(std::string_view name) {
  if (!name.starts_with(step_prefix)) return -1;
  int64_t step = -1;
  std::from_chars(name.data() + step_prefix.size(), name.data() + name.size(), step);
  return step >= 0 && step_name(step) == name ? step : -1;
}

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-=+,:@").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  return "'" + join(split(word, '\''), "'\\''") + "'";
}

std::string ending_of(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  return dot == std::string_view::npos || path[dot] == '/' ? ""
                                                           : lower_case(std::string(path.substr(dot + 1)));
}

}  // namespace graft::core
