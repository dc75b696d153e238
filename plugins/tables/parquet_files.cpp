// parquet: a data set as the model hub lays it out, such as data/train-00000-of-00002.parquet.
#include <glob.h>

#include <regex>
#include <set>

#include "table_source.h"
#include "walk.h"

namespace tables {
namespace {

struct Shard {
  fs::path file;
  Part part = Part::unstated;
  std::string subset;  ///< The folders above the name that says its part.
};

/// The last folder or file name with a word such as "train" in it decides.
Shard shard_at(const fs::path& folder, const fs::path& relative) {
  Shard shard{.file = folder / relative};
  fs::path above;
  for (const fs::path& name : relative) {
    for (const std::string_view word : pieces_of(name.native(), "-_.= ")) {
      if (const Part part = part_named(word); part != Part::unknown)
        shard = {.file = shard.file, .part = part, .subset = above};
    }
    above /= name;
  }
  return shard;
}

/// A download that was cut short leaves some of the numbered files out.
void require_all_numbered(const std::vector<Shard>& shards) {
  static const std::regex numbered(R"((.*-)\d{5}-of-(\d{5})[^/]*)");
  std::map<std::pair<std::string, int>, int> counts;
  for (const Shard& shard : shards) {
    if (std::smatch match; std::regex_match(shard.file.native(), match, numbered))
      ++counts[{match[1], std::stoi(match[2])}];
  }
  for (const auto& [series, count] : counts) {
    if (count >= series.second) continue;
    throw InputError("only ", count, " of the ", series.second, " files ", series.first,
                     "* are there. Fetch the others, or name these by that pattern in `path`.");
  }
}

class Parquet : public TableSource {
 public:
  explicit Parquet(const graft::Options& options)
      : TableSource(options, Origin::columns),
        place_(options.path(
            "path", false,
            "A Parquet file, a pattern such as 'data/test-*', or a folder, which is searched recursively.")),
        files_(options.path(
            "root", true, "The folder in which file names in the table start; by default that of `path`.")) {}

  void open(const Map& data) {
    const bool is_folder = fs::is_directory(place_);
    const std::vector<Shard> shards =
        is_folder ? choose(find_below(), data.text("request.split"), is_unlabelled(data)) : find_by_pattern();
    if (shards.empty())
      throw InputError("`path` is ", place_.string(), ", where there is no Parquet file for this data set.");
    Input input{.root = files_, .read = [&](RowSink& sink) {
                  for (const Shard& shard : shards) read_parquet(shard.file, shard.part, sink);
                }};
    input.own_folder = is_folder ? place_ : place_.parent_path();
    if (files_.empty()) input.root = input.own_folder;
    for (const Shard& shard : shards) input.cached_files.push_back(shard.file);
    open_rows(data, input);
  }

 private:
  std::vector<Shard> find_by_pattern() const {
    if (fs::exists(place_)) return {{.file = place_}};
    glob_t found{};
    glob(place_.c_str(), 0, nullptr, &found);
    std::vector<Shard> shards;
    for (const char* file : std::span(found.gl_pathv, found.gl_pathc)) shards.push_back({.file = file});
    globfree(&found);
    return shards;
  }

  std::vector<Shard> find_below() const {
    std::vector<Shard> shards;
    for (const std::string& name : files_below(place_)) {
      if (folded(name).ends_with(".parquet") || folded(name).ends_with(".pq"))
        shards.push_back(shard_at(place_, name));
    }
    return shards;
  }

  std::vector<Shard> choose(std::vector<Shard> shards, const std::string& side, bool takes_all) {
    std::set<Part> parts;
    for (const Shard& shard : shards) parts.insert(shard.part);
    if (parts.size() > 1 && side == "all" && !takes_all) {
      throw InputError(place_.string(),
                       " is divided into parts such as train and test. Choose with `split: train`, or name "
                       "files in `path`.");
    }
    if (parts.size() > 1 && side != "all") {
      has_val_elsewhere_ = parts.contains(Part::val);
      const Part wanted = side == "val" && !has_val_elsewhere_ ? Part::train : part_named(side);
      std::erase_if(shards, [&](const Shard& shard) { return shard.part != wanted; });
    }
    for (const Shard& shard : shards) {
      if (shard.subset == shards.front().subset || shard.subset.find('=') != std::string::npos) continue;
      throw InputError(place_.string(), " has several subsets, such as ", in_quotes(shards.front().subset),
                       " and ", in_quotes(shard.subset), ". Name one's folder in `path`.");
    }
    require_all_numbered(shards);
    return shards;
  }

  fs::path place_;
  fs::path files_;
};

}  // namespace

GRAFT_SOURCE(parquet, Parquet, "Parquet files, as the model hub lays data sets out.");

}  // namespace tables
