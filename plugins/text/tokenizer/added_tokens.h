// The section "added_tokens": tokens that are found in a text before it is cut into words.
#pragma once

#include "tokenizer/pattern.h"

namespace graft::tokenizer {

class AddedTokens {
 public:
  /// `content` is what is searched for, and `entry` has the token's options.
  void add(std::string_view content, int32_t id, const Json& entry);

  /// Appends the tokens in `text` to `ids`, and visits what lies between them, in their order.
  void split(std::string_view text, bool is_first, Ids& ids, const Visit& visit) const;

 private:
  struct Token {
    int32_t id;
    size_t length;
    bool single_word;
    bool strips_left;
    bool strips_right;
  };

  const Token* longest_at(std::string_view text) const;
  bool is_within_word(std::string_view text, size_t begin, size_t end) const;

  boost::unordered_flat_map<std::pair<size_t, char>, size_t> edges_;  ///< Of a trie, whose root is node 0.
  std::vector<std::optional<Token>> nodes_{1};
  std::array<bool, 256> begins_token_{};
  Pattern word_character_ = Pattern::regex(str('[', word_characters, ']'));
};

}  // namespace graft::tokenizer
