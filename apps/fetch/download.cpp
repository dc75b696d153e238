#include "download.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/system.h"
#include "common/progress_bar.h"

namespace graft::core {
namespace {

/// Consecutive retries that receive no data.
constexpr int most_retries = 4;
constexpr int64_t longest_wait = 60;  // In seconds.

/// "" leaves libcurl its own choice. That lies in the environment that graft was built in, which an
/// installation elsewhere does not have.
std::string certificate_file(CURL* curl) {
  if (std::string asked = environment("SSL_CERT_FILE"); !asked.empty()) return asked;
  const char* own = nullptr;
  if (curl_easy_getinfo(curl, CURLINFO_CAINFO, &own) != CURLE_OK || own == nullptr || fs::exists(own))
    return "";
  for (const char* usual :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (fs::exists(usual)) return usual;
  }
  return "";
}

struct Receiver {
  File file;
  curl_off_t start;
  std::string failure;
  ProgressBar bar;
};

struct Attempt {
  CURLcode result = CURLE_OK;
  long http_status = 0;
  curl_off_t retry_after = 0;  ///< In seconds, if the server has asked for a wait.
  std::string reason;
};

class Request {
 public:
  Request(const std::string& url, const std::string& token) {
    curl_easy_setopt(handle(), CURLOPT_URL, url.c_str());
    curl_easy_setopt(handle(), CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle(), CURLOPT_CONNECTTIMEOUT, 20L);
    if (const std::string certificates = certificate_file(handle()); !certificates.empty())
      curl_easy_setopt(handle(), CURLOPT_CAINFO, certificates.c_str());
    if (token.empty()) return;
    // libcurl drops this header at a redirect to another origin.
    headers_.reset(curl_slist_append(nullptr, ("Authorization: Bearer " + token).c_str()));
    curl_easy_setopt(handle(), CURLOPT_HTTPHEADER, headers_.get());
  }

  CURL* handle() const { return handle_.get(); }

  Attempt perform() {
    curl_easy_setopt(handle(), CURLOPT_ERRORBUFFER, reason_.data());
    Attempt attempt{.result = curl_easy_perform(handle())};
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &attempt.http_status);
    curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &attempt.retry_after);
    attempt.reason = reason_[0] != '\0' ? reason_.data() : curl_easy_strerror(attempt.result);
    return attempt;
  }

 private:
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
};

/// One request, for all that `to` lacks.
Attempt request_rest(const std::string& url, const fs::path& to, const std::string& token) {
  Receiver receiver{File::append(to), 0, "", ProgressBar()};
  receiver.start = static_cast<curl_off_t>(receiver.file.size());
  const curl_write_callback write = [](char* data, size_t size, size_t count, void* state) -> size_t {
    auto& self = *static_cast<Receiver*>(state);
    try {
      self.file.write(data, size * count);
      return size * count;
    } catch (const Error& error) {
      self.failure = error.what();
      return 0;
    }
  };
  const curl_xferinfo_callback progress = [](void* state, curl_off_t total, curl_off_t done,
                                             curl_off_t /*up*/, curl_off_t /*up_done*/) {
    auto& self = *static_cast<Receiver*>(state);
    self.bar.show(self.file.path().filename(), (self.start + done) >> 10,
                  total > 0 ? (self.start + total) >> 10 : 0, "KiB");
    return 0;
  };

  Request request(url, token);
  CURL* curl = request.handle();
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, receiver.start);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);  // Bytes a second, for a minute.
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &receiver);
  Attempt attempt = request.perform();
  if (!receiver.failure.empty()) throw Error(receiver.failure);
  receiver.file.close();
  return attempt;
}

Reply reply_to(const Request& request, long status) {
  Reply reply{.status = status};
  const char* location = nullptr;
  curl_easy_getinfo(request.handle(), CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) reply.location = location;
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(request.handle(), CURLH_HEADER, -1, header)) != nullptr;)
    reply.headers[lower_case(header->name)] = header->value;
  return reply;
}

/// A server that has never answered is given up at once, so that a machine without a network does not wait.
bool is_transient(const Attempt& attempt, bool has_answered) {
  switch (attempt.result) {
    case CURLE_OK:
    case CURLE_HTTP_RETURNED_ERROR:
      return std::ranges::count(std::array{408, 429, 500, 502, 503, 504}, attempt.http_status) > 0;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
      return true;
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return has_answered;
    default:
      return false;
  }
}

void wait_to_retry(const std::string& subject, const Attempt& attempt, int retries) {
  const int64_t seconds = std::clamp<int64_t>(attempt.retry_after, (1 << retries) - 1, longest_wait);
  log::info(subject, ": ", attempt.result == CURLE_OK ? str("status ", attempt.http_status) : attempt.reason,
            "; trying again", seconds > 0 ? str(" in ", seconds, " s") : "");
  std::this_thread::sleep_for(std::chrono::seconds(seconds));
}

}  // namespace

void download(const std::string& url, const fs::path& to, const std::string& token) {
  uint64_t furthest = 0;
  bool has_answered = false;
  for (int retries = 0;; ++retries) {
    Attempt attempt = request_rest(url, to, token);
    if (attempt.result == CURLE_RANGE_ERROR) {  // The server sends only whole files.
      fs::remove(to);
      attempt = request_rest(url, to, token);
    }
    if (attempt.result == CURLE_OK) return;
    has_answered = has_answered || attempt.http_status != 0;
    if (const uint64_t size = fs::file_size(to); size > furthest) {
      furthest = size;
      retries = 0;
    }
    if (retries == most_retries || !is_transient(attempt, has_answered)) throw Error(attempt.reason);
    wait_to_retry(to.filename(), attempt, retries);
  }
}

Reply request_head(const std::string& url, const std::string& token, Patience patience) {
  for (int retries = 0;; ++retries) {
    Request request(url, token);
    curl_easy_setopt(request.handle(), CURLOPT_NOBODY, 1L);
    curl_easy_setopt(request.handle(), CURLOPT_TIMEOUT, patience == Patience::once ? 10L : 120L);
    const Attempt attempt = request.perform();
    if (patience == Patience::once || retries == most_retries || !is_transient(attempt, retries > 0)) {
      if (attempt.result != CURLE_OK) throw Error("the server cannot be reached: ", attempt.reason, '.');
      return reply_to(request, attempt.http_status);
    }
    wait_to_retry("the server", attempt, retries);
  }
}

}  // namespace graft::core
