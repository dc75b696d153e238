// The documents of a text or JSONL file that are on one side of the split.
#pragma once

#include "text_file.h"
#include "token_file.h"

namespace text {

/// It depends on the text alone, and not on files' names, the tokenizer or the samples' length.
struct Split {
  std::string side;  ///< "all", "train" or "val"
  double val_share = 0;

  /// Whether this side has a text whose `lot` is drawn evenly from [0, 1).
  bool takes(double lot) const { return side == "all" || (lot < val_share) == (side == "val"); }
};

/// The file is one document. Where the other side has a stretch of it, that ends, and another begins.
void read_plain(TextFile& file, const Split& split, TokenWriter& writer);

/// Each line is a JSON object, with a document under `key`.
void read_json_lines(TextFile& file, const std::string& key, const Split& split, TokenWriter& writer);

}  // namespace text
