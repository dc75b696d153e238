// Dividing one folder into training and validation data: by its train/ and val/ folders, or else by a
// seeded hash of each file's path.
#pragma once

#include "data/sources/source.h"

namespace graft::core {

inline constexpr const char* folder_help = "The folder, which is searched recursively.";

class Split {
 public:
  /// Two data sets on one folder are the two sides of one split: what either leaves open, the other settles.
  Split(const Section& section, const DataRole& role);

  /// The folder in `root` that holds this side, if the data comes divided; else "".
  std::string find_folder(const fs::path& root, bool labelled) const;

  /// Takes the other side's files out, and returns the members of the description that fix the split.
  Json keep_one_side(Inventory& files, const PriorData& prior) const;

 private:
  void refuse_unused_options(const std::string& why) const;

  Section section_;
  std::string role_;
  double share_;
  int64_t seed_;
};

}  // namespace graft::core
