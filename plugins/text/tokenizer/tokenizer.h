// Turns text into tokens, as the `tokenizers` library does by the same tokenizer.json.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// A tokenizer.json that has been read, but not parsed.
struct TokenizerFile {
  /// `path` is the file, or a folder with one.
  static TokenizerFile read(const std::string& path);
  std::string fingerprint() const;

  std::string path;
  std::string text;
};

/// Threads may share one. A file that is damaged, or has a part that is not implemented, is an InputError.
class Tokenizer {
 public:
  static constexpr const char* fingerprint_of_bytes = "bytes";

  /// `path` is a tokenizer.json, or a folder with one. With "", each byte is a token.
  explicit Tokenizer(const std::string& path);
  explicit Tokenizer(const TokenizerFile& file);

  /// `text` must be UTF-8. The special tokens are prefix() and suffix(). It neither truncates nor pads.
  std::vector<int32_t> encode(std::string_view text, bool add_special_tokens) const;
  const std::vector<int32_t>& prefix() const;
  const std::vector<int32_t>& suffix() const;

  /// One more than the largest id.
  int64_t vocabulary_size() const;
  std::optional<int32_t> id_of(std::string_view token) const;
  /// The token with one of the usual names, or else the last of suffix(). For bytes it is 0.
  std::optional<int32_t> end_of_text() const;

  /// Differs between tokenizers, and stays when the file is moved.
  std::string fingerprint() const;
  /// Of the tokenizer.json itself; "" for bytes.
  const std::string& path() const;

 private:
  struct Pipeline;
  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace graft
