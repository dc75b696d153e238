// The section "normalizer": what is done to a text before it is cut into words.
#include "tokenizer/pattern.h"
#include "tokenizer/unicode.h"

namespace graft::tokenizer {
namespace {

/// `write(code, result)` appends what takes a character's place.
template <class Write>
Normalizer by_character(Write write) {
  return [write](std::string_view text, bool& is_first) {
    std::string result;
    while (!text.empty()) {
      write(unicode::take_first(text), result);
      if (result.empty()) is_first = false;
    }
    return result;
  };
}

Normalizer without(bool (*is_dropped)(int32_t)) {
  return by_character([is_dropped](int32_t code, std::string& result) {
    if (!is_dropped(code)) unicode::append(result, code);
  });
}

Normalizer in_form(unicode::NormalForm form) {
  return [form](std::string_view text, bool& /*is_first*/) { return unicode::normalize(text, form); };
}

Normalizer in_turn(std::vector<Normalizer> steps) {
  return [steps = std::move(steps)](std::string_view text, bool& is_first) {
    std::string result(text);
    for (const Normalizer& step : steps) result = step(result, is_first);
    return result;
  };
}

void write_lowercase(int32_t code, std::string& result) {
  unicode::append(result, utf8proc_tolower(code));
  if (code == 0x130) result += "\u0307";  // İ is the only letter that becomes two characters.
}

void write_cleaned(int32_t code, std::string& result) {
  const utf8proc_category_t category = utf8proc_category(code);
  const bool is_control = category >= UTF8PROC_CATEGORY_CC && code != '\t' && code != '\n' && code != '\r';
  if (!is_control && code != 0xFFFD) unicode::append(result, unicode::is_space(code) ? ' ' : code);
}

void write_ideographs_apart(int32_t code, std::string& result) {
  constexpr std::array<std::pair<int32_t, int32_t>, 7> blocks{{{0x3400, 0x4DBF},
                                                               {0x4E00, 0x9FFF},
                                                               {0xF900, 0xFAFF},
                                                               {0x20000, 0x2A6DF},
                                                               {0x2A700, 0x2B81F},
                                                               {0x2B920, 0x2CEAF},
                                                               {0x2F800, 0x2FA1F}}};
  const bool is_ideograph = std::ranges::any_of(
      blocks, [&](const auto& block) { return code >= block.first && code <= block.second; });
  if (is_ideograph) result += ' ';
  unicode::append(result, code);
  if (is_ideograph) result += ' ';
}

Normalizer bert_normalizer(const Json& step) {
  const bool lowercase = value_or(step, "lowercase", true);
  std::vector<Normalizer> steps;
  if (value_or(step, "clean_text", true)) steps.push_back(by_character(write_cleaned));
  if (value_or(step, "handle_chinese_chars", true)) steps.push_back(by_character(write_ideographs_apart));
  if (value_or(step, "strip_accents", lowercase)) {
    steps.push_back(in_form({}));
    steps.push_back(without([](int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_MN; }));
  }
  if (lowercase) steps.push_back(by_character(write_lowercase));
  return in_turn(std::move(steps));
}

Normalizer strip(bool left, bool right) {
  return [left, right](std::string_view text, bool& is_first) {
    const size_t leading = left ? unicode::leading_space(text) : 0;
    if (leading > 0) is_first = false;
    text.remove_prefix(leading);
    if (right) text.remove_suffix(unicode::trailing_space(text));
    return std::string(text);
  };
}

/// `content` stands for the last character of the match that it replaces.
Normalizer replace(Pattern pattern, std::string content) {
  return [pattern = std::move(pattern), content = std::move(content)](std::string_view text, bool& is_first) {
    std::string result;
    pattern.scan(text, [&](std::string_view span, bool is_match) {
      const bool takes_first = is_match && result.empty() && !span.empty();
      if (takes_first && (content.empty() || unicode::character_end(span, 0) < span.size())) is_first = false;
      result += is_match ? content : span;
    });
    return result;
  };
}

Normalizer normalizer_step(const Json& step) {
  const std::string& type = text_of(step.at("type"));
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
    return in_form({.composed = type.ends_with('C'), .compatibility = type.starts_with("NFK")});
  if (type == "Lowercase") return by_character(write_lowercase);
  if (type == "StripAccents") return without(unicode::is_mark);
  if (type == "Strip") return strip(step.at("strip_left"), step.at("strip_right"));
  if (type == "BertNormalizer") return bert_normalizer(step);
  if (type == "Prepend") {
    return [start = text_of(step.at("prepend"))](std::string_view text, bool& /*is_first*/) {
      return text.empty() ? std::string() : start + std::string(text);
    };
  }
  if (type == "Replace") return replace(Pattern::from(step.at("pattern")), text_of(step.at("content")));
  refuse("normalizer", type);
}

}  // namespace

Normalizer make_normalizer(const Json& section) {
  std::vector<Normalizer> steps;
  for (const Json* step : steps_of(section, "normalizers")) steps.push_back(normalizer_step(*step));
  return in_turn(std::move(steps));
}

}  // namespace graft::tokenizer
