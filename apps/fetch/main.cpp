// graft-fetch [NAME]: brings an entry of the catalogue, or a model of the hub, into the cache, and prints its
// folder. The host runs `graft-fetch --link PATH hf://...`, which makes PATH a link to the folder instead.
#include <sys/file.h>

#include <functional>
#include <iostream>

#include "address.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/system.h"
#include "catalog.h"
#include "common/console.h"
#include "common/program.h"
#include "download.h"
#include "hub.h"
#include "transfer.h"

namespace graft::core {
namespace {

/// One place that the files may come from.
struct FileSource {
  std::string name;
  std::function<void(const std::set<std::string>& files, const fs::path& folder)> bring;
  /// The only file that it has, unless it has all.
  std::string only;
};

/// Unfinished downloads stay in `kept` for the next run, even if this one is interrupted.
void download_files(const std::map<std::string, std::string>& urls, const CatalogEntry& entry,
                    const std::set<std::string>& files, const fs::path& kept, const fs::path& folder) {
  make_folder(kept);
  for (const std::string& file : files) {
    const bool resumed = fs::exists(kept / file) && !fs::is_empty(kept / file);
    download(urls.at(file), kept / file);
    // Its beginning may be from another mirror, or from an older version of the file.
    if (resumed && sha256_of(kept / file) != entry.files.at(file)) {
      fs::remove(kept / file);
      download(urls.at(file), kept / file);
    }
  }
  for (const std::string& file : files) move_path(kept / file, folder / file);
}

std::vector<FileSource> sources_for(const CatalogEntry& entry, const fs::path& downloads) {
  std::vector<FileSource> sources;
  if (!entry.debian_folder.empty() && fs::is_directory(entry.debian_folder)) {
    sources.push_back({entry.debian_folder, [&](const std::set<std::string>& files, const fs::path& folder) {
                         for (const std::string& file : files)
                           fs::copy_file(entry.debian_folder / file, folder / file);
                       }});
  }
  if (!entry.debian_package.empty()) {
    sources.push_back({"apt-get download " + entry.debian_package,
                       [&](const std::set<std::string>& files, const fs::path& folder) {
                         unpack_debian_package(entry.debian_package, files, folder);
                       }});
  }
  for (const std::string& url : entry.urls) {
    const std::map<std::string, std::string> urls = urls_of_files(url, entry);
    const auto bring = [urls, &entry, downloads](const std::set<std::string>& files, const fs::path& folder) {
      download_files(urls, entry, files, downloads, folder);
    };
    sources.push_back({url, bring, urls.size() == 1 ? urls.begin()->first : ""});
  }
  return sources;
}

/// The files that `folder` lacks, or has with other content. One that was unpacked by hand counts.
std::set<std::string> unverified(const CatalogEntry& entry, const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& [name, sum] : entry.files) {
    fs::path path = folder / name;
    if (!fs::exists(path) && path.extension() == ".gz") path.replace_extension();
    if (!fs::exists(path) || sha256_of(path) != sum) names.insert(name);
  }
  return names;
}

/// Only files that have passed their check leave the staging folder.
void take_from(const FileSource& source, const CatalogEntry& entry, const std::set<std::string>& files,
               const fs::path& folder) {
  const fs::path staging = folder / ".partial";
  fs::remove_all(staging);
  make_folder(staging);
  source.bring(files, staging);
  for (const std::string& file : files) {
    if (sha256_of(staging / file) != entry.files.at(file))
      throw Error(file, " does not have the expected SHA-256");
  }
  for (const std::string& file : files) {
    File::append(staging / file).sync();
    move_path(staging / file, folder / file);
  }
}

fs::path fetch(const std::string& name, const CatalogEntry& entry) {
  fs::path folder = fetched_folder(name);
  make_folder(folder);
  const File lock = File::append(folder / ".lock");  // Every rank of a run comes here at once.
  flock(lock.descriptor(), LOCK_EX);

  std::set<std::string> wanted = unverified(entry, folder);
  if (!wanted.empty()) fs::remove(fetched_mark(name));
  std::string failures;
  const fs::path downloads = folder / ".downloads";
  for (const FileSource& source : sources_for(entry, downloads)) {
    std::set<std::string> files = wanted;
    std::erase_if(files,
                  [&](const std::string& file) { return !source.only.empty() && file != source.only; });
    if (files.empty()) continue;
    log::info("fetching ", name, " from ", source.name);
    try {
      take_from(source, entry, files, folder);
      for (const std::string& file : files) wanted.erase(file);
    } catch (const std::exception& error) {
      failures += str(' ', source.name, ": ", error.what(), '.');
    }
  }
  fs::remove_all(folder / ".partial");
  if (!wanted.empty()) {
    throw InputError("cannot fetch ", name, ".", failures, " Put ", join(wanted), " into ", folder,
                     " and try again. ", entry.otherwise);
  }

  fs::remove_all(downloads);
  if (!entry.classes.empty()) write_file(folder / "classes.txt", join(entry.classes, "\n") + '\n');
  write_file(fetched_mark(name), "");
  return folder;
}

void run(std::vector<std::string> arguments) {
  std::erase(arguments, "--");
  console::reserve_stdout();
  if (arguments.size() == 3 && arguments[0] == "--link" && arguments[2].starts_with(hub_scheme)) {
    fs::create_directory_symlink(fetch_from_hub(HubAddress(arguments[2]), /*verify=*/false), arguments[1]);
    return;
  }
  if (arguments.size() > 1 || (!arguments.empty() && arguments[0].starts_with('-')))
    throw InputError("usage: graft fetch [NAME]");
  if (!arguments.empty() && arguments[0].starts_with(hub_scheme)) {
    std::cout << fetch_from_hub(HubAddress(arguments[0]), /*verify=*/true).string() << '\n';
    return;
  }
  const std::map<std::string, CatalogEntry> catalog = read_catalog();
  std::vector<std::string> names;
  for (const auto& [name, entry] : catalog) {
    names.push_back(name);
    if (arguments.empty()) std::cout << name << "  " << entry.about << '\n';
  }
  if (arguments.empty()) return;
  const std::string& name = arguments[0];
  if (!catalog.contains(name)) {
    throw InputError("the catalogue has no '", name, "'.", did_you_mean(name, names),
                     " It has: ", join(names), ". A model of the hub is hf://OWNER/NAME.");
  }
  std::cout << fetch(name, catalog.at(name)).string() << '\n';
}

}  // namespace
}  // namespace graft::core

int main(int argc, char** argv) {
  using namespace graft::core;
  const log::Subscription printing = console::attach();
  try {
    locate_installation();
    run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    log::write(log::Level::error, error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}
