#include "tokenizer/unicode.h"

#include <algorithm>
#include <array>
#include <vector>

namespace graft::unicode {
namespace {

bool is_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0U) == 0x80; }

/// The length of the first character, which is negative if it is not valid.
utf8proc_ssize_t decode_first(std::string_view text, int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
}

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

}  // namespace

size_t valid_length(std::string_view text) {
  size_t valid = 0;
  for (int32_t code = 0; valid < text.size();) {
    const utf8proc_ssize_t length = is_ascii(text[valid]) ? 1 : decode_first(text.substr(valid), code);
    if (length < 0) break;
    valid += static_cast<size_t>(length);
  }
  return valid;
}

int32_t take_first(std::string_view& text) {
  int32_t code = 0;
  text.remove_prefix(static_cast<size_t>(decode_first(text, code)));
  return code;
}

int32_t last_of(std::string_view text) {
  text.remove_prefix(character_start(text, text.size() - 1));
  return take_first(text);
}

void append(std::string& text, int32_t code) {
  std::array<uint8_t, 4> bytes{};
  const auto length = static_cast<size_t>(utf8proc_encode_char(code, bytes.data()));
  text.append(reinterpret_cast<const char*>(bytes.data()), length);
}

size_t character_start(std::string_view text, size_t place) {
  while (place > 0 && place < text.size() && is_continuation(text[place])) --place;
  return place;
}

size_t character_end(std::string_view text, size_t place) {
  ++place;
  while (place < text.size() && is_continuation(text[place])) ++place;
  return place;
}

bool is_space(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_mark(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
}

size_t leading_space(std::string_view text) {
  size_t length = 0;
  for (std::string_view rest = text; !rest.empty() && is_space(take_first(rest));)
    length = text.size() - rest.size();
  return length;
}

size_t trailing_space(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && is_space(last_of(rest)))
    rest = rest.substr(0, character_start(rest, rest.size() - 1));
  return text.size() - rest.size();
}

std::string normalize(std::string_view text, NormalForm form) {
  if (std::ranges::all_of(text, is_ascii)) return std::string(text);
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (form.composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
      (form.compatibility ? UTF8PROC_COMPAT : 0));
  std::vector<int32_t> codes;
  codes.reserve(text.size());
  for (std::array<int32_t, 32> parts{}; !text.empty();) {
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(take_first(text), parts.data(), std::ssize(parts), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  // utf8proc_map() would order the marks too, but in time that is quadratic in the length of their run.
  for (auto run = codes.begin(); run != codes.end();) {
    const auto end = std::ranges::find(run + 1, codes.end(), 0, combining_class);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, combining_class);
    run = end;
  }
  codes.resize(static_cast<size_t>(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options)));
  std::string normal;
  for (const int32_t code : codes) append(normal, code);
  return normal;
}

}  // namespace graft::unicode
