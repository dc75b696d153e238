#include "server.h"

#include <graft/graft.hpp>

namespace mlflow {
namespace {

using graft::InputError;
using graft::str;

std::string take_text(char* text) {
  std::string copy = text == nullptr ? "" : text;
  curl_free(text);
  return copy;
}

bool is_mlflows_error(const Json& body) { return body.contains("error_code"); }

struct Address {
  /// `source` names it in messages, which must not show the text itself.
  Address(const std::string& text, const char* source) {
    const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
    const auto part = [&](CURLUPart which, unsigned flags = 0) {
      char* found = nullptr;
      curl_url_get(url.get(), which, &found, flags);
      return take_text(found);
    };
    curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0);
    const std::string scheme = part(CURLUPART_SCHEME);
    if ((scheme != "http" && scheme != "https") ||
        !(part(CURLUPART_QUERY) + part(CURLUPART_FRAGMENT)).empty())
      throw InputError(source, " must be an address such as http://localhost:5000, without a query.");
    user = part(CURLUPART_USER, CURLU_URLDECODE);
    password = part(CURLUPART_PASSWORD, CURLU_URLDECODE);
    for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD})
      curl_url_set(url.get(), secret, nullptr, 0);
    plain = part(CURLUPART_URL);
    if (plain.find('@') != std::string::npos)  // A slash has made a password a part of the path.
      throw InputError(source, " has an @ after a slash; in a password, write a slash as %2F.");
    plain.erase(plain.find_last_not_of('/') + 1);
  }

  std::string plain;
  std::string user;
  std::string password;
};

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  std::string text = value == nullptr ? "" : value;
  return text.erase(text.find_last_not_of(" \t\r\n") + 1);
}

Server::Server(const std::string& configured) {
  const std::string usual = environment("MLFLOW_TRACKING_URI");
  const Address address =
      configured.empty() ? Address(usual, "MLFLOW_TRACKING_URI") : Address(configured, "uri");
  address_ = address.plain;
  if (!configured.empty() && !(address.user + address.password).empty()) {
    throw InputError(
        "uri is saved with the run, so it must hold no credentials. Set MLFLOW_TRACKING_TOKEN, or "
        "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.");
  }
  // The environment's credentials are for the environment's server, and not for one that some config names.
  if (!usual.empty()) {
    if (!configured.empty() && !usual.starts_with("http")) return;
    const Address own(usual, "MLFLOW_TRACKING_URI");
    if (own.plain != address_) return;
    user_ = own.user;
    password_ = own.password;
  }
  token_ = environment("MLFLOW_TRACKING_TOKEN");
  if (user_.empty()) {
    user_ = environment("MLFLOW_TRACKING_USERNAME");
    password_ = environment("MLFLOW_TRACKING_PASSWORD");
  }
  if (std::ranges::any_of(token_, [](unsigned char letter) { return letter <= ' '; }))
    throw InputError("MLFLOW_TRACKING_TOKEN has a space or a control character in it.");
}

std::string Server::escaped(const std::string& text) const {
  return take_text(curl_easy_escape(curl_.get(), text.data(), static_cast<int>(text.size())));
}

void Server::prepare(const std::string& path) {
  if (!curl_) curl_.reset(curl_easy_init());
  CURL* curl = curl_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, str(address_, "/api/2.0/", path).c_str());
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 5L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);  // Bytes a second, for a minute.
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl, CURLOPT_MAXFILESIZE, 1L << 26);
  // libcurl's own certificates lie in the environment that graft was built in, which an installation lacks.
  std::string certificates = environment("MLFLOW_TRACKING_SERVER_CERT_PATH");
  if (certificates.empty()) certificates = environment("SSL_CERT_FILE");
  curl_easy_setopt(curl, CURLOPT_CAINFO, certificates.empty() ? nullptr : certificates.c_str());
  curl_easy_setopt(curl, CURLOPT_CAPATH, "/etc/ssl/certs");
  if (!user_.empty()) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, user_.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, password_.c_str());
  } else if (!token_.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token_.c_str());
  }
}

Server::Answer Server::perform(const std::string& what) {
  const curl_write_callback append = [](char* data, size_t size, size_t count, void* text) {
    static_cast<std::string*>(text)->append(data, size * count);
    return size * count;
  };
  std::string text;
  curl_easy_setopt(curl_.get(), CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl_.get(), CURLOPT_WRITEDATA, &text);
  if (const CURLcode result = curl_easy_perform(curl_.get()); result != CURLE_OK)
    throw graft::Error(str("no answer from ", address_, " to ", what, ": ", curl_easy_strerror(result)));
  Answer answer{.body = Json::parse(text, nullptr, /*allow_exceptions=*/false)};
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  return answer;
}

Json Server::accept(const Answer& answer, const std::string& what) const {
  const auto& [status, body] = answer;
  if (status == 200 && body.is_object()) return body;
  std::string problem = str(address_, " answers ", what, " with HTTP ", status);
  if (status == 401 || status == 403) {
    problem += "; check MLFLOW_TRACKING_TOKEN, and that MLFLOW_TRACKING_URI names no other server";
  } else if (!body.is_object()) {
    problem += ", and not as MLflow does";
  } else if (token_.empty() && user_.empty() && body.contains("message")) {
    problem += ": " + body["message"].dump(-1, ' ', false, Json::error_handler_t::replace).substr(0, 300);
  }
  // Only a refusal of the content is final. A proxy's answer, or one about rights, may be another later.
  if (status == 413 || ((status == 400 || status == 404) && is_mlflows_error(body)))
    throw InputError(problem);
  throw graft::Error(problem);
}

Json Server::get(const std::string& endpoint, const std::map<std::string, std::string>& query) {
  std::string path = "mlflow/" + endpoint;
  for (char separator = '?'; const auto& [key, value] : query)
    path += str(std::exchange(separator, '&'), key, '=', escaped(value));
  prepare(path);
  const Answer answer = perform(endpoint);
  return answer.status == 404 && is_mlflows_error(answer.body) ? Json() : accept(answer, endpoint);
}

Json Server::post(const std::string& endpoint, const Json& body) {
  prepare("mlflow/" + endpoint);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  const std::string text = body.dump(-1, ' ', false, Json::error_handler_t::replace);
  curl_easy_setopt(curl_.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl_.get(), CURLOPT_POSTFIELDS, text.c_str());
  return accept(perform(endpoint), endpoint);
}

void Server::upload(const std::string& place, const std::filesystem::path& file) {
  std::string path = "mlflow-artifacts/artifacts";
  for (const std::filesystem::path& part : std::filesystem::path(place)) path += '/' + escaped(part);
  prepare(path);
  const std::unique_ptr<FILE, int (*)(FILE*)> content(std::fopen(file.c_str(), "rb"), std::fclose);
  if (!content) throw InputError("cannot read ", file.string());
  curl_easy_setopt(curl_.get(), CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_READDATA, content.get());
  curl_easy_setopt(curl_.get(), CURLOPT_INFILESIZE_LARGE,
                   static_cast<curl_off_t>(std::filesystem::file_size(file)));
  accept(perform("an upload"), "an upload");
}

}  // namespace mlflow
