// What the tests of the data row share.
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "data/loader/loader.h"
#include "support/support.h"
#include "weights/safetensors.h"

namespace graft::core {

/// An open data set.
struct Opened {
  Opened(const Scratch& scratch, const std::string& yaml, const Json& training = Json::object())
      : config(parse_yaml(yaml, "test", scratch.path())), registry({}), data(config.root(), registry) {
    setenv("XDG_CACHE_HOME", (scratch / ".cache").c_str(), 1);
    config.reject_unknown();
    data.open({.known = training});
  }
  Arrays all() const { return plain_batch(data, Key(0), {0, data.size()}).fields; }
  std::vector<int64_t> labels() const { return values_of<int64_t>(all().at("label")); }

  Config config;
  Registry registry;
  Dataset data;
};

using Members = std::vector<std::pair<std::string, std::string>>;

inline void write_tar(const fs::path& path, const Members& members, int filter = ARCHIVE_FILTER_NONE) {
  archive* out = archive_write_new();
  archive_write_add_filter(out, filter);
  archive_write_set_format_pax(out);
  archive_write_open_filename(out, path.c_str());
  for (const auto& [name, content] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(out, entry);
    archive_write_data(out, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(out);
}

}  // namespace graft::core
