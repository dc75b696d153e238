// Where a long document may be cut, so that its pieces have the tokens that the whole has.
//
// No place is safe for every tokenizer, so a cut is tested with the tokenizer itself. The piece after a cut
// is tokenized with the text just before it, whose tokens are then dropped. That also hides whatever a
// tokenizer does at the beginning of a text, such as adding a space.
#pragma once

#include "tokenizer/tokenizer.h"

namespace text {

struct Cut {
  size_t place = 0;
  size_t context = 0;         ///< Where the text before it begins.
  size_t context_tokens = 0;  ///< How many tokens that has.
};

/// Looks near the end of `text`, which is longer than 2 KiB. It begins a document, or the context of a cut.
std::optional<Cut> find_cut(const graft::Tokenizer& tokenizer, std::string_view text);

}  // namespace text
