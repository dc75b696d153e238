// Requests to an MLflow tracking server. No credential, and no text of the server's that might echo one, ever
// gets into a message.
#pragma once

#include <curl/curl.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <memory>

namespace mlflow {

using Json = nlohmann::json;

/// "" if it is not set.
std::string environment(const char* name);

/// What may succeed later is a graft::Error, and what the server has refused for good an InputError.
class Server {
 public:
  /// `configured` is the option `uri`; if it is empty, MLFLOW_TRACKING_URI counts. It sends nothing yet.
  explicit Server(const std::string& configured);

  /// Without credentials.
  const std::string& address() const { return address_; }

  /// `endpoint` follows /api/2.0/mlflow/. The answer is null if there is no such thing.
  Json get(const std::string& endpoint, const std::map<std::string, std::string>& query);
  Json post(const std::string& endpoint, const Json& body);
  /// To `place`, which has slashes between its parts, in the server's own store of artefacts.
  void upload(const std::string& place, const std::filesystem::path& file);

 private:
  struct Answer {
    long status = 0;
    Json body;
  };

  std::string escaped(const std::string& text) const;
  /// Starts a request anew.
  void prepare(const std::string& path);
  Answer perform(const std::string& what);
  Json accept(const Answer& answer, const std::string& what) const;

  std::unique_ptr<CURL, void (*)(CURL*)> curl_{nullptr, curl_easy_cleanup};
  std::string address_;
  std::string token_;
  std::string user_;
  std::string password_;
};

}  // namespace mlflow
