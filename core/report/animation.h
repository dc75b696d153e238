// The animated GIF of a run. Its frames are the PNG files beside it, so it has no state of its own
// to lose: after a crash or a resume it is put together from them again.
#pragma once

#include "report/palette.h"

namespace graft::core {

class Animation {
 public:
  /// `<folder>/<name>.gif`, of the pictures `<folder>/<name>-step-<N>.png`.
  Animation(fs::path folder, std::string name) : folder_(std::move(folder)), name_(std::move(name)) {}

  fs::path path() const { return folder_ / (name_ + ".gif"); }
  /// Rewrites the file, atomically, with the pictures up to `step`. A long run is thinned out evenly.
  void update(int64_t step);

 private:
  std::vector<int64_t> chosen_steps(int64_t last) const;

  fs::path folder_;
  std::string name_;
  std::map<int64_t, IndexedImage> frames_;
};

}  // namespace graft::core
