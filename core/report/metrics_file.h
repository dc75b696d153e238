// A file with one JSON object a line, each with a "step" that is higher than the one before.
#pragma once

#include "base/file.h"
#include "base/means.h"

namespace graft::core {

class MetricsFile {
 public:
  /// Opens it to go on after `last_step`. Later lines, and a torn last one, are taken out; they go
  /// to `shelter`, if that names a file.
  MetricsFile(const fs::path& path, int64_t last_step, const fs::path& backup_path = {});

  /// A value that is not finite is written as null.
  void append(int64_t step, const Values& values);
  /// Another thread may call it.
  void sync() { file_.sync(); }

 private:
  File file_;
};

}  // namespace graft::core
