// The cached file: all tokens in a row, as uint16 or, for a larger vocabulary, uint32; and then a Summary.
#pragma once

#include <xxhash.h>

#include <functional>

#include "text_file.h"
#include "tokenizer/tokenizer.h"

namespace text {

struct Summary {
  int64_t tokens = 0;
  int64_t largest_token = 0;
  uint64_t hash = 0;  ///< Of the tokens.
};

/// Tokenizes documents of any size in bounded memory, on the compute threads.
class TokenWriter {
 public:
  TokenWriter(graft::Tokenizer tokenizer, int32_t end_of_text, std::ostream& out,
              std::function<void()> on_progress);

  /// Adds whole characters to a document. `file` is at the line that an error is to name.
  void append(std::string_view text, const TextFile& file);
  /// Does nothing if the document is empty.
  void end_document();
  void finish();

 private:
  struct Piece {
    std::string text;  ///< With the context of the cut before it.
    size_t context_tokens = 0;
    bool begins_document = true;
    bool ends_document = false;
  };
  struct Encoded {
    std::string bytes;
    int32_t largest_token = 0;
  };

  void try_cut(const TextFile& file);
  void enqueue(Piece piece);
  void write_queue();
  Encoded encode(const Piece& piece) const;

  graft::Tokenizer tokenizer_;
  std::vector<int32_t> ending_;  ///< The tokens after each document.
  std::ostream* out_;
  std::function<void()> on_progress_;
  Piece open_;
  size_t searched_ = 0;  ///< The open piece's size when it was last found to have no cut.
  std::vector<Piece> queue_;
  size_t queued_bytes_ = 0;
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash_{XXH3_createState(), XXH3_freeState};
  Summary summary_;
};

class TokenReader {
 public:
  TokenReader(graft::OpenFile file, const graft::Tokenizer& tokenizer);

  const Summary& summary() const { return summary_; }
  std::vector<int64_t> read(int64_t first, int64_t count) const;

 private:
  graft::OpenFile file_;
  size_t width_;
  Summary summary_;
};

}  // namespace text
