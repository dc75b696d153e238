#include "data/sources/split.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/file.h"

namespace graft::core {
namespace {

constexpr double usual_share = 0.1;

bool has_same_path(const Section& section, const Section& partner) {
  if (!partner.has("path")) return false;
  const fs::path own = section.path("path", true, folder_help);
  const fs::path other = partner.path("path", true, folder_help);
  return own == other || is_same_folder(own, other);
}

/// The first folder of `root` that has one of these names in any case, or "".
std::string folder_named(const fs::path& root, std::initializer_list<std::string_view> names) {
  const std::vector<fs::path> entries = list_folder(root);
  for (const std::string_view name : names) {
    for (const fs::path& entry : entries) {
      if (lower_case(entry.filename()) == name && fs::is_directory(entry)) return entry.filename();
    }
  }
  return "";
}

/// Among many class folders, "train" and "test" are classes like the others.
bool has_few_entries(const fs::path& root) {
  constexpr int most_entries = 32;
  int count = 0;
  for ([[maybe_unused]] const fs::directory_entry& entry : fs::directory_iterator(root)) {
    if (++count > most_entries) return false;
  }
  return true;
}

}  // namespace

Split::Split(const Section& section, const DataRole& role) : section_(section) {
  const Section* partner = role.other && has_same_path(section, *role.other) ? &*role.other : nullptr;
  // What only the partner states is not saved with this side, so that the two cannot drift apart.
  const auto read = [&](Option option) {
    if (partner == nullptr || section.has(option.name) || !partner->has(option.name))
      return section.read(option);
    option.fallback = nullptr;
    section.read(option);
    return partner->read(option);
  };
  role_ = read({.name = "split",
                .fallback = "all",
                .choices = {"all", "train", "val"},
                .help = "Which side to use: the folder train/ or val/, or else that of a seeded split."});
  if (role_ != "all" && !section.has("split")) role_ = role_ == "train" ? "val" : "train";
  share_ = read({.name = "val_share",
                 .type = Option::Type::real,
                 .fallback = usual_share,
                 .range = {0, 1, true, true},
                 .help = "The share of the files on the val side."});
  seed_ = read({.name = "split_seed",
                .type = Option::Type::integer,
                .fallback = 0,
                .range = Range::at_least(0),
                .help = "The seed of that split."});
}

void Split::refuse_unused_options(const std::string& why) const {
  if (share_ != usual_share && section_.has("val_share")) section_.fail("val_share", "has no effect" + why);
  if (seed_ != 0 && section_.has("split_seed")) section_.fail("split_seed", "has no effect" + why);
}

std::string Split::find_folder(const fs::path& root, bool labelled) const {
  if (role_ == "all") {
    refuse_unused_options(
        " without a split; set data.train.split=train and data.val.split=val, or remove it.");
  }
  if ((role_ == "all" && !labelled) || !fs::is_directory(root) || !has_few_entries(root)) return "";
  const std::string train = folder_named(root, {"train", "training"});
  const std::string val = folder_named(root, {"val", "valid", "validation", "dev", "eval"});
  const std::string test = folder_named(root, {"test", "testing"});
  if (train.empty() || (val.empty() && test.empty())) return "";

  const std::string found =
      str("is ", root, ", which holds ", train, "/ and ", val.empty() ? test : val, '/');
  if (role_ == "all") {
    section_.fail("path", str(found, ". Name one of them, or choose it with ", section_.key("split"),
                              "; to use all files without labels, set ", section_.key("labels"), "=false."));
  }
  if (role_ == "val" && val.empty()) {
    section_.fail("path", str(found, " but no val/. To validate on the test data, name ", root / test,
                              "; to hold out some of the training data, name ", root / train, " for both."));
  }
  refuse_unused_options(str(", since ", root, " is already divided into folders; remove it."));
  return role_ == "train" ? train : val;
}

Json Split::keep_one_side(Inventory& files, const PriorData& prior) const {
  if (role_ == "all") return Json::object();
  const size_t count = files.size();
  if (count < 2) section_.fail("split", "needs at least two files.");
  std::vector<uint64_t> ranks(count);
  for (size_t i = 0; i < count; ++i)
    ranks[i] = (Key(static_cast<uint64_t>(seed_)) / "split" / files.name(i)).bits();

  // The boundary is set once, to give the exact share. From then on no file crosses it, whatever is added.
  const Json& kept = prior.split;
  uint64_t boundary = 0;
  if (kept.contains("split.boundary") && kept["split.share"] == share_ && kept["split.seed"] == seed_) {
    boundary = std::stoull(kept["split.boundary"].get<std::string>());
  } else {
    const auto held_out = std::clamp<size_t>(
        static_cast<size_t>(std::llround(share_ * static_cast<double>(count))), 1, count - 1);
    if (kept.contains("split.trained") && kept["split.trained"] != count - held_out) {
      section_.fail("path",
                    str("would now give ", count - held_out, " files to train on, but the run had ",
                        kept["split.trained"], ", so some would change sides. Restore the folder, or ",
                        "set data.allow_changes=true to divide it anew."));
    }
    std::vector<uint64_t> sorted = ranks;
    std::ranges::nth_element(sorted, sorted.begin() + static_cast<ptrdiff_t>(held_out));
    boundary = sorted[held_out];
  }
  files.filter([&](size_t i) { return (ranks[i] < boundary) == (role_ == "val"); },
               "on the other side of the split");
  return {{"split.share", share_}, {"split.seed", seed_}, {"split.boundary", str(boundary)}};
}

}  // namespace graft::core
