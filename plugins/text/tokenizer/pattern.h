// What a tokenizer searches for: a string, or a regular expression in Oniguruma's syntax.
#pragma once

#include "tokenizer/stages.h"

struct re_pattern_buffer;

namespace graft::tokenizer {

/// What `tokenizers` takes to be part of a word, for a class in square brackets. Oniguruma's \w differs.
inline constexpr std::string_view word_characters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

class Pattern {
 public:
  static Pattern literal(std::string text);
  static Pattern regex(std::string_view expression);
  /// From {"String": ...} or {"Regex": ...}.
  static Pattern from(const Json& section);

  /// Visits the matches, which may be empty, and what lies between them, in their order.
  void scan(std::string_view text,
            const std::function<void(std::string_view span, bool is_match)>& visit) const;
  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  std::string literal_;
  std::shared_ptr<re_pattern_buffer> regex_;
};

}  // namespace graft::tokenizer
