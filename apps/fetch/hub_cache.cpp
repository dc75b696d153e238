#include "hub_cache.h"

#include <sys/file.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"

namespace graft::core {
namespace {

constexpr size_t longest_address = 240;

/// The cache joins the parts of a model's name with "--", so the hub forbids that within one.
bool is_model_name(const std::string& text) {
  return std::ranges::count(text, '/') == 1 && matches("[!.-]*/[!.-]*", text) && !matches("*--*", text) &&
         std::ranges::all_of(text, [](unsigned char letter) {
           return std::isalnum(letter) != 0 ||
                  std::string_view("._-/").find(static_cast<char>(letter)) != std::string_view::npos;
         });
}

/// Git's names for branches and tags have no spaces or control characters, and no part starts with a dot.
bool is_revision(const std::string& text) {
  const auto is_part = [](const std::string& part) { return !part.empty() && !part.starts_with('.'); };
  return !text.empty() && !text.ends_with('/') && std::ranges::all_of(split(text, '/'), is_part) &&
         std::ranges::none_of(text, [](unsigned char letter) { return letter <= ' '; });
}

}  // namespace

HubAddress::HubAddress(const std::string& written) : text(written) {
  const size_t at = written.find('@');
  model = written.substr(0, at).substr(hub_scheme.size());
  if (model.ends_with('/')) model.pop_back();
  if (at != std::string::npos) revision = written.substr(at + 1);
  if (written.size() > longest_address || !is_model_name(model))
    throw InputError("'", written, "' is not of the form hf://OWNER/NAME or hf://OWNER/NAME@REVISION.");
  if (!is_revision(revision))
    throw InputError("in '", written, "', what follows the @ must name a branch, a tag or a commit.");
}

bool is_hex(const std::string& text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

fs::path path_from(const char* variable, const fs::path& otherwise) {
  const std::string given = environment(variable);
  return given.empty() ? otherwise : normal_path(written_path(given, "."));
}

fs::path hub_home() { return path_from("HF_HOME", cache_folder().parent_path() / "huggingface"); }

HubCache::HubCache(const std::string& model)
    : folder_(path_from("HF_HUB_CACHE", path_from("HUGGINGFACE_HUB_CACHE", hub_home() / "hub")) /
              ("models--" + join(split(model, '/'), "--"))) {}

std::vector<std::string> HubCache::models() const {
  std::vector<std::string> found;
  for (const fs::path& entry : list_folder(folder_.parent_path())) {
    if (entry == folder_ || !matches("models--*--*", entry.filename())) continue;
    std::string name = entry.filename().string().substr(std::string_view("models--").size());
    found.push_back(name.replace(name.find("--"), 2, "/"));
  }
  return found;
}

std::string HubCache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  const fs::path ref = folder_ / "refs" / revision;
  const std::string commit = fs::is_regular_file(ref) ? read_file(ref).substr(0, 40) : "";
  return is_commit(commit) ? commit : "";
}

void HubCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path ref = folder_ / "refs" / revision;
  const File held = lock("refs");
  make_folder(ref.parent_path());
  write_file(ref, commit);
}

void HubCache::link(const std::string& commit, const std::string& name, const std::string& checksum) const {
  const fs::path place = snapshot(commit) / name;
  if (fs::exists(place)) return;
  make_folder(place.parent_path());
  fs::remove(place);  // A link whose blob is gone.
  fs::create_symlink(fs::path("../../blobs") / checksum, place);
}

bool HubCache::is_absent(const std::string& commit, const std::string& name) const {
  return fs::exists(folder_ / ".no_exist" / commit / name);
}

void HubCache::mark_absent(const std::string& commit, const std::string& name) const {
  try {
    make_folder(folder_ / ".no_exist" / commit);
    File::append(folder_ / ".no_exist" / commit / name).close();
  } catch (const Error& error) {
    log::debug(error.what());  // A shared cache may be read-only, and the mark only saves a request.
  }
}

File HubCache::lock(const std::string& name) const {
  const fs::path locks = folder_.parent_path() / ".locks" / folder_.filename();
  make_folder(locks);
  File file = File::append(locks / (name + ".lock"));
  if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    log::info("waiting for another process that is fetching this model");
    flock(file.descriptor(), LOCK_EX);
  }
  return file;
}

}  // namespace graft::core
