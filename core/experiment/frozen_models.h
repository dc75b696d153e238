// The frozen models that plugins open with `model_open`. A checkpoint keeps a copy of each, so that it stands
// alone, and a resume is exact whatever has become of the other run.
#pragma once

#include "abi/setup.h"
#include "base/random.h"
#include "checkpoint/checkpoint.h"

namespace graft::core {

class FrozenModels {
 public:
  /// The copies in `checkpoint` stand in for their paths.
  FrozenModels(std::vector<fs::path> plugin_path, const std::optional<Checkpoint>& checkpoint);

  /// For one instance's `build`, which was seeded with `key`. What it opens lives as long as the result.
  ModelOpener opener(Key key);

  /// Of the models that are open now: "opened" in state.json, and the contents of `opened_file`.
  std::vector<FrozenModelRecord> records() const;
  NamedTensors tensors() const;

 private:
  struct Frozen;
  /// A model in a checkpoint's `opened_file`, where its tensors' names start with `prefix`.
  struct Copy {
    FrozenModelRecord record;
    fs::path file;
    std::string prefix;
  };

  void add_copies(const std::vector<FrozenModelRecord>& records, const fs::path& file,
                  const std::string& prefix);
  std::vector<std::shared_ptr<Frozen>> alive() const;
  std::shared_ptr<Frozen> open(const fs::path& path);
  std::shared_ptr<Frozen> open_copy(const Copy& copy) const;
  std::shared_ptr<Frozen> open_original(const fs::path& path) const;
  std::shared_ptr<Frozen> create(const Json& options, const Json& data) const;

  std::vector<fs::path> plugin_path_;
  std::map<std::string, Copy> copies_;  ///< By path.
  std::vector<std::weak_ptr<Frozen>> opened_;
  int depth_ = 0;  ///< How many frozen models lie between these and the run's own model.
};

}  // namespace graft::core
