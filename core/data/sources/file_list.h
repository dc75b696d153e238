// Listing a tree of files, compactly enough for millions.
#pragma once

#include <functional>

#include "base/text.h"

namespace graft::core {

/// Strings packed into one block.
class StringList {
 public:
  void add(std::string_view text) {
    text_ += text;
    ends_.push_back(text_.size());
  }
  size_t size() const { return ends_.size(); }
  std::string_view operator[](size_t index) const {
    const size_t begin = index == 0 ? 0 : ends_[index - 1];
    return std::string_view(text_).substr(begin, ends_[index] - begin);
  }

 private:
  std::string text_;
  std::vector<size_t> ends_;
};

/// Whether an entry of a folder is one that systems and tools keep for themselves.
bool is_hidden(std::string_view name);

/// A hash of where the file really is, with links followed.
uint64_t identity_of(const fs::path& file);

struct FileVisitor {
  std::function<void(const std::string& relative, uint64_t identity)> file;
  /// Gets each hidden file or folder; such a folder is not entered.
  std::function<void(const std::string& relative)> hidden;
};

/// Visits the files below `root`, each folder in the byte order of its names. Links are followed, except
/// in circles.
void walk_files(const fs::path& root, const FileVisitor& visit);

}  // namespace graft::core
