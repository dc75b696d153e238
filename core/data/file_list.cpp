#include "data/file_list.h"

#include <dirent.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/error.h"

namespace graft::core {
namespace {

/// A folder's entries, with a slash after those that are folders. readdir gives the type without a
/// stat call, and is several times lighter than directory_iterator.
StringList entries_of(const fs::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream) throw InputError("cannot read the folder ", folder, ": ", system_reason(errno));
  StringList entries;
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    if (name.starts_with('.') || name == "__MACOSX" || name == "lost+found") continue;
    std::error_code broken_link;  // It is listed, to be reported as a bad file.
    const bool unsure = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
    entries.add(entry->d_type == DT_DIR || (unsure && fs::is_directory(folder / name, broken_link))
                    ? name + '/'
                    : name);
  }
  if (errno != 0) throw InputError("cannot read the folder ", folder, ": ", system_reason(errno));
  return entries;
}

struct Walk {
  fs::path root;
  std::function<bool(const std::string&)> wanted;
  StringList files;
  std::vector<fs::path> ancestors;

  void visit(const std::string& prefix) {
    const StringList entries = entries_of(root / prefix);
    const fs::path real = fs::canonical(root / prefix);
    if (std::ranges::count(ancestors, real) > 0) return;
    ancestors.push_back(real);

    // Without the slash, so that "cat" comes before "cat-2" as it does in other tools.
    const auto name = [&](size_t index) { return entries[index].substr(0, entries[index].find('/')); };
    std::vector<size_t> order(entries.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, name);
    for (const size_t index : order) {
      const std::string relative = prefix + std::string(entries[index]);
      if (relative.ends_with('/')) {
        visit(relative);
      } else if (wanted(relative)) {
        files.add(relative);
      }
    }
    ancestors.pop_back();
  }
};

}  // namespace

StringList list_files(const fs::path& root, const std::function<bool(const std::string&)>& wanted) {
  Walk walk{root, wanted, {}, {}};
  walk.visit("");
  return std::move(walk.files);
}

}  // namespace graft::core
