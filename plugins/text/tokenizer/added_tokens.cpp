#include "tokenizer/added_tokens.h"

#include "tokenizer/unicode.h"

namespace graft::tokenizer {

void AddedTokens::add(std::string_view content, int32_t id, const Json& entry) {
  if (content.empty()) return;
  begins_token_[static_cast<uint8_t>(content[0])] = true;
  size_t node = 0;
  for (const char byte : content) {
    node = edges_.try_emplace({node, byte}, nodes_.size()).first->second;
    if (node == nodes_.size()) nodes_.emplace_back();
  }
  nodes_[node] = {.id = id,
                  .length = content.size(),
                  .single_word = value_or(entry, "single_word", false),
                  .strips_left = value_or(entry, "lstrip", false),
                  .strips_right = value_or(entry, "rstrip", false)};
}

const AddedTokens::Token* AddedTokens::longest_at(std::string_view text) const {
  const Token* longest = nullptr;
  for (size_t node = 0; const char byte : text) {
    const auto edge = edges_.find({node, byte});
    if (edge == edges_.end()) break;
    node = edge->second;
    if (const std::optional<Token>& token = nodes_[node]) longest = &*token;
  }
  return longest;
}

bool AddedTokens::is_within_word(std::string_view text, size_t begin, size_t end) const {
  const auto is_word_at = [&](size_t place) {
    const size_t start = unicode::character_start(text, place);
    return word_character_.replace(text.substr(start, unicode::character_end(text, place) - start), "")
        .empty();
  };
  return (begin > 0 && is_word_at(begin - 1)) || (end < text.size() && is_word_at(end));
}

void AddedTokens::split(std::string_view text, bool is_first, Ids& ids, const Visit& visit) const {
  size_t done = 0;
  const auto visit_until = [&](size_t end) {
    if (end > done) visit(text.substr(done, end - done), is_first && done == 0);
  };
  for (size_t place = 0; place < text.size();) {
    const Token* token =
        begins_token_[static_cast<uint8_t>(text[place])] ? longest_at(text.substr(place)) : nullptr;
    size_t begin = place;
    place += token == nullptr ? 1 : token->length;
    if (token == nullptr || (token->single_word && is_within_word(text, begin, place))) continue;
    if (token->strips_left && begin > done) begin -= unicode::trailing_space(text.substr(done, begin - done));
    visit_until(begin);
    ids.push_back(token->id);
    // A token may lie in the white space that the one before has taken.
    if (!token->strips_right) {
      done = place;
    } else if (place >= done) {
      done = place + unicode::leading_space(text.substr(place));
    }
  }
  visit_until(text.size());
}

}  // namespace graft::tokenizer
