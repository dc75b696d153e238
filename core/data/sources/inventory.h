// The account of the files below a data path: each is used, or is counted and named as left out.
// Every source that reads files keeps one. Overlap and changes of the data are found from it.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "base/json.h"
#include "data/sources/file_list.h"
#include "tensor/array.h"

namespace graft::core {

/// Which transforms apply to a source's samples.
enum class Content : uint8_t { images, audio, tensors };

/// Why a file is no sample.
enum class SkipReason : uint8_t {
  chosen,     ///< The config says so, or it is hidden.
  companion,  ///< Such files usually lie beside samples: notes, tables, annotations.
  foreign,    ///< It is another kind of data, such as a film among pictures.
  unread,     ///< It may well be a sample, in a format that graft does not read.
};

/// Of a file that is no sample of this content, by its name.
SkipReason skip_reason(std::string_view name, Content content);

/// Files that are not used, in groups with one reason each.
class SkippedFiles {
 public:
  /// `what` follows a count, as in "3 hidden".
  void add(std::string_view name, const std::string& what, SkipReason reason);
  /// Grouped by the ending of its name.
  void add_by_ending(std::string_view name, SkipReason reason);
  /// Adds the result of another's save(). `prefix` goes in front of its names.
  void add_all(const Json& saved, const std::string& prefix);

  int64_t count(SkipReason reason) const;
  /// "2 ending in .txt (a.txt, b.txt); ...", for the groups of these kinds.
  std::string text(std::initializer_list<SkipReason> kinds) const;
  /// A list of {"why", "kind", "count", "files"}, with the first files of each group.
  Json save() const;

 private:
  struct Group {
    int64_t count = 0;
    std::vector<std::string> names;
  };

  Group& group(std::string what, SkipReason reason);

  std::map<std::pair<SkipReason, std::string>, Group> groups_;
};

class Inventory {
 public:
  /// A file below `root`.
  void use(std::string_view relative, uint64_t identity);
  /// A file that is known by its name alone, such as a shard.
  void use(const fs::path& path);
  /// A sample that is known by hashes alone: of its name, and of its class. An inventory has these or files,
  /// never both.
  void use_row(uint64_t key, uint64_t label, uint64_t identity);

  size_t size() const { return identities_.size(); }
  bool has_rows() const { return !rows_.empty(); }
  std::string_view name(size_t index) const { return names_[index]; }
  fs::path path(size_t index) const { return root / names_[index]; }
  /// The same by whatever links the file is reached.
  uint64_t identity(size_t index) const { return identities_[index]; }
  /// Leaves out, as `what`, the files whose numbers `keep` does not accept.
  void filter(const std::function<bool(size_t)>& keep, const std::string& what);

  /// int64 [files, 2]: a hash of each name, which survives a move of the whole folder, and one of the
  /// first bytes. Of a large set only some hundred files are read, and the others have 0 there.
  /// A row has a hash of its name with its class, as a file in a class's folder has, and one of its name.
  Array fingerprints() const;
  /// The first row whose name is in such a table.
  std::optional<size_t> first_row_among(const Array& fingerprints) const;

  fs::path root;
  SkippedFiles left_out;
  int64_t samples_found = 0;  ///< Before a split; 0 if files and samples cannot be compared.

 private:
  StringList names_;
  std::vector<std::array<uint64_t, 2>> rows_;  ///< Their fingerprints.
  std::vector<uint64_t> identities_;
};

/// Accounts for the entries of one folder: it uses, and returns, the files whose names `wanted` accepts
/// in lower case. `other` says what becomes of the rest.
std::vector<fs::path> take_from_folder(const fs::path& folder,
                                       const std::function<bool(const std::string&)>& wanted,
                                       std::optional<SkipReason> other, Inventory& inventory);

}  // namespace graft::core
