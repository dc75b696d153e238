// tar: shards in the WebDataset layout, where "a/001.jpg" and "a/001.cls" make one sample.
#include "io/tar.h"

#include <glob.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <iomanip>
#include <regex>
#include <unordered_map>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/system.h"
#include "data/source.h"
#include "io/safetensors.h"

namespace graft::core {
namespace {

/// A row of a shard's index.
struct Record {
  int64_t offset;
  int64_t size;
  int64_t label;     ///< -1 if it has none.
  int64_t name_end;  ///< In the index's block of names.
};

/// "s-{00..02}.tar" -> s-00.tar, s-01.tar, s-02.tar. Only the first range is expanded.
std::vector<std::string> expand_range(const std::string& pattern) {
  std::smatch range;
  if (!std::regex_search(pattern, range, std::regex(R"(\{(\d{1,7})\.\.(\d{1,7})\})"))) return {pattern};
  std::vector<std::string> names;
  for (int number = std::stoi(range[1]); number <= std::stoi(range[2]); ++number) {
    names.push_back(str(range.prefix(), std::setfill('0'), std::setw(static_cast<int>(range.length(1))),
                        number, range.suffix()));
  }
  return names;
}

std::vector<fs::path> find_shards(const fs::path& place) {
  std::vector<fs::path> shards;
  if (fs::is_directory(place)) {
    for (const fs::path& entry : list_folder(place)) {
      if (matches("[!.]*.tar", entry.filename()) || matches("[!.]*.t*gz", entry.filename()))
        shards.push_back(entry);
    }
    return shards;
  }
  for (const std::string& pattern : fs::exists(place) ? std::vector<std::string>() : expand_range(place)) {
    glob_t found{};
    // A name that matches nothing is kept, so that opening it says which shard is missing.
    glob(pattern.c_str(), GLOB_NOCHECK | GLOB_NOSORT, nullptr, &found);
    shards.insert(shards.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
  }
  std::ranges::sort(shards);
  return fs::exists(place) ? std::vector{place} : shards;
}

int64_t read_label(const File& shard, const TarMember& member) {
  constexpr uint64_t longest_label = 32;
  int64_t label = -1;
  std::istringstream text(shard.read_at(member.offset, std::min(member.size, longest_label)));
  if (!(text >> label) || label < 0 || !(text >> std::ws).eof())
    throw InputError(shard.path(), ": ", member.name, " does not hold a class number.");
  return label;
}

Arrays build_index(const fs::path& path, Content content) {
  const File shard = File::read(path);
  std::vector<TarMember> members;
  std::unordered_map<std::string, int64_t> labels;
  const auto key_of = [](const std::string& name) {
    return name.substr(0, name.find('.', name.rfind('/') + 1));
  };
  scan_tar(path, [&](const TarMember& member) {
    if (fs::path(member.name).filename().string().starts_with('.')) return;
    if (member.name.ends_with(".cls")) labels[key_of(member.name)] = read_label(shard, member);
    if (has_extension_of(content, member.name)) members.push_back(member);
  });

  const Array records(DType::i64, {std::ssize(members), 4});
  std::string names;
  for (size_t i = 0; i < members.size(); ++i) {
    names += members[i].name;
    const auto label = labels.find(key_of(members[i].name));
    records.as<Record>()[i] = {static_cast<int64_t>(members[i].offset), static_cast<int64_t>(members[i].size),
                               label == labels.end() ? -1 : label->second, std::ssize(names)};
  }
  const Array block(DType::u8, {std::ssize(names)});
  std::ranges::copy(names, block.as<char>().begin());
  return {{"records", records}, {"names", block}};
}

std::string checksum_of(const Arrays& index) {
  Hasher hasher;
  for (const auto& [name, array] : index) hasher.add(array.data(), array.bytes());
  return hasher.digest();
}

/// From the cache, unless the shard is new or has changed.
Arrays load_index(const fs::path& path, Content content) {
  const uint64_t size = File::read(path).size();
  const std::string identity =
      str("1 ", fs::canonical(path), ' ', size, ' ', fs::last_write_time(path).time_since_epoch().count(),
          ' ', static_cast<int>(content));
  const fs::path cached = cache_folder() / "tar-index" / (hash_of(identity) + ".safetensors");
  try {
    const SafetensorsReader reader(File::read(cached));
    Arrays index = reader.read_all();
    if (index.contains("records") && index.contains("names") &&
        reader.metadata() == std::map<std::string, std::string>{{"checksum", checksum_of(index)}})
      return index;
  } catch (const InputError&) {
    log::debug("indexing ", path);
  }
  Arrays index = build_index(path, content);
  try {
    write_safetensors(cached, index, {{"checksum", checksum_of(index)}});
  } catch (const Error& error) {
    log::debug("the index is not kept: ", error.what());
  }
  return index;
}

class Tar : public Source {
 public:
  explicit Tar(const Section& section)
      : section_(section),
        place_(section.path("path", true,
                            "A shard, a folder of shards, or a pattern such as 'train-{000..146}.tar'.")),
        content_(section.choice("content", {"images", "audio"},
                                "Which files of the shards are the samples.") == "images"
                     ? Content::images
                     : Content::audio) {}

  Content content() const override { return content_; }

  Json open(const Json& /*training*/) override {
    int64_t size = 0;
    int64_t highest_label = -1;
    int64_t unlabelled = 0;
    for (const fs::path& path : find_shards(place_)) {
      const Arrays index = load_index(path, content_);
      shards_.push_back({path, size, index.at("records"), index.at("names")});
      for (const Record& record : shards_.back().records.as<Record>()) {
        ++size;
        highest_label = std::max(highest_label, record.label);
        unlabelled += record.label < 0 ? 1 : 0;
      }
    }
    if (size == 0) {
      section_.fail("path", str("is ", place_, ", which has no tar shard with ",
                                content_ == Content::images ? "images" : "audio", " in it."));
    }
    labelled_ = unlabelled == 0;
    if (!labelled_ && highest_label >= 0)
      log::warn(section_.key(), " has no labels, because ", unlabelled, " of its samples have no .cls file.");

    Json description = {{"size", size}};
    const std::vector<std::string> names = read_class_names(shards_[0].path.parent_path() / "classes.txt");
    if (labelled_) {
      description["classes"] =
          std::ssize(names) > highest_label ? names : numbered_classes(highest_label + 1);
    }
    return description;
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    const auto [shard, row] = locate(index);
    const Record& record = shard->records.as<Record>()[row];
    RawSample sample{
        .encoded = File::read(shard->path)
                       .read_at(static_cast<uint64_t>(record.offset), static_cast<uint64_t>(record.size))};
    if (labelled_) sample.fields["label"] = scalar_array(record.label);
    return sample;
  }

  std::string name_of(int64_t index) const override {
    const auto [shard, row] = locate(index);
    const std::span<const Record> records = shard->records.as<Record>();
    const char* names = shard->names.as<char>().data();
    return shard->path.string() + ':' +
           std::string(names + (row == 0 ? 0 : records[row - 1].name_end), names + records[row].name_end);
  }

 private:
  struct Shard {
    fs::path path;
    int64_t first;  ///< The index of its first sample.
    Array records;
    Array names;
  };

  std::pair<const Shard*, size_t> locate(int64_t index) const {
    const Shard& shard = *std::prev(std::ranges::upper_bound(shards_, index, {}, &Shard::first));
    return {&shard, static_cast<size_t>(index - shard.first)};
  }

  Section section_;
  fs::path place_;
  Content content_;
  std::vector<Shard> shards_;
  bool labelled_ = false;
};

}  // namespace

std::unique_ptr<Source> make_tar(const Section& section) { return std::make_unique<Tar>(section.own()); }

}  // namespace graft::core
