#include "cut.h"

#include <algorithm>
#include <span>

#include "tokenizer/unicode.h"

namespace text {
namespace {

using graft::unicode::character_end;
using graft::unicode::character_start;
using Tokens = std::vector<int32_t>;

constexpr size_t window = 2048;    // The bytes that are tested.
constexpr size_t lookahead = 512;  // Those of them that follow any cut.
constexpr size_t leeway = 256;     // Those over which the context's beginning, and the cut, may move.

/// Whether `whole` ends with `part`, whose first quarter may differ.
bool ends_like(const Tokens& whole, const Tokens& part) {
  const size_t count = part.size() - (part.size() / 4);
  return count <= whole.size() &&
         std::ranges::equal(std::span(whole).last(count), std::span(part).last(count));
}

bool begins_with(const Tokens& whole, const Tokens& part) {
  return std::ranges::mismatch(whole, part).in2 == part.end();
}

/// A place from which the tokens soon fall in step with those of the whole text.
std::optional<size_t> find_context(const graft::Tokenizer& tokenizer, std::string_view text) {
  const auto tokens_from = [&](size_t place) { return tokenizer.encode(text.substr(place), false); };
  const size_t first = character_start(text, text.size() - window);
  const Tokens tokens = tokens_from(first);
  bool any_would_do = true;
  for (size_t shift = 1; any_would_do && shift <= leeway; shift *= 2)
    any_would_do = ends_like(tokens, tokens_from(character_end(text, first + shift - 1)));
  if (any_would_do) return first;

  // In a run of digits, or in a text that repeats itself, the tokens depend on where the run began.
  const Tokens whole = tokens_from(0);
  for (size_t place = first; place < first + leeway; place = character_end(text, place)) {
    if (ends_like(whole, tokens_from(place))) return place;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Cut> find_cut(const graft::Tokenizer& tokenizer, std::string_view text) {
  const std::optional<size_t> context = find_context(tokenizer, text);
  if (!context) return std::nullopt;
  const auto tokens_until = [&](size_t end) {
    return tokenizer.encode(text.substr(*context, end - *context), false);
  };
  const Tokens tokens = tokens_until(text.size());
  // Digits may be grouped from the right, and then depend on where their run ends.
  const Tokens shorter = tokens_until(character_start(text, text.size() - 1));
  const size_t last = text.size() - lookahead;
  for (size_t place = character_end(text, last - leeway); place < last; place = character_end(text, place)) {
    // How white space is split may depend on what follows it, however far away.
    if (graft::unicode::is_space(graft::unicode::last_of(text.substr(0, place)))) continue;
    const Tokens before = tokens_until(place);
    if (begins_with(tokens, before) && begins_with(shorter, before))
      return Cut{.place = place, .context = *context, .context_tokens = before.size()};
  }
  return std::nullopt;
}

}  // namespace text
