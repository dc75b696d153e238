// The stages through which a text passes, each made from its section of a tokenizer.json.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <graft/cpp/host.hpp>
#include <nlohmann/json.hpp>

#include <functional>

namespace graft::tokenizer {

using Json = nlohmann::json;
using Ids = std::vector<int32_t>;

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return boost::hash<std::string_view>()(text); }
};
using Vocabulary = boost::unordered_flat_map<std::string, int32_t, TextHash, std::equal_to<>>;

/// Clears `is_first` if the result does not begin with what the first character has become.
using Normalizer = std::function<std::string(std::string_view text, bool& is_first)>;
/// Takes a part of a text, which is never empty. `is_first` says that it begins the text.
using Visit = std::function<void(std::string_view part, bool is_first)>;
/// Cuts a text into words, and may spell them in another way.
using PreTokenizer = std::function<void(std::string_view text, bool is_first, const Visit& visit)>;
/// Appends a word's tokens.
using Model = std::function<void(std::string_view word, Ids& ids)>;

Normalizer make_normalizer(const Json& section);
PreTokenizer make_pre_tokenizer(const Json& section);
/// The model refers to `vocabulary`.
Model make_bpe(const Json& section, const Vocabulary& vocabulary);
Model make_word_piece(const Json& section, const Vocabulary& vocabulary);

/// A member of a section, or null.
const Json& member(const Json& section, const char* key);
/// For a member that may be absent or null.
template <class T>
T value_or(const Json& section, const char* key, T fallback) {
  const Json& value = member(section, key);
  return value.is_null() ? std::move(fallback) : value.get<T>();
}
const std::string& text_of(const Json& value);
const Json::array_t& list_of(const Json& value);
int32_t id_of(const Json& value);
/// The id of a token that the vocabulary must have.
int32_t id_in(const Vocabulary& vocabulary, std::string_view token);

/// The steps of a section in their order: none for null, and for a Sequence those under `key`.
std::vector<const Json*> steps_of(const Json& section, const char* key);
[[noreturn]] void refuse(const char* stage, std::string_view name);

}  // namespace graft::tokenizer
