// Byte-pair encoding: a word's characters are merged, always the pair of the lowest rank first.
#include <atomic>
#include <format>
#include <queue>
#include <span>

#include "tokenizer/stages.h"
#include "tokenizer/unicode.h"

namespace graft::tokenizer {
namespace {

class Bpe {
 public:
  Bpe(const Json& section, const Vocabulary& vocabulary)
      : vocabulary_(&vocabulary),
        prefix_(value_or<std::string>(section, "continuing_subword_prefix", "")),
        suffix_(value_or<std::string>(section, "end_of_word_suffix", "")),
        fuses_unknown_(value_or(section, "fuse_unk", false)),
        ignores_merges_(value_or(section, "ignore_merges", false)) {
    if (value_or(section, "dropout", 0.0) != 0) refuse("model's option", "dropout");
    if (const Json& token = member(section, "unk_token"); !token.is_null()) unknown_ = text_of(token);
    const bool falls_back = value_or(section, "byte_fallback", false);
    for (size_t byte = 0; byte < bytes_.size(); ++byte)
      bytes_[byte] = falls_back ? find(std::format("<0x{:02X}>", byte)) : none;
    for (int32_t rank = 0; const Json& merge : list_of(section.at("merges"))) add_merge(merge, rank++);
    int32_t largest = 0;
    for (const auto& [token, id] : vocabulary) largest = std::max(largest, id);
    is_own_encoding_ = std::vector<std::atomic<bool>>(static_cast<size_t>(largest) + 1);
  }

  void encode(std::string_view word, Ids& ids) const {
    const int32_t whole = find(word);
    if (whole != none && (ignores_merges_ || is_own_encoding_[whole].load(std::memory_order_relaxed))) {
      ids.push_back(whole);
      return;
    }
    const size_t before = ids.size();
    append_characters(word, ids);
    ids.resize(before + merge(std::span(ids).subspan(before)));
    if (ids.size() == before + 1 && ids.back() == whole)
      is_own_encoding_[whole].store(true, std::memory_order_relaxed);
  }

 private:
  static constexpr int32_t none = -1;

  struct Merge {
    int32_t rank;
    int32_t id;
  };

  static uint64_t key_of(int32_t left, int32_t right) {
    return (uint64_t{static_cast<uint32_t>(left)} << 32U) | static_cast<uint32_t>(right);
  }

  int32_t find(std::string_view token) const {
    const auto found = vocabulary_->find(token);
    return found == vocabulary_->end() ? none : found->second;
  }

  /// `pair` is "a b" or ["a", "b"].
  void add_merge(const Json& pair, int32_t rank) {
    std::string_view left = text_of(pair.is_string() ? pair : pair.at(0));
    std::string_view right;
    if (pair.is_string()) {
      if (left.starts_with("#version")) return;
      const size_t space = left.find(' ');
      if (space == std::string_view::npos) throw InputError("its merge '", left, "' is not of two tokens");
      right = left.substr(space + 1);
      left = left.substr(0, space);
    } else {
      right = text_of(pair.at(1));
    }
    const std::string joined = std::string(left).append(right.substr(std::min(prefix_.size(), right.size())));
    merges_[key_of(id_in(*vocabulary_, left), id_in(*vocabulary_, right))] = {rank,
                                                                              id_in(*vocabulary_, joined)};
  }

  /// One that the vocabulary lacks becomes its bytes, or else the unknown token, or else nothing.
  void append_characters(std::string_view word, Ids& ids) const {
    const auto token_of = [&](char byte) { return bytes_[static_cast<uint8_t>(byte)]; };
    int32_t owed = none;  // The unknown token, which waits in case that more unknown characters follow.
    const auto settle = [&](int32_t next) {
      if (owed != none) ids.push_back(owed);
      owed = next;
    };
    std::string affixed;
    for (size_t begin = 0, end = 0; begin < word.size(); begin = end) {
      end = unicode::character_end(word, begin);
      std::string_view token = word.substr(begin, end - begin);
      if (!prefix_.empty() || !suffix_.empty()) {
        token =
            affixed.assign(begin > 0 ? prefix_ : "").append(token).append(end == word.size() ? suffix_ : "");
      }
      if (const int32_t id = find(token); id != none) {
        settle(none);
        ids.push_back(id);
      } else if (std::ranges::count(token, none, token_of) == 0) {
        std::ranges::transform(token, std::back_inserter(ids), token_of);
      } else if (unknown_ && (owed == none || !fuses_unknown_)) {
        settle(id_in(*vocabulary_, *unknown_));
      }
    }
    settle(none);
  }

  /// Merges in place, and returns how many tokens are left. With a heap, long words take n log n.
  size_t merge(std::span<int32_t> tokens) const {
    struct Neighbours {
      int32_t previous;
      int32_t next;
    };
    const auto count = static_cast<int32_t>(tokens.size());
    std::vector<Neighbours> links(tokens.size());
    for (int32_t place = 0; place < count; ++place) links[place] = {place - 1, place + 1};
    const auto merge_at = [&](int32_t place) -> const Merge* {
      if (place < 0 || links[place].next == count) return nullptr;
      const auto found = merges_.find(key_of(tokens[place], tokens[links[place].next]));
      return found == merges_.end() ? nullptr : &found->second;
    };

    std::vector<uint64_t> storage;
    storage.reserve(tokens.size());
    std::priority_queue queue(std::greater<>(), std::move(storage));  // By rank, and then by place.
    const auto offer = [&](int32_t place) {
      if (const Merge* possible = merge_at(place)) queue.push(key_of(possible->rank, place));
    };
    for (int32_t place = 0; place < count; ++place) offer(place);
    while (!queue.empty()) {
      const uint64_t best = queue.top();
      queue.pop();
      const auto place = static_cast<int32_t>(static_cast<uint32_t>(best));
      const Merge* current = merge_at(place);
      if (current == nullptr || key_of(current->rank, place) != best) continue;  // A neighbour came first.
      const int32_t right = links[place].next;
      tokens[place] = current->id;
      tokens[right] = none;
      links[place].next = links[right].next;
      if (links[place].next != count) links[links[place].next].previous = place;
      offer(links[place].previous);
      offer(place);
    }
    return tokens.size() - std::ranges::remove(tokens, none).size();
  }

  const Vocabulary* vocabulary_;
  std::string prefix_;  ///< Of each character but a word's first.
  std::string suffix_;  ///< Of a word's last character.
  bool fuses_unknown_;
  bool ignores_merges_;  ///< For a word that is a token.
  std::optional<std::string> unknown_;
  std::array<int32_t, 256> bytes_{};
  boost::unordered_flat_map<uint64_t, Merge> merges_;
  /// By id: merging the token's characters has been seen to give the token. Most words are such tokens.
  mutable std::vector<std::atomic<bool>> is_own_encoding_;
};

}  // namespace

Model make_bpe(const Json& section, const Vocabulary& vocabulary) {
  return [bpe = std::make_shared<const Bpe>(section, vocabulary)](std::string_view word, Ids& ids) {
    bpe->encode(word, ids);
  };
}

}  // namespace graft::tokenizer
