#include "catalog.h"

#include "base/system.h"
#include "config/config.h"

namespace graft::core {
namespace {

void check_file_name(const Section& section, const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos)
    section.fail(name, "must be a plain file name.");
}

CatalogEntry read_entry(const Section& section) {
  CatalogEntry entry{
      .about = section.text("about", "", "What it is, whose it is, and its licence."),
      .classes = section.texts("classes", "The class names, in label order."),
      .debian_package = section.text("debian_package", "", "A Debian package that has the files."),
      .debian_folder = section.path("debian_folder", false, "Where that package puts them."),
      .urls =
          section.texts("urls", "Addresses of single files, or ones that the file names are appended to."),
      .otherwise = section.text("otherwise", "", "Advice for when nothing works.")};
  for (const std::string& name : section["files"].names()) {
    check_file_name(section["files"], name);
    entry.files[name] = section["files"].entry(name, Option::Type::text, "Its SHA-256.");
  }
  if (entry.files.empty()) section.fail("files", "must list at least one file.");
  return entry;
}

}  // namespace

std::map<std::string, CatalogEntry> read_catalog() {
  Node tree = load_config_file(share_folder() / "catalog.yaml");
  if (const std::string own = environment("GRAFT_CATALOG"); !own.empty()) merge(tree, load_config_file(own));
  Config config(std::move(tree));
  std::map<std::string, CatalogEntry> entries;
  for (const std::string& name : config.root().names()) {
    check_file_name(config.root(), name);
    entries[name] = read_entry(config.root()[name]);
  }
  config.reject_unknown();
  return entries;
}

}  // namespace graft::core
