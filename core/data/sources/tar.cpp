// tar: shards in the WebDataset layout.
#include "archive/tar.h"

#include <glob.h>
#include <sys/file.h>

#include <algorithm>
#include <iomanip>
#include <regex>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/system.h"
#include "data/sources/shard_index.h"

namespace graft::core {
namespace {

/// Visits s-00.tar, s-01.tar and s-02.tar for "s-{00..02}.tar". Only the first range is expanded.
void expand_range(const std::string& pattern, const std::function<void(const std::string&)>& visit) {
  std::smatch range;
  if (!std::regex_search(pattern, range, std::regex(R"(\{(\d{1,9})\.\.(\d{1,9})\})"))) {
    visit(pattern);
    return;
  }
  for (int number = std::stoi(range[1]), last = std::stoi(range[2]); number <= last; ++number) {
    visit(str(range.prefix(), std::setfill('0'), std::setw(static_cast<int>(range.length(1))), number,
              range.suffix()));
  }
}

/// The shard itself, or if it is compressed a plain copy in the cache, in which samples can be read one by
/// one.
fs::path plain_shard(const fs::path& shard) {
  if (!is_compressed(shard)) return shard;
  const fs::path folder = cache_folder() / "tar" / hash_of(fs::canonical(shard).string());
  fs::path plain = folder / str(fs::file_size(shard), '-',
                                hash_of(str(fs::last_write_time(shard).time_since_epoch().count())), ".tar");
  if (fs::exists(plain)) return plain;
  make_folder(folder);
  const File lock = File::append(folder / "lock");
  flock(lock.descriptor(), LOCK_EX);  // One rank does the work.
  if (fs::exists(plain)) return plain;
  for (const fs::path& stale : list_folder(folder)) {
    if (stale != lock.path()) fs::remove(stale);
  }
  log::info("decompressing ", shard, " into ", folder.parent_path());
  decompress(shard, plain);
  return plain;
}

class Tar : public Source {
 public:
  Tar(const Section& section, const DataRole& role)
      : section_(section),
        unlabelled_(role.unlabelled),
        place_(section.path("path", true,
                            "A shard, a folder of shards, or a pattern such as 'train-{000..146}.tar'.")),
        content_(section.choice("content", {"images", "audio"},
                                "Which files of the shards are the samples.") == "images"
                     ? Content::images
                     : Content::audio),
        member_(section.text("member", "",
                             "Where a sample has several such files: the one to use, by a pattern for what "
                             "follows its key, such as 'left.png'.")) {}

  Content content() const override { return content_; }
  bool has_files() const override { return true; }

  Json open(const PriorData& prior) override {
    int64_t size = 0;
    std::map<int64_t, int64_t> class_sizes;
    for (const fs::path& path : find_shards()) {
      const fs::path plain = plain_shard(path);
      const auto scan = [&] {
        return ShardIndex(plain, {content_, member_, section_.key("member"), &prior});
      };
      const ShardIndex index = plain == path ? scan() : naming(path.string(), scan);
      shards_.push_back({path, plain, size, index});
      size += std::ssize(index.records());
      for (const ShardIndex::Record& record : index.records()) ++class_sizes[record.label];
      inventory_.left_out.add_all(index.left_out(), path.filename().string() + ':');
    }
    if (size == 0) {
      section_.fail("path", str("is ", place_, ", which has no tar shard with ",
                                content_ == Content::images ? "images" : "audio", " in it",
                                member_.empty() ? "." : str(" that fit ", section_.key("member"), '.')));
    }
    inventory_.samples_found = size;

    Json description = {{"size", size}};
    const int64_t classes = class_sizes.rbegin()->first + 1;
    labelled_ = !class_sizes.contains(-1);
    if (!labelled_ && classes > 0) {
      const std::string cause = str(section_.key(), " has no labels, because ", class_sizes[-1],
                                    " of its samples have no .cls file.");
      if (prior.known.contains("classes")) throw InputError(cause);
      if (!unlabelled_) log::warn(cause);
    }
    if (!labelled_) return description;
    if (!prior.rules_of_1_0) check_no_class_is_lost(class_sizes);
    description["classes"] = keeps_numbers(prior) ? numbered_classes(classes)
                                                  : class_names_in(shards_[0].path.parent_path(), classes);
    return description;
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    const auto [shard, row] = locate(index);
    const ShardIndex::Record& record = shard->index.records()[row];
    RawSample sample{
        .encoded = File::read(shard->plain)
                       .read_at(static_cast<uint64_t>(record.offset), static_cast<uint64_t>(record.size))};
    if (labelled_) sample.fields["label"] = scalar_array(record.label);
    return sample;
  }

  std::string name_of(int64_t index) const override {
    const auto [shard, row] = locate(index);
    return shard->path.string() + ':' + shard->index.name(row);
  }

  int64_t label_of(int64_t index) const override {
    const auto [shard, row] = locate(index);
    return labelled_ ? shard->index.records()[row].label : -1;
  }

 private:
  struct Shard {
    fs::path path;
    fs::path plain;
    int64_t first;  ///< The index of its first sample.
    ShardIndex index;
  };

  std::vector<fs::path> find_shards() {
    if (fs::is_directory(place_)) {
      const auto is_shard = [](const std::string& name) {
        return name.ends_with(".tar") || matches("*.t*gz", name) || matches("*.tar.[bxzl][zs]*", name);
      };
      return take_from_folder(place_, is_shard, std::nullopt, inventory_);
    }
    std::vector<fs::path> shards;
    const auto add = [&](const std::string& pattern) {
      glob_t found{};
      glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
      const size_t count = found.gl_pathc;
      shards.insert(shards.end(), found.gl_pathv, found.gl_pathv + count);
      globfree(&found);
      if (count == 0) section_.fail("path", str("names the shard ", pattern, ", which does not exist."));
    };
    if (fs::exists(place_)) {
      shards = {place_};
    } else {
      expand_range(place_, add);
    }
    std::ranges::sort(shards);
    for (const fs::path& shard : shards) inventory_.use(shard);
    return shards;
  }

  void check_no_class_is_lost(const std::map<int64_t, int64_t>& class_sizes) const {
    for (const Shard& shard : shards_) {
      for (const auto& [label, name] : shard.index.unread_by_label().items()) {
        if (class_sizes.contains(std::stoll(label))) continue;
        section_.fail("path",
                      str("has the class ", label, " only in files that graft does not read, such as ",
                          shard.path, ':', name.get<std::string>(), ". Convert them, or take them out."));
      }
    }
  }

  std::pair<const Shard*, size_t> locate(int64_t index) const {
    const Shard& shard = *std::prev(std::ranges::upper_bound(shards_, index, {}, &Shard::first));
    return {&shard, static_cast<size_t>(index - shard.first)};
  }

  Section section_;
  bool unlabelled_;
  fs::path place_;
  Content content_;
  std::string member_;
  std::vector<Shard> shards_;
  bool labelled_ = false;
};

}  // namespace

std::unique_ptr<Source> make_tar(const Section& section, const DataRole& role) {
  return std::make_unique<Tar>(section.own(), role);
}

}  // namespace graft::core
