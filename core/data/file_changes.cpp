#include "data/file_changes.h"

#include <algorithm>

#include "base/text.h"

namespace graft::core {
namespace {

struct Fingerprint {
  uint64_t name;
  uint64_t content;  ///< 0 if it was not read.
};

class FileSet {
 public:
  FileSet(const Arrays& tables, const std::string& set) {
    const auto table = tables.find(set);
    if (table == tables.end()) return;
    const std::span<const Fingerprint> rows = table->second.as<Fingerprint>();
    files_.assign(rows.begin(), rows.end());
    std::ranges::sort(files_, {}, &Fingerprint::name);
  }

  const std::vector<Fingerprint>& files() const { return files_; }
  const Fingerprint* find(uint64_t name) const {
    const auto found = std::ranges::lower_bound(files_, name, {}, &Fingerprint::name);
    return found != files_.end() && found->name == name ? &*found : nullptr;
  }
  /// The names that `other` lacks.
  std::vector<uint64_t> without(const FileSet& other) const {
    std::vector<uint64_t> names;
    for (const Fingerprint& file : files_) {
      if (other.find(file.name) == nullptr) names.push_back(file.name);
    }
    return names;
  }

 private:
  std::vector<Fingerprint> files_;
};

/// What has become of one data set.
struct Difference {
  Difference(const Arrays& before, const Arrays& now, const std::string& set) {
    const FileSet then(before, set);
    const FileSet today(now, set);
    if (then.files().empty() || today.files().empty()) return;
    gone = then.without(today);
    added = today.without(then);
    for (const Fingerprint& file : today.files()) {
      const Fingerprint* old = then.find(file.name);
      if (old == nullptr || old->content == 0 || file.content == 0 || old->content == file.content) continue;
      old_contents.insert(old->content);
      new_contents.push_back(file.content);
    }
  }

  std::string text() const {
    std::vector<std::string> parts;
    if (!added.empty()) parts.push_back(str(with_commas(std::ssize(added)), " new"));
    if (!gone.empty()) parts.push_back(str(with_commas(std::ssize(gone)), " gone"));
    if (!new_contents.empty()) parts.emplace_back("some rewritten");
    return join(parts);
  }

  std::vector<uint64_t> gone;  ///< Sorted, as is the next.
  std::vector<uint64_t> added;
  std::set<uint64_t> old_contents;  ///< Of the files that were rewritten.
  std::vector<uint64_t> new_contents;
};

int64_t count_common(const std::vector<uint64_t>& some, const std::vector<uint64_t>& sorted) {
  return std::ranges::count_if(some, [&](uint64_t name) { return std::ranges::binary_search(sorted, name); });
}

}  // namespace

FileChanges compare_files(const Arrays& before, const Arrays& now, const std::set<std::string>& replaced) {
  const std::map<std::string, Difference> sets{{"train", {before, now, "train"}},
                                               {"val", {before, now, "val"}}};
  std::vector<std::string> parts;
  bool gone = false;
  bool added = false;
  std::set<uint64_t> old_contents;
  std::vector<uint64_t> new_contents;
  for (const auto& [set, difference] : sets) {
    if (!difference.text().empty())
      parts.push_back(str("data.", set, " has other files (", difference.text(), ')'));
    if (replaced.contains(set)) continue;
    gone = gone || !difference.gone.empty();
    added = added || !difference.added.empty();
    old_contents.insert(difference.old_contents.begin(), difference.old_contents.end());
    std::ranges::copy(difference.new_contents, std::back_inserter(new_contents));
  }

  FileChanges changes{.summary = join(parts, " and "), .grown = added};
  const int64_t crossed = count_common(sets.at("train").gone, sets.at("val").added) +
                          count_common(sets.at("val").gone, sets.at("train").added);
  const bool swapped =
      std::ranges::any_of(new_contents, [&](uint64_t content) { return old_contents.contains(content); });
  if (crossed > 0) {
    changes.danger = str(with_commas(crossed), " files have changed sides between data.train and data.val");
  } else if ((gone && added) || swapped) {
    changes.danger = changes.summary + ", so files may have moved to another class or side";
  }
  return changes;
}

}  // namespace graft::core
