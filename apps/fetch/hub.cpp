#include "hub.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "hub_server.h"
#include "transfer.h"

namespace graft::core {
namespace {

// The host reads the first of each list that a folder has.
constexpr const char* config_name = "config.json";
constexpr std::array processor_names{"preprocessor_config.json", "processor_config.json"};
constexpr std::array weights_names{"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                   "pytorch_model.bin.index.json"};

bool is_offline() {
  return std::ranges::count(split("1 on yes true", ' '), lower_case(environment("HF_HUB_OFFLINE"))) > 0;
}

bool has_checksum(const fs::path& file, const std::string& checksum) {
  return (is_hex(checksum, 64) ? sha256_of(file) : git_hash_of(file)) == checksum;
}

Json read_object(const fs::path& file) {
  const Json json = parse_json(read_file(file, 1 << 26));
  return json.is_object() ? json : Json::object();
}

/// None unless `file` is an index.
std::set<std::string> shards_named_in(const fs::path& file) {
  std::set<std::string> shards;
  if (!file.string().ends_with(".index.json")) return shards;
  const Json map = read_object(file).value("weight_map", Json::object());
  for (const Json& shard : map) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (name.empty() || name.starts_with('.') ||
        name.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
      throw Error(file.filename(), " names the shard ", shard, ", which is not a file beside it.");
    shards.insert(name);
  }
  if (shards.empty()) throw Error(file.filename(), " has no weight_map.");
  return shards;
}

/// Whether it is for pictures and does not say how they are prepared, as timm's do.
bool needs_processor(const Json& config) {
  return !config.contains("pretrained_cfg") && !config.contains("input_size") &&
         (config.contains("image_size") || config.contains("num_channels") ||
          config.contains("vision_config"));
}

/// A file that graft would read and that the snapshot lacks, or "". Other programs fetch only what they need,
/// and without its preprocessing a model would give wrong results.
std::string first_lacking(const HubCache& cache, const std::string& commit) {
  const fs::path folder = cache.snapshot(commit);
  const auto has = [&](const std::string& name) { return fs::exists(folder / name); };
  const auto* const weights = std::ranges::find_if(weights_names, has);
  if (weights == weights_names.end()) return weights_names[0];
  for (const std::string& shard : shards_named_in(folder / *weights)) {
    if (!has(shard)) return shard;
  }
  if (!has(config_name)) return cache.is_absent(commit, config_name) ? "" : config_name;
  const bool settled =
      std::ranges::any_of(processor_names, has) || cache.is_absent(commit, processor_names[0]);
  return settled || !needs_processor(read_object(folder / config_name)) ? "" : processor_names[0];
}

/// Removes the snapshot's blobs whose content is not what their names say.
void remove_damaged(const HubCache& cache, const std::string& commit) {
  for (const fs::path& file : list_folder(cache.snapshot(commit))) {
    if (!fs::is_symlink(file) || !fs::is_regular_file(file)) continue;
    const std::string checksum = fs::read_symlink(file).filename();
    if ((!is_hex(checksum, 40) && !is_hex(checksum, 64)) || !fs::exists(cache.blob(checksum)) ||
        has_checksum(cache.blob(checksum), checksum))
      continue;
    log::warn("the cached ", file.filename(), " is damaged, and is removed");
    fs::remove(cache.blob(checksum));
  }
}

class HubFetch {
 public:
  HubFetch(const HubAddress& address, const HubCache& cache)
      : address_(&address), cache_(&cache), server_(address.model, cache.models()) {}

  /// Asks what the revision stands for now.
  const std::string& find_commit(Patience patience) {
    const auto tells = [&](const char* name) {
      commit_ = server_.look_up(address_->revision, name, patience).commit;
      return !commit_.empty();
    };
    if (!tells(config_name) && std::ranges::none_of(weights_names, tells))
      throw Error("the hub has no such model or revision.", server_.advice_on_name());
    return commit_;
  }

  void bring_files() const {
    const auto brings = std::bind_front(&HubFetch::bring, this);
    bring(config_name);
    std::ignore = std::ranges::any_of(processor_names, brings);
    // Weights that are here already are not fetched again in another format.
    const auto* weights = std::ranges::find_if(weights_names, std::bind_front(&HubFetch::has, this));
    if (weights == weights_names.end()) weights = std::ranges::find_if(weights_names, brings);
    if (weights == weights_names.end()) throw Error("the model has none of ", join(weights_names), '.');
    for (const std::string& shard : shards_named_in(cache_->snapshot(commit_) / *weights)) {
      if (!bring(shard)) throw Error(*weights, " names the shard ", shard, ", which the model lacks.");
    }
    // Last, so that an interrupted update leaves the earlier commit in use.
    cache_->set_commit(address_->revision, commit_);
  }

 private:
  bool has(const std::string& name) const { return fs::exists(cache_->snapshot(commit_) / name); }

  /// Returns whether the model has such a file.
  bool bring(const std::string& name) const {
    if (has(name)) return true;
    if (cache_->is_absent(commit_, name)) return false;
    const HubFile file = server_.look_up(commit_, name, Patience::retry);
    if (file.checksum.empty()) {
      // transformers trusts the mark, and a mirror's bare 404 says nothing about the commit.
      if (!file.commit.empty()) cache_->mark_absent(commit_, name);
      return false;
    }
    const File held = cache_->lock(file.checksum);
    if (has(name)) return true;
    const fs::path blob = cache_->blob(file.checksum);
    if (!fs::exists(blob) || !has_checksum(blob, file.checksum)) download_blob(name, file.checksum);
    cache_->link(commit_, name, file.checksum);
    return true;
  }

  /// What has arrived stays for the next attempt, unless it fails the check.
  void download_blob(const std::string& name, const std::string& checksum) const {
    log::info("fetching ", name, " of ", address_->text);
    const fs::path partial = cache_->blob(checksum + ".incomplete");
    make_folder(partial.parent_path());
    const auto arrives_intact = [&] {
      server_.download_file(commit_, name, partial);
      const bool intact = has_checksum(partial, checksum);
      if (!intact) fs::remove(partial);
      return intact;
    };
    const bool resumed = fs::exists(partial) && !fs::is_empty(partial);
    if (!arrives_intact() && (!resumed || !arrives_intact()))
      throw Error(name, " does not have the checksum that the hub gives for it.");
    File::append(partial).sync();
    move_path(partial, cache_->blob(checksum));
  }

  const HubAddress* address_;
  const HubCache* cache_;
  HubServer server_;
  std::string commit_;
};

/// Returns the commit.
std::string update_cache(const HubAddress& address, const HubCache& cache, bool verify) {
  std::string cached = cache.commit_of(address.revision);
  if (verify && !cached.empty()) remove_damaged(cache, cached);
  const bool begun = !cached.empty() && fs::exists(cache.snapshot(cached));
  const std::string lacking = begun ? first_lacking(cache, cached) : "it";
  if (lacking.empty() && (is_offline() || is_commit(address.revision))) return cached;

  const bool is_optional = lacking == config_name || lacking == processor_names[0];
  const std::string advice = is_optional ? str(" If the model has no ", lacking, ", name the folder ",
                                               cache.snapshot(cached), " itself.")
                                         : "";
  if (is_offline()) throw Error("HF_HUB_OFFLINE is set, and the cache lacks ", lacking, '.', advice);
  std::optional<HubFetch> fetch;
  std::string commit;
  try {
    commit = fetch.emplace(address, cache).find_commit(lacking.empty() ? Patience::once : Patience::retry);
  } catch (const Error& error) {
    if (!lacking.empty() && !begun) throw;
    if (!lacking.empty()) throw Error("the cache lacks ", lacking, ", and ", error.what(), advice);
    log::warn("using the cached ", address.text, ", because ", error.what());
    return cached;
  }
  fetch->bring_files();
  return commit;
}

}  // namespace

fs::path fetch_from_hub(const HubAddress& address, bool verify) {
  const HubCache cache(address.model);
  try {
    return cache.snapshot(update_cache(address, cache, verify));
  } catch (const std::exception& error) {
    throw InputError("cannot fetch ", address.text, ": ", error.what());
  }
}

}  // namespace graft::core
