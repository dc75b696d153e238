#include "archive/vocabulary.h"

#include <charconv>

#include "archive/json.h"

namespace exported {
namespace {

/// The inverse of GPT-2's alphabet, in which the bytes that are not printable stand as U+0100 and on.
std::string from_byte_level(std::string_view piece) {
  static const std::string unprintable = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= ' ' || (byte >= 0x7F && byte <= 0xA0) || byte == 0xAD) bytes += static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (size_t i = 0; i < piece.size(); ++i) {
    size_t code = static_cast<uint8_t>(piece[i]);
    if ((code & 0xE0) == 0xC0 && i + 1 < piece.size())
      code = ((code & 0x1F) << 6) | (static_cast<uint8_t>(piece[++i]) & 0x3F);
    bytes +=
        code >= 256 && code - 256 < unprintable.size() ? unprintable[code - 256] : static_cast<char>(code);
  }
  return bytes;
}

/// "▁" is a space, and "<0x0A>" a byte.
std::string from_sentence_piece(std::string_view piece) {
  if (piece.size() == 6 && piece.starts_with("<0x") && piece.ends_with('>')) {
    uint8_t byte = 0;
    std::from_chars(&piece[3], &piece[5], byte, 16);
    return {static_cast<char>(byte)};
  }
  constexpr std::string_view space = "\u2581";
  std::string text;
  while (!piece.empty()) {
    const bool is_space = piece.starts_with(space);
    text += is_space ? ' ' : piece[0];
    piece.remove_prefix(is_space ? space.size() : 1);
  }
  return text;
}

std::string from_word_piece(std::string_view piece) {
  return piece.starts_with("##") ? std::string(piece.substr(2)) : str(' ', piece);
}

bool has_decoder(const Json& decoder, const char* type) {
  if (!decoder.is_object()) return false;
  const auto steps = decoder.find("decoders");
  return decoder.value("type", "") == type ||
         (steps != decoder.end() &&
          std::ranges::any_of(as_list(*steps), [&](const Json& step) { return has_decoder(step, type); }));
}

}  // namespace

Vocabulary::Vocabulary(int64_t size) {
  for (int64_t byte = 0; size <= 256 && byte < size; ++byte) pieces_[byte] = static_cast<char>(byte);
}

Vocabulary Vocabulary::parse(std::string_view text) {
  return reading("it", [&] {
    const Json tokenizer = parse_json(text);
    auto* convert = from_sentence_piece;
    if (has_decoder(tokenizer.at("decoder"), "ByteLevel")) convert = from_byte_level;
    if (has_decoder(tokenizer.at("decoder"), "WordPiece")) convert = from_word_piece;

    Vocabulary vocabulary;
    const Json& pieces = tokenizer.at("model").at("vocab");
    if (pieces.is_array()) {
      for (int64_t token = 0; const Json& scored : pieces)
        vocabulary.pieces_[token++] = convert(as_text(scored.at(0)));
    } else {
      for (const auto& [piece, token] : as_object(pieces))
        vocabulary.pieces_[as_integer(token)] = convert(piece);
    }
    for (const Json& added : tokenizer.value("added_tokens", Json::array()))
      vocabulary.pieces_[as_integer(added.at("id"))] = as_text(added.at("content"));
    return vocabulary;
  });
}

std::string Vocabulary::decode(std::span<const int64_t> tokens) const {
  std::string bytes;
  for (const int64_t token : tokens) {
    const auto piece = pieces_.find(token);
    bytes += piece != pieces_.end() ? piece->second : str(bytes.empty() ? "" : " ", token);
  }
  std::ranges::replace(bytes, '\0', '\xFF');
  // The writer puts U+FFFD in place of what is not UTF-8.
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace exported
