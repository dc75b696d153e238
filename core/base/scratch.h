// A temporary folder.
#pragma once

#include "base/text.h"

namespace graft::core {

/// A new folder among the system's temporary ones. It is removed again, with all that is in it.
class ScratchFolder {
 public:
  /// `purpose` goes into its name.
  explicit ScratchFolder(const std::string& purpose);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace graft::core
