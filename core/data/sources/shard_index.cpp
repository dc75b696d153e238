#include "data/sources/shard_index.h"

#include <algorithm>
#include <unordered_map>

#include "archive/tar.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/system.h"
#include "weights/safetensors.h"

namespace graft::core {
namespace {

/// A file of the shard. "a/1.mask.png" has the key "a/1", the role "mask" and the stem "a/1.mask".
struct Member : TarMember {
  /// How often its name came before. Shards that were joined repeat their keys.
  int64_t turn = 0;

  size_t key_end() const { return std::min(name.find('.', name.rfind('/') + 1), name.size()); }
  size_t stem_end() const { return key_end() == name.size() ? name.size() : name.rfind('.'); }
  std::string key() const { return str(turn, ' ', name.substr(0, key_end())); }
  std::string stem() const { return str(turn, ' ', name.substr(0, stem_end())); }
  std::string suffix() const { return name.substr(std::min(key_end() + 1, name.size())); }
  std::string role() const { return name.substr(key_end(), stem_end() - key_end()); }
};

int64_t read_label(const File& shard, const TarMember& member) {
  constexpr uint64_t longest_label = 32;
  int64_t label = -1;
  std::istringstream text(shard.read_at(member.offset, std::min(member.size, longest_label)));
  if (!(text >> label) || label < 0 || !(text >> std::ws).eof())
    throw InputError(shard.path(), ": ", member.name, " does not hold a class number.");
  return label;
}

class Indexer {
 public:
  Indexer(const fs::path& path, const ShardIndex::Choice& choice) : path_(path), choice_(&choice) {
    const File shard = File::read(path);
    // A repeated name begins another turn of its key, so that a picture keeps the label that came with it.
    std::unordered_map<std::string, std::pair<int64_t, std::set<std::string>>> turns;
    scan_tar(path, [&](const TarMember& found) {
      Member member{found};
      auto& [turn, seen] = turns[member.name.substr(0, member.key_end())];
      if (!seen.insert(member.suffix()).second) {
        ++turn;
        seen = {member.suffix()};
      }
      member.turn = turn;
      add(shard, std::move(member));
    });
  }

  Arrays finish() {
    std::vector<ShardIndex::Record> records;
    std::string names;
    for (const Member& member : candidates_) {
      if (!is_sample(member)) {
        left_out_.add(member.name, "that are another member of a sample", SkipReason::companion);
        continue;
      }
      names += member.name;
      records.push_back({static_cast<int64_t>(member.offset), static_cast<int64_t>(member.size),
                         label_of(member), std::ssize(names)});
    }
    Json unread = Json::object();
    for (const Member& member : others_) {
      const SkipReason reason =
          groups_.contains(member.key()) ? SkipReason::companion : skip_reason(member.name, choice_->content);
      left_out_.add_by_ending(member.name, reason);
      if (reason != SkipReason::companion && label_of(member) >= 0)
        unread.emplace(str(label_of(member)), member.name);
    }

    const Array table(DType::i64, {std::ssize(records), 4});
    std::ranges::copy(records, table.as<ShardIndex::Record>().begin());
    return {{"records", table},
            {"names", bytes_of(names)},
            {"notes", bytes_of(to_text({{"left_out", left_out_.save()}, {"unread", unread}}))}};
  }

 private:
  static Array bytes_of(const std::string& text) {
    Array block(DType::u8, {std::ssize(text)});
    std::ranges::copy(text, block.as<char>().begin());
    return block;
  }

  void add(const File& shard, Member member) {
    if (fs::path(member.name).filename().string().starts_with('.')) {
      left_out_.add(member.name, "hidden", SkipReason::chosen);
    } else if (ending_of(member.name) == "cls") {
      labels_[member.stem()] = read_label(shard, member);
    } else if (names_a_sample(choice_->content, member.name, *choice_->prior)) {
      Group& group = groups_[member.key()];
      group.plain += member.role().empty() ? 1 : 0;
      if (group.names.size() < 3) group.names.push_back(member.name);
      candidates_.push_back(std::move(member));
    } else {
      others_.push_back(std::move(member));
    }
  }

  int64_t label_of(const Member& member) const {
    auto found = labels_.find(member.stem());
    if (found == labels_.end()) found = labels_.find(member.key());
    return found == labels_.end() ? -1 : found->second;
  }

  bool is_sample(const Member& member) const {
    if (!choice_->member.empty()) return matches(lower_case(choice_->member), lower_case(member.suffix()));
    const Group& group = groups_.at(member.key());
    if (group.names.size() == 1 || choice_->prior->rules_of_1_0) return true;
    // The dots are part of a name, as in "img.17.png", if it has a label of its own or counts.
    const bool counts = member.role().find_first_of("0123456789") != std::string::npos;
    if (!member.role().empty() &&
        (labels_.contains(member.stem()) || (counts && group.plain == 0 && !labels_.contains(member.key()))))
      return true;
    if (group.plain == 1) return member.role().empty();
    throw InputError(path_, ": ", join(group.names), " belong to one sample. Choose among them, as with ",
                     choice_->member_key, '=', member.suffix(), ", or make each a sample with '*'.");
  }

  /// The pictures or clips that share a key.
  struct Group {
    int64_t plain = 0;  ///< Those without a role.
    std::vector<std::string> names;
  };

  fs::path path_;
  const ShardIndex::Choice* choice_;
  std::vector<Member> candidates_;
  std::vector<Member> others_;
  std::unordered_map<std::string, Group> groups_;
  std::unordered_map<std::string, int64_t> labels_;  ///< By stem.
  SkippedFiles left_out_;
};

std::string checksum_of(const Arrays& index) {
  Hasher hasher;
  for (const auto& [name, array] : index) hasher.add(array.data(), array.bytes());
  return hasher.digest();
}

Arrays load_index(const fs::path& path, const ShardIndex::Choice& choice) {
  const uint64_t size = File::read(path).size();
  const std::string identity =
      str("2 ", fs::canonical(path), ' ', size, ' ', fs::last_write_time(path).time_since_epoch().count(),
          ' ', static_cast<int>(choice.content), choice.prior->rules_of_1_0, choice.member);
  const fs::path cached = cache_folder() / "tar-index" / (hash_of(identity) + ".safetensors");
  try {
    const SafetensorsReader reader(File::read(cached));
    Arrays index = reader.read_all();
    if (index.contains("records") && index.contains("names") && index.contains("notes") &&
        reader.metadata() == std::map<std::string, std::string>{{"checksum", checksum_of(index)}})
      return index;
  } catch (const InputError&) {
    log::debug("indexing ", path);
  }
  Arrays index = Indexer(path, choice).finish();
  try {
    write_safetensors(cached, index, {{"checksum", checksum_of(index)}});
  } catch (const Error& error) {
    log::debug("the index is not kept: ", error.what());
  }
  return index;
}

}  // namespace

ShardIndex::ShardIndex(const fs::path& shard, const Choice& choice) {
  const Arrays index = load_index(shard, choice);
  records_ = index.at("records");
  names_ = index.at("names");
  notes_ = parse_json({index.at("notes").as<char>().data(), index.at("notes").bytes()});
}

std::string ShardIndex::name(size_t row) const {
  const char* names = names_.as<char>().data();
  return {names + (row == 0 ? 0 : records()[row - 1].name_end), names + records()[row].name_end};
}

}  // namespace graft::core
