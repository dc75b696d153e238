// The model hub's cache, as huggingface_hub lays it out. Each model has a folder with `blobs` named by their
// checksums, `snapshots/COMMIT` of links to those, and `refs` that name commits.
#pragma once

#include "base/file.h"

namespace graft::core {

inline constexpr std::string_view hub_scheme = "hf://";

/// hf://OWNER/NAME[@REVISION]. Neither part can lead out of a folder.
struct HubAddress {
  explicit HubAddress(const std::string& written);

  std::string text;
  std::string model;  ///< OWNER/NAME
  std::string revision = "main";
};

/// Whether it has exactly so many hexadecimal digits in lower case.
bool is_hex(const std::string& text, size_t digits);
inline bool is_commit(const std::string& text) { return is_hex(text, 40); }

/// The path in an environment variable, or `otherwise` if that is not set.
fs::path path_from(const char* variable, const fs::path& otherwise);

/// $HF_HOME, or its default.
fs::path hub_home();

class HubCache {
 public:
  explicit HubCache(const std::string& model);

  /// OWNER/NAME of all the models in the cache.
  std::vector<std::string> models() const;

  fs::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  fs::path blob(const std::string& checksum) const { return folder_ / "blobs" / checksum; }

  /// What a revision last stood for, or "".
  std::string commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

  /// Puts a blob into a snapshot.
  void link(const std::string& commit, const std::string& name, const std::string& checksum) const;

  /// Whether the hub has said that the commit has no such file.
  bool is_absent(const std::string& commit, const std::string& name) const;
  void mark_absent(const std::string& commit, const std::string& name) const;

  /// Waits for the lock of this name, which for a blob is its checksum. It ends with the result.
  File lock(const std::string& name) const;

 private:
  fs::path folder_;
};

}  // namespace graft::core
