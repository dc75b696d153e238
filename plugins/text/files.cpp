#include "files.h"

#include <graft/cpp/host.hpp>

#include <algorithm>
#include <set>

namespace text {
namespace {

std::string in_lowercase(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return name;
}

class Search {
 public:
  explicit Search(const std::vector<std::string>& endings) : endings_(&endings) {}

  void add(const fs::path& path, bool is_named) {
    const bool is_folder = fs::is_directory(path);
    if (!is_folder && !is_named && !has_ending(path, *endings_)) {
      files.left_out.push_back(path);
      return;
    }
    if (!seen_.insert(fs::canonical(path)).second) return;
    if (!is_folder) {
      if (!fs::is_regular_file(path)) throw graft::InputError(path.string(), " is no regular file.");
      files.used.push_back(path);
      return;
    }
    for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(path), fs::directory_iterator())) {
      if (!entry.filename().string().starts_with('.')) add(entry, false);
    }
  }

  Files files;

 private:
  const std::vector<std::string>* endings_;
  std::set<fs::path> seen_;
};

}  // namespace

Files find_files(const std::vector<std::string>& paths, const std::vector<std::string>& endings) {
  Search search(endings);
  try {
    for (const std::string& path : paths) search.add(path, true);
  } catch (const fs::filesystem_error& error) {
    throw graft::InputError("cannot read ", error.path1().string(), ": ", error.code().message(),
                            ". `path` names text files, or folders of them.");
  }
  return std::move(search.files);
}

bool has_ending(const fs::path& file, const std::vector<std::string>& endings) {
  const std::string name = in_lowercase(file.filename());
  return std::ranges::any_of(endings, [&](const std::string& ending) {
    return name.ends_with(in_lowercase(ending.starts_with('.') ? ending : '.' + ending));
  });
}

}  // namespace text
