// A folder of PNG files that appears whole or not at all.
#pragma once

#include <deque>
#include <future>

#include "base/text.h"

namespace graft::core {

class PictureFolder {
 public:
  /// Whether it is empty, or this class has written it and nothing in it has been added or edited since.
  static bool is_earlier_result(const fs::path& path);
  /// The table beside it that it was written for, or an empty path.
  static fs::path table_of(const fs::path& path);

  PictureFolder(fs::path path, fs::path table, int64_t threads);
  PictureFolder(const PictureFolder&) = delete;
  PictureFolder& operator=(const PictureFolder&) = delete;
  /// Removes what has not been committed.
  ~PictureFolder();

  /// Names a new file after each of `inputs`, and returns their paths from the folder's parent. Another
  /// thread fills the one for `inputs[i]` with `encode(i)`.
  std::vector<std::string> add(const std::vector<std::string>& inputs,
                               std::function<std::string(int64_t)> encode);
  /// Waits until all files are written, or throws why one was not.
  void finish();
  /// Follows finish(), and puts it in the place of an earlier folder.
  void commit();

 private:
  std::string reserve_name(const std::string& input);
  void wait_for_all_but(size_t batches);

  fs::path path_;
  fs::path table_;
  fs::path partial_;
  size_t threads_;
  int64_t count_ = 0;
  std::deque<std::future<void>> writing_;
};

}  // namespace graft::core
