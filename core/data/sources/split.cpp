#include "data/sources/split.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"

namespace graft::core {
namespace {

constexpr double usual_share = 0.1;

/// The rank below which `count` of the `ranks` lie, which it reorders.
uint64_t boundary_after(std::span<uint64_t> ranks, size_t count) {
  if (count == 0) return 0;
  std::ranges::nth_element(ranks, ranks.begin() + static_cast<ptrdiff_t>(count));
  return ranks[count];
}

size_t share_of(size_t count, double share) {
  return std::clamp<size_t>(static_cast<size_t>(std::llround(share * static_cast<double>(count))), 1,
                            count - 1);
}

/// How many samples each class gives: its share rounded down, or up where the remainders are largest, so that
/// the whole has its share too. Each keeps a sample to train on.
std::vector<size_t> quotas_of(const std::vector<std::vector<uint64_t>>& by_class, double share) {
  std::vector<size_t> quotas(by_class.size());
  std::vector<std::tuple<double, uint64_t, size_t>> remainders;  // Ties go by the lowest rank.
  double owed = 0;
  for (size_t label = 0; label < by_class.size(); ++label) {
    const std::vector<uint64_t>& members = by_class[label];
    const double exact = share * static_cast<double>(members.size());
    quotas[label] = static_cast<size_t>(exact);
    const double remainder = exact - std::floor(exact);
    owed += remainder;
    if (quotas[label] + 1 < members.size())
      remainders.emplace_back(-remainder, std::ranges::min(members), label);
  }
  std::ranges::sort(remainders);
  remainders.resize(std::min(remainders.size(), static_cast<size_t>(std::llround(owed))));
  for (const auto& [remainder, rank, label] : remainders) ++quotas[label];
  return quotas;
}

/// Which samples lie below their class's boundary. One that is listed with several classes is held out only
/// if that goes for all of them.
std::vector<bool> held_out_by_class(std::span<const uint64_t> ranks, std::span<const int64_t> labels,
                                    const std::vector<uint64_t>& boundaries) {
  const uint64_t highest = std::ranges::max(boundaries);
  std::vector<bool> held_out(ranks.size());
  std::vector<uint64_t> trained;
  for (size_t i = 0; i < ranks.size(); ++i) {
    held_out[i] = ranks[i] < boundaries[static_cast<size_t>(labels[i])];
    if (!held_out[i] && ranks[i] < highest) trained.push_back(ranks[i]);
  }
  std::ranges::sort(trained);
  for (size_t i = 0; i < ranks.size(); ++i)
    held_out[i] = held_out[i] && !std::ranges::binary_search(trained, ranks[i]);
  return held_out;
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

std::vector<fs::path> places_of(const Section& section) {
  if (!section.has("path")) return {};
  const std::vector<std::string> names =
      Option{.type = Option::Type::path, .list = true}.parse(*section.raw("path"), section.key("path"));
  return {names.begin(), names.end()};
}

bool are_one_split(const Section& section, const Section& other) {
  if (!section.has("path") || !other.has("path"))
    return !section.has("path") && !other.has("path") && section.has("split") && other.has("split");
  return std::ranges::equal(places_of(section), places_of(other),
                            [](const fs::path& one, const fs::path& another) {
                              return one == another || is_same_folder(one, another);
                            });
}

Split::Split(const Section& section, const DataRole& role)
    : section_(section), may_have_left_a_split_(role.validates && role.other && role.other->has("split")) {
  const Section* partner = role.other && are_one_split(section, *role.other) ? &*role.other : nullptr;
  // What only the partner states is not saved with this side, so that the two cannot drift apart.
  const auto read = [&](Option option) {
    if (partner == nullptr || section.has(option.name) || !partner->has(option.name))
      return section.read(option);
    option.fallback = nullptr;
    section.read(option);
    return partner->read(option);
  };
  side_ =
      read({.name = "split",
            .fallback = "all",
            .choices = {"all", "train", "val", "test"},
            .help = "Which side to use: the part that the data has for it, or else that of a seeded split."});
  if (side_ != "all" && !section.has("split")) side_ = side_ == "train" ? "val" : "train";
  share_ = read({.name = "val_share",
                 .type = Option::Type::real,
                 .fallback = usual_share,
                 .range = {0, 1, true, true},
                 .help = "The share of the samples on the val side."});
  seed_ = read({.name = "split_seed",
                .type = Option::Type::integer,
                .fallback = 0,
                .range = Range::at_least(0),
                .help = "The seed of that split."});
  stratified_ = read({.name = "stratify",
                      .type = Option::Type::flag,
                      .fallback = true,
                      .help = "Hold out that share of each class."});
  states_stratify_ = section.has("stratify") || (partner != nullptr && partner->has("stratify"));
  key_ = Key(static_cast<uint64_t>(seed_)) / "split";
}

void Split::check_options(bool divided) const {
  if (side_ == "all" ? may_have_left_a_split_ : !divided || side_ == "test") return;
  const std::string complaint =
      side_ == "all"
          ? "has no effect without a split; set data.train.split=train and data.val.split=val, or remove it."
          : "has no effect, since the data is already divided; remove it.";
  if (share_ != usual_share && section_.has("val_share")) section_.fail("val_share", complaint);
  if (seed_ != 0 && section_.has("split_seed")) section_.fail("split_seed", complaint);
}

std::string Split::find_folder(const fs::path& root, bool labelled) const {
  check_options(/*divided=*/false);
  if ((side_ == "all" && !labelled) || !fs::is_directory(root) || !has_few_entries(root)) return "";
  const std::string train = folder_named(root, {"train", "training"});
  const std::string val = folder_named(root, {"val", "valid", "validation", "dev", "eval"});
  std::string test = folder_named(root, {"test", "testing"});
  if (side_ == "test") return test;
  if (train.empty() || (val.empty() && test.empty())) return "";

  const std::string found =
      str("is ", root, ", which holds ", train, "/ and ", val.empty() ? test : val, '/');
  if (side_ == "all") {
    section_.fail("path", str(found, ". Name one of them, or choose it with ", section_.key("split"),
                              "; to use all files without labels, set ", section_.key("labels"), "=false."));
  }
  if (side_ == "val" && val.empty()) {
    section_.fail("path", str(found, " but no val/. To validate on the test data, name ", root / test,
                              "; to hold out some of the training data, name ", root / train, " for both."));
  }
  check_options(/*divided=*/true);
  return side_ == "train" ? train : val;
}

uint64_t Split::common_boundary(std::span<const uint64_t> ranks, const Json& kept) const {
  if (kept.contains("split.boundary")) return std::stoull(kept["split.boundary"].get<std::string>());
  const size_t held_out = share_of(ranks.size(), share_);
  if (kept.contains("split.trained") && kept["split.trained"] != ranks.size() - held_out) {
    section_.fail("path",
                  str("would now give ", ranks.size() - held_out, " files to train on, but the run had ",
                      kept["split.trained"], ", so some would change sides. Restore the folder, or ",
                      "set data.allow_changes=true to divide it anew."));
  }
  std::vector<uint64_t> sorted(ranks.begin(), ranks.end());
  return boundary_after(sorted, held_out);
}

std::vector<uint64_t> Split::class_boundaries(std::span<const uint64_t> ranks,
                                              std::span<const int64_t> labels, const ClassNames& classes,
                                              const Json& kept) const {
  std::vector<std::vector<uint64_t>> by_class(classes.size());
  for (size_t i = 0; i < ranks.size(); ++i) by_class[static_cast<size_t>(labels[i])].push_back(ranks[i]);
  const std::vector<int64_t> places = find_classes(classes, kept.value("split.classes", ClassNames()));
  const std::vector<size_t> quotas = quotas_of(by_class, share_);
  std::vector<uint64_t> boundaries(classes.size());
  for (size_t label = 0; label < classes.size(); ++label) {
    if (places[label] >= 0) {
      boundaries[label] =
          std::stoull(kept.at("split.boundaries").at(static_cast<size_t>(places[label])).get<std::string>());
    } else {
      boundaries[label] = boundary_after(by_class[label], quotas[label]);
    }
  }
  return boundaries;
}

Split::Choice Split::choose(std::span<const uint64_t> ranks, std::span<const int64_t> labels,
                            const ClassNames& classes, const PriorData& prior) const {
  if (side_ == "test") section_.fail("split", "is test, but the data has no such part.");
  if (ranks.size() < 2) section_.fail("split", "needs at least two files.");
  // A boundary is set once, to give the exact share. From then on no sample crosses it, whatever is added.
  const bool is_other =
      prior.split.value("split.share", share_) != share_ || prior.split.value("split.seed", seed_) != seed_;
  const Json kept = is_other ? Json::object() : prior.split;
  Choice choice{.description = {{"split.share", share_}, {"split.seed", seed_}}};

  const bool labelled = !labels.empty() && std::ranges::min(labels) >= 0;
  bool by_class =
      kept.contains("split.boundaries") || (!kept.contains("split.boundary") && !prior.rules_of_1_0 &&
                                            kept.value("split.stratified", stratified_));
  if (by_class && labelled && kept.empty() && prior.has_bare_weights && !states_stratify_) {
    by_class = false;
    log::warn("the weights do not say which files they were trained on, so ", section_.key(),
              " is divided as 1.0.0 divided it. ", "If a later release trained them, set ",
              section_.key("stratify"), "=true.");
  }
  const std::vector<uint64_t> boundaries =
      by_class && labelled ? class_boundaries(ranks, labels, classes, kept) : std::vector<uint64_t>();
  // If every class is too small to give a sample, they are taken together.
  if (std::ranges::any_of(boundaries, [](uint64_t boundary) { return boundary > 0; })) {
    choice.taken = held_out_by_class(ranks, labels, boundaries);
    choice.description["split.classes"] = classes;
    for (const uint64_t boundary : boundaries)
      choice.description["split.boundaries"].push_back(str(boundary));
  } else {
    const uint64_t boundary = common_boundary(ranks, kept);
    for (const uint64_t rank : ranks) choice.taken.push_back(rank < boundary);
    choice.description["split.boundary"] = str(boundary);
  }
  if (side_ == "train") choice.taken.flip();
  return choice;
}

}  // namespace graft::core
