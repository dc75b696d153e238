// Finds the files that the option `path` names.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace text {

namespace fs = std::filesystem;

struct Files {
  std::vector<fs::path> used;      ///< In the order of `paths`, and within a folder in that of their names.
  std::vector<fs::path> left_out;  ///< Those in folders that have another ending. Hidden ones are in neither.
};

/// `paths` are files, or folders that are searched recursively. A file that is reached twice counts once.
Files find_files(const std::vector<std::string>& paths, const std::vector<std::string>& endings);

/// In any letter case. An ending may be given without its dot.
bool has_ending(const fs::path& file, const std::vector<std::string>& endings);

}  // namespace text
