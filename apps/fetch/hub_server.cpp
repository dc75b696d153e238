#include "hub_server.h"

#include <algorithm>

#include "address.h"
#include "base/error.h"
#include "base/system.h"

namespace graft::core {
namespace {

constexpr int most_redirects = 10;

std::string without_ends(const std::string& text, const char* letters) {
  const size_t first = text.find_first_not_of(letters);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(letters) - first + 1);
}

std::string read_token() {
  std::string source = "HF_TOKEN";
  std::string token = environment("HF_TOKEN");
  if (const fs::path file = path_from("HF_TOKEN_PATH", hub_home() / "token");
      token.empty() && fs::exists(file)) {
    source = file;
    token = read_file(file, 1 << 16);
  }
  token = without_ends(token, " \t\r\n");
  if (std::ranges::any_of(token, [](unsigned char letter) { return letter <= ' ' || letter > '~'; }))
    throw Error(source, " must hold the token alone, but it has spaces or other characters.");
  return token;
}

}  // namespace

HubServer::HubServer(std::string model, std::vector<std::string> known)
    : model_(std::move(model)),
      known_(std::move(known)),
      endpoint_(without_ends(environment("HF_ENDPOINT"), "/ ")),
      token_(read_token()) {
  if (endpoint_.empty()) endpoint_ = "https://huggingface.co";
  if (!endpoint_.starts_with("https://") && !endpoint_.starts_with("http://"))
    throw Error("HF_ENDPOINT must begin with https:// or http://.");
  origin_ = endpoint_.substr(0, endpoint_.find('/', endpoint_.find("//") + 2)) + '/';
}

std::string HubServer::url_of(const std::string& revision, const std::string& name) const {
  return str(endpoint_, '/', model_, "/resolve/", url_escaped(revision), '/', url_escaped(name));
}

HubFile HubServer::look_up(const std::string& revision, const std::string& name, Patience patience) const {
  // A renamed model leads to its new name. A large file leads to a store, whose own ETag is no checksum.
  HubFile file;
  Reply reply{.location = url_of(revision, name)};
  for (int redirects = 0; !reply.location.empty() && reply.header("x-linked-etag").empty(); ++redirects) {
    if (redirects > most_redirects) throw Error("the hub redirects without end.");
    reply = request_head(reply.location, reply.location.starts_with(origin_) ? token_ : "", patience);
    if (file.commit.empty()) file.commit = reply.header("x-repo-commit");
  }
  const std::string code = reply.header("x-error-code");
  const bool absent = reply.status == 404 && (code.empty() || code == "EntryNotFound");
  if (!absent && reply.status >= 400) throw Error(reason_for(reply, revision));
  if (absent && file.commit.empty()) return file;

  if (!is_commit(file.commit) || (is_commit(revision) && file.commit != revision))
    throw Error("the server does not name the right commit for ", name, "; is HF_ENDPOINT a model hub?");
  if (absent) return file;
  const std::string linked = reply.header("x-linked-etag");
  file.checksum = without_ends(linked.empty() ? reply.header("etag") : linked, "W/\"");
  if (!is_hex(file.checksum, 40) && !is_hex(file.checksum, 64))
    throw Error("the server gives no checksum for ", name, "; is HF_ENDPOINT a model hub?");
  return file;
}

void HubServer::download_file(const std::string& commit, const std::string& name, const fs::path& to) const {
  download(url_of(commit, name), to, token_);
}

std::string HubServer::advice_on_name() const {
  const std::string guess = did_you_mean(model_, known_);
  return str(guess.empty() ? " Check the spelling." : guess, " A private model needs ",
             token_.empty() ? "a token in HF_TOKEN." : "a valid token that may read it.");
}

std::string HubServer::reason_for(const Reply& refusal, const std::string& revision) const {
  const std::string code = refusal.header("x-error-code");
  const std::string message = refusal.header("x-error-message");
  if (code == "GatedRepo") {
    return str("the model is gated. Accept its terms on its page of the hub, ",
               token_.empty() ? "and put a token of that account into HF_TOKEN."
                              : "with the account of your token, and wait until access is granted.");
  }
  if (code == "RevisionNotFound") return str("the model has no branch, tag or commit '", revision, "'.");
  if (refusal.status == 401 && !token_.empty() && code.empty())
    return "the hub does not accept the token. Renew the one in HF_TOKEN, or run `hf auth login`.";
  // The hub does not tell a stranger whether a model is private or missing.
  if (code == "RepoNotFound" || refusal.status == 401) return "the hub has no such model." + advice_on_name();
  return str("the hub refuses it with status ", refusal.status, message.empty() ? "" : ": ",
             without_ends(message, ". "), '.', refusal.status == 403 ? advice_on_name() : "");
}

}  // namespace graft::core
