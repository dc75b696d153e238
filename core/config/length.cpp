#include "config/length.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace graft::core {
namespace {

std::optional<Length> parse_clock(const std::string& text) {
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() != 3) return {};
  double seconds = 0;
  for (const std::string& part : parts) {
    const std::optional<double> number = parse_number(part);
    if (!number || *number < 0) return {};
    seconds = (seconds * 60) + *number;
  }
  return Length{seconds, Length::Unit::seconds};
}

}  // namespace

int64_t Length::steps(double steps_per_epoch) const {
  if (amount == 0 || is_time()) return 0;
  return std::max<int64_t>(1, std::llround(unit == Unit::epochs ? amount * steps_per_epoch : amount));
}

std::optional<double> parse_number(std::string text) {
  if (text.starts_with('_')) return {};
  std::erase(text, '_');
  if (text.starts_with('+')) text.erase(0, 1);
  double number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) return {};
  return number;
}

std::optional<Length> parse_length(const std::string& text, Length::Unit bare_unit) {
  if (text.find(':') != std::string::npos) return parse_clock(text);
  struct Spelling {
    std::string_view words;
    Length::Unit unit;
    double factor;
  };
  using enum Length::Unit;
  constexpr std::array spellings{Spelling{"step steps", steps, 1},
                                 Spelling{"ep epoch epochs", epochs, 1},
                                 Spelling{"s sec second seconds", seconds, 1},
                                 Spelling{"m min minute minutes", seconds, 60},
                                 Spelling{"h hour hours", seconds, 3600},
                                 Spelling{"d day days", seconds, 86400}};
  constexpr double longest = 1e12;

  const size_t number_end = text.find_last_of("0123456789.") + 1;
  const std::optional<double> amount = parse_number(text.substr(0, number_end));
  if (!amount || *amount < 0 || *amount > longest) return {};
  std::string word = text.substr(number_end);
  if (word.starts_with("\u00a0")) word.erase(0, 2);  // A no-break space, as web pages put before a unit.
  std::erase(word, ' ');

  std::optional<Length> length;
  if (word.empty()) length = Length{*amount, bare_unit};
  for (const Spelling& spelling : spellings) {
    const std::vector<std::string> words = split(spelling.words, ' ');
    if (std::ranges::find(words, word) != words.end())
      length = Length{*amount * spelling.factor, spelling.unit};
  }
  if (length && length->unit == steps && length->amount != std::floor(length->amount)) return {};
  return length;
}

}  // namespace graft::core
