// Asking the model hub, or the mirror that HF_ENDPOINT names, for a model's files.
#pragma once

#include "download.h"
#include "hub_cache.h"

namespace graft::core {

/// What the hub says of a file. Both are hexadecimal digits, or empty.
struct HubFile {
  /// That the revision stands for. For an absent file, a mirror may leave it out.
  std::string commit;
  /// The SHA-256 of a large file, or Git's SHA-1 of a small one. It is empty if there is no such file.
  std::string checksum;
};

/// Each failure is an Error that says what the user can do.
class HubServer {
 public:
  /// `known` are other models, of which this one's name may be a misspelling.
  HubServer(std::string model, std::vector<std::string> known);

  HubFile look_up(const std::string& revision, const std::string& name, Patience patience) const;
  void download_file(const std::string& commit, const std::string& name, const fs::path& to) const;

  /// What to tell a user whose model is not there.
  std::string advice_on_name() const;

 private:
  std::string url_of(const std::string& revision, const std::string& name) const;
  std::string reason_for(const Reply& refusal, const std::string& revision) const;

  std::string model_;
  std::vector<std::string> known_;
  std::string endpoint_;
  std::string origin_;  ///< The endpoint's scheme, host and port, and a slash. Only there does the token go.
  std::string token_;
};

}  // namespace graft::core
