#include "address.h"

#include <curl/curl.h>

#include <memory>

namespace graft::core {
namespace {

std::string take_text(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
  if (!owned) throw std::bad_alloc();
  return text;
}

std::string unescaped(const std::string& text) {
  return take_text(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr));
}

std::string after_last(const std::string& text, const char* separators) {
  return text.substr(text.find_last_of(separators) + 1);
}

/// Whether the query is left open for a name, as in "?file=" or "?path=/data/".
bool awaits_name(const std::string& query) {
  const std::string parameter = after_last(query, "?&");
  return parameter.ends_with('/') ||
         (parameter.ends_with('=') && parameter.find('=') + 1 == parameter.size());
}

}  // namespace

std::string url_escaped(const std::string& text) {
  return take_text(curl_easy_escape(nullptr, text.c_str(), 0));
}

std::map<std::string, std::string> urls_of_files(const std::string& address, const CatalogEntry& entry) {
  const std::string url = address.substr(0, address.find('#'));
  const std::string path = url.substr(0, url.find('?'));
  const std::string query = url.substr(path.size());
  for (const std::string& last : {after_last(path, "/"), after_last(query, "/=")}) {
    for (const std::string& name : {last, unescaped(last)}) {
      if (entry.files.contains(name)) return {{name, url}};
    }
  }
  const bool append = query.empty() || awaits_name(query);
  // Such as "/download?id=7".
  if (!append && !path.ends_with('/') && entry.files.size() == 1) return {{entry.files.begin()->first, url}};

  std::map<std::string, std::string> urls;
  for (const auto& [name, sum] : entry.files)
    urls[name] = append ? url + url_escaped(name) : str(path, url_escaped(name), query);
  return urls;
}

}  // namespace graft::core
