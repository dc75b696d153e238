// The section "pre_tokenizer": it cuts a text into words, across which no token reaches.
#include "tokenizer/pattern.h"
#include "tokenizer/unicode.h"

namespace graft::tokenizer {
namespace {

constexpr std::string_view gpt2_words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view punctuation = R"([\p{P}!-/:-@\[-`{-~])";

/// What becomes of a pattern's matches.
enum class Behavior { removed, isolated, contiguous, merged_with_previous, merged_with_next };

Behavior behavior_named(const std::string& name) {
  if (name == "Removed") return Behavior::removed;
  if (name == "Isolated") return Behavior::isolated;
  if (name == "Contiguous") return Behavior::contiguous;
  if (name == "MergedWithPrevious") return Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Behavior::merged_with_next;
  refuse("behavior", name);
}

/// Whether two spans in a row make one word, given which of them are matches.
bool joins(Behavior behavior, bool left, bool right) {
  return (behavior == Behavior::contiguous && left == right) ||
         (behavior == Behavior::merged_with_previous && !left && right) ||
         (behavior == Behavior::merged_with_next && left && !right);
}

PreTokenizer split_by(Pattern pattern, Behavior behavior, bool invert = false) {
  return [pattern = std::move(pattern), behavior, invert](std::string_view text, bool is_first,
                                                          const Visit& visit) {
    std::string_view word = text.substr(0, 0);
    bool after_match = false;
    const auto end_word = [&] {
      if (word.empty() || (behavior == Behavior::removed && after_match)) return;
      visit(word, is_first && word.data() == text.data());
    };
    pattern.scan(text, [&](std::string_view span, bool found) {
      const bool is_match = found != invert;
      if (joins(behavior, after_match, is_match)) {
        word = {word.data(), word.size() + span.size()};
      } else {
        end_word();
        word = span;
      }
      after_match = is_match;
    });
    end_word();
  };
}

void keep_whole(std::string_view text, bool is_first, const Visit& visit) { visit(text, is_first); }

PreTokenizer chain(PreTokenizer outer, PreTokenizer inner) {
  return [outer = std::move(outer), inner = std::move(inner)](std::string_view text, bool is_first,
                                                              const Visit& visit) {
    outer(text, is_first, [&](std::string_view part, bool begins) { inner(part, begins, visit); });
  };
}

void add_prefix_space(std::string_view text, bool is_first, const Visit& visit) {
  visit(text.starts_with(' ') ? std::string(text) : ' ' + std::string(text), is_first);
}

/// Spells a word in GPT-2's alphabet, in which the bytes that are not printable stand as U+0100 and on.
void spell_bytes(std::string_view word, bool is_first, const Visit& visit) {
  static const auto alphabet = [] {
    std::array<std::string, 256> letters;
    for (int32_t byte = 0, spare = 256; std::string& letter : letters) {
      const bool is_printable = byte > ' ' && (byte < 0x7F || byte > 0xA0) && byte != 0xAD;
      unicode::append(letter, is_printable ? byte : spare++);
      ++byte;
    }
    return letters;
  }();
  std::string spelled;
  for (const char byte : word)
    std::ranges::copy(alphabet[static_cast<uint8_t>(byte)], std::back_inserter(spelled));
  visit(spelled, is_first);
}

PreTokenizer byte_level(const Json& step) {
  PreTokenizer result = spell_bytes;
  if (value_or(step, "use_regex", true))
    result = chain(split_by(Pattern::regex(gpt2_words), Behavior::isolated), result);
  return value_or(step, "add_prefix_space", true) ? chain(add_prefix_space, result) : result;
}

/// SentencePiece's way: a mark takes each space's place, and may begin the text.
PreTokenizer metaspace(const Json& step) {
  const std::string mark = text_of(step.at("replacement"));
  const auto scheme = value_or<std::string>(step, "prepend_scheme",
                                            value_or(step, "add_prefix_space", true) ? "always" : "never");
  if (scheme != "always" && scheme != "first" && scheme != "never") refuse("prepend_scheme", scheme);
  PreTokenizer marks = [mark, scheme, space = Pattern::literal(" ")](std::string_view text, bool is_first,
                                                                     const Visit& visit) {
    std::string marked = space.replace(text, mark);
    if ((scheme == "always" || (scheme == "first" && is_first)) && !marked.starts_with(mark))
      marked.insert(0, mark);
    visit(marked, is_first);
  };
  PreTokenizer words = split_by(Pattern::literal(mark), Behavior::merged_with_next);
  return value_or(step, "split", true) ? chain(std::move(marks), std::move(words)) : marks;
}

PreTokenizer pre_tokenizer_step(const Json& step) {
  const std::string& type = text_of(step.at("type"));
  const auto behavior = [&] { return behavior_named(value_or<std::string>(step, "behavior", "Isolated")); };
  const auto at_spaces = [] { return split_by(Pattern::regex(R"(\s+)"), Behavior::removed); };
  if (type == "ByteLevel") return byte_level(step);
  if (type == "Metaspace") return metaspace(step);
  if (type == "Split")
    return split_by(Pattern::from(step.at("pattern")), behavior(), value_or(step, "invert", false));
  if (type == "Digits") {
    const bool individual = step.at("individual_digits");
    return split_by(Pattern::regex(R"(\p{N})"), individual ? Behavior::isolated : Behavior::contiguous);
  }
  if (type == "Punctuation") return split_by(Pattern::regex(punctuation), behavior());
  if (type == "CharDelimiterSplit")
    return split_by(Pattern::literal(text_of(step.at("delimiter"))), Behavior::removed);
  if (type == "WhitespaceSplit") return at_spaces();
  if (type == "BertPreTokenizer")
    return chain(at_spaces(), split_by(Pattern::regex(punctuation), Behavior::isolated));
  if (type == "Whitespace") {
    return split_by(Pattern::regex(str('[', word_characters, "]+|[^", word_characters, R"(\s]+)")),
                    Behavior::removed, /*invert=*/true);
  }
  refuse("pre_tokenizer", type);
}

}  // namespace

PreTokenizer make_pre_tokenizer(const Json& section) {
  PreTokenizer result;
  for (const Json* step : steps_of(section, "pretokenizers"))
    result = result ? chain(result, pre_tokenizer_step(*step)) : pre_tokenizer_step(*step);
  return result ? result : keep_whole;
}

}  // namespace graft::tokenizer
