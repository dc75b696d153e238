// Turns tokens into text.
#pragma once

#include <map>
#include <span>
#include <string>

namespace exported {

class Vocabulary {
 public:
  /// For `size` tokens without a tokenizer: they are bytes if they can be, and else shown as numbers.
  explicit Vocabulary(int64_t size = 0);
  /// From a tokenizer.json of the `tokenizers` library: byte-level, SentencePiece or WordPiece.
  static Vocabulary parse(std::string_view text);

  /// Valid UTF-8 without NULs.
  std::string decode(std::span<const int64_t> tokens) const;

 private:
  std::map<int64_t, std::string> pieces_;
};

}  // namespace exported
