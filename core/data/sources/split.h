// Dividing one data set into training and validation data: by its train/ and val/ folders, or else by a
// seeded hash of each sample's name.
#pragma once

#include "data/sources/source.h"

namespace graft::core {

inline constexpr const char* folder_help = "The folder, which is searched recursively.";

/// What the option `path` names.
std::vector<fs::path> places_of(const Section& section);

/// Whether two sections with one kind of source are the sides of one split.
bool are_one_split(const Section& section, const Section& other);

class Split {
 public:
  struct Choice {
    std::vector<bool> taken;  ///< By sample: whether it is on this side.
    Json description;         ///< The members that fix the split.
  };

  /// Two data sets on one path are the two sides of one split: what either leaves open, the other settles.
  Split(const Section& section, const DataRole& role);

  /// "all", "train", "val" or "test".
  const std::string& side() const { return side_; }
  /// Refuses options that have no effect. `divided` says that the data comes in parts.
  void check_options(bool divided) const;
  /// The folder in `root` that holds this side, if the data comes divided; else "".
  std::string find_folder(const fs::path& root, bool labelled) const;

  /// Samples of low rank are held out. `name` is a string, or the hash of one.
  uint64_t rank_of(std::string_view name) const { return (key_ / name).bits(); }
  uint64_t rank_of(uint64_t name) const { return (key_ / static_cast<int64_t>(name)).bits(); }
  /// `labels` may be empty.
  Choice choose(std::span<const uint64_t> ranks, std::span<const int64_t> labels, const ClassNames& classes,
                const PriorData& prior) const;

 private:
  uint64_t common_boundary(std::span<const uint64_t> ranks, const Json& kept) const;
  std::vector<uint64_t> class_boundaries(std::span<const uint64_t> ranks, std::span<const int64_t> labels,
                                         const ClassNames& classes, const Json& kept) const;

  Section section_;
  std::string side_;
  double share_;
  int64_t seed_;
  bool stratified_;
  bool states_stratify_ = false;
  bool may_have_left_a_split_;  ///< Its options may be those of a split that an override has ended.
  Key key_{0};
};

}  // namespace graft::core
