#include "checkpoint/checkpoint.h"

#include "base/hash.h"

namespace graft::core {
namespace {

constexpr size_t digest_length = 32;
constexpr std::string_view checksum_lead = R"("checksum": ")";
constexpr uint64_t largest_state = 256 << 20;

void finish(File& file) {
  file.sync();
  file.close();
}

/// The members that every reader relies on, so that none of them has to doubt their types.
bool is_well_formed(const Json& state) {
  const auto has = [&](const char* key, bool (Json::*is)() const noexcept) {
    return state.contains(key) && (state[key].*is)();
  };
  if (!has("step", &Json::is_number_unsigned) || !has("files", &Json::is_object) ||
      !has("config", &Json::is_object) || !has("data", &Json::is_object))
    return false;
  for (const auto& [name, entry] : state["files"].items()) {
    if (name.find('/') != std::string::npos || !entry.contains("xxh128") || !entry.contains("bytes"))
      return false;
  }
  return state["files"].contains(model_file);
}

}  // namespace

std::string serialize_state(Json state) {
  state.erase("checksum");
  state["checksum"] = std::string(digest_length, '0');
  std::string text = to_text(state, true) + '\n';
  return text.replace(text.rfind(checksum_lead) + checksum_lead.size(), digest_length, hash_of(text));
}

Json parse_state(std::string text, const std::string& name) {
  const size_t lead = text.rfind(checksum_lead);
  if (lead == std::string::npos) throw DamagedCheckpoint(name, " is truncated, or has lost its checksum");
  const std::string stored = text.substr(lead + checksum_lead.size(), digest_length);
  text.replace(lead + checksum_lead.size(), digest_length, digest_length, '0');

  Json state = parse_json(text);
  const Json format = state.is_object() ? state.value("format", Json()) : Json();
  const std::string unknown_format =
      format.is_number_integer() && format != checkpoint_format
          ? str("has format ", format, ", but this graft reads format ", checkpoint_format)
          : "";
  if (hash_of(text) != stored) {
    throw DamagedCheckpoint(name, " does not match its checksum",
                            unknown_format.empty() ? "" : ", and " + unknown_format);
  }
  if (!unknown_format.empty()) throw InputError(name, ' ', unknown_format, "; use a newer graft");
  if (format != checkpoint_format || !is_well_formed(state))
    throw DamagedCheckpoint(name, " is not the state of a graft checkpoint");
  return state;
}

void write_checkpoint(const fs::path& folder, const Snapshot& snapshot) {
  make_folder(folder);
  Json state = {{"format", checkpoint_format}};
  state.update(snapshot.state);
  for (const auto& [name, arrays] : snapshot.files) {
    File file = File::create(folder / name);
    const std::string checksum = write_safetensors(file, arrays);
    state["files"][name] = {{"bytes", file.size()}, {"xxh128", checksum}};
    finish(file);
  }
  File file = File::create(folder / state_file);
  file.write(serialize_state(std::move(state)));
  finish(file);
  sync_folder(folder);
}

Checkpoint::Checkpoint(fs::path folder) : folder_(std::move(folder)) {
  const fs::path path = folder_ / state_file;
  if (!fs::exists(path)) throw DamagedCheckpoint(path, " is missing");
  state_ = parse_state(read_file(path, largest_state), path);
}

void Checkpoint::verify() const {
  for (const auto& [name, entry] : state_.at("files").items()) {
    const fs::path path = folder_ / name;
    if (!fs::exists(path)) throw DamagedCheckpoint(path, " is missing");
    const File file = File::read(path);
    if (file.size() != entry["bytes"])
      throw DamagedCheckpoint(path, " has ", file.size(), " bytes instead of ", entry["bytes"]);
    if (entry["xxh128"] != hash_of(file)) throw DamagedCheckpoint(path, " does not match its checksum");
  }
}

Arrays Checkpoint::read(const std::string& file) const {
  return has(file) ? read_safetensors(folder_ / file) : Arrays();
}

}  // namespace graft::core
