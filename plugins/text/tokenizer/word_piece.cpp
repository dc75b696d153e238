// WordPiece: the longest token that fits, again and again. A word that cannot be spelled so is unknown.
#include "tokenizer/stages.h"
#include "tokenizer/unicode.h"

namespace graft::tokenizer {
namespace {

class WordPiece {
 public:
  WordPiece(const Json& section, const Vocabulary& vocabulary)
      : vocabulary_(&vocabulary),
        prefix_(text_of(section.at("continuing_subword_prefix"))),
        unknown_(id_in(vocabulary, text_of(section.at("unk_token")))),
        most_characters_(section.at("max_input_chars_per_word")) {
    for (const auto& [token, id] : vocabulary) longest_token_ = std::max(longest_token_, token.size());
  }

  void operator()(std::string_view word, Ids& ids) const {
    const size_t before = ids.size();
    size_t characters = 0;
    for (size_t place = 0; place < word.size(); place = unicode::character_end(word, place)) ++characters;
    if (characters <= most_characters_ && spell(word, ids)) return;
    ids.resize(before);
    ids.push_back(unknown_);
  }

 private:
  bool spell(std::string_view word, Ids& ids) const {
    for (std::string_view prefix; !word.empty(); prefix = prefix_) {
      std::string token = std::string(prefix).append(word.substr(0, longest_token_));
      while (token.size() > prefix.size() && !vocabulary_->contains(token)) token.pop_back();
      if (token.size() == prefix.size()) return false;
      ids.push_back(vocabulary_->at(token));
      word.remove_prefix(token.size() - prefix.size());
    }
    return true;
  }

  const Vocabulary* vocabulary_;
  std::string prefix_;
  int32_t unknown_;
  size_t most_characters_;
  size_t longest_token_ = 0;
};

}  // namespace

Model make_word_piece(const Json& section, const Vocabulary& vocabulary) {
  return WordPiece(section, vocabulary);
}

}  // namespace graft::tokenizer
