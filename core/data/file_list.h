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

/// The files below `root` that `wanted` accepts, as relative paths, each folder in the byte order
/// of its names. Links are followed, except in circles. Hidden entries are passed over.
StringList list_files(const fs::path& root, const std::function<bool(const std::string& relative)>& wanted);

}  // namespace graft::core
