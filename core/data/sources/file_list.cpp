#include "data/sources/file_list.h"

#include <dirent.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/error.h"
#include "base/random.h"

namespace graft::core {
namespace {

/// A folder's entries, with "/" after folders and "/@" after what may be links to files. readdir gives
/// the type without a stat call, and is several times lighter than directory_iterator.
StringList entries_of(const fs::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream) throw InputError("cannot read the folder ", folder, ": ", system_reason(errno));
  StringList entries;
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    std::error_code broken_link;  // It is listed, to be reported as a bad file.
    const bool unsure = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
    if (entry->d_type == DT_DIR || (unsure && fs::is_directory(folder / name, broken_link))) {
      entries.add(name + '/');
    } else {
      entries.add(unsure ? name + "/@" : name);
    }
  }
  if (errno != 0) throw InputError("cannot read the folder ", folder, ": ", system_reason(errno));
  return entries;
}

Key folder_key(const fs::path& real) { return Key(0) / "identity" / real.string(); }

struct FolderWalker {
  fs::path root;
  const FileVisitor* visitor;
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
    const Key here = folder_key(real);
    for (const size_t index : order) {
      const std::string relative = prefix + std::string(name(index));
      if (is_hidden(name(index))) {
        visitor->hidden(relative);
      } else if (entries[index].ends_with('/')) {
        visit(relative + '/');
      } else {
        visitor->file(relative, entries[index].ends_with("/@") ? identity_of(root / relative)
                                                               : (here / name(index)).bits());
      }
    }
    ancestors.pop_back();
  }
};

}  // namespace

bool is_hidden(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "lost+found";
}

uint64_t identity_of(const fs::path& file) {
  std::error_code broken_link;
  fs::path real = fs::canonical(file, broken_link);
  if (broken_link) real = file;
  return (folder_key(real.parent_path()) / real.filename().string()).bits();
}

void walk_files(const fs::path& root, const FileVisitor& visit) { FolderWalker{root, &visit, {}}.visit(""); }

}  // namespace graft::core
