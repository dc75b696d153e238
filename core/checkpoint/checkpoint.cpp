#include "checkpoint/checkpoint.h"

#include "base/hash.h"
#include "base/log.h"

namespace graft::core {
namespace {

constexpr size_t digest_length = 32;
constexpr std::string_view checksum_lead = R"("checksum": ")";
constexpr uint64_t largest_state = 256 << 20;

void finish(File& file) {
  file.sync();
  file.close();
}

bool is_well_formed(const CheckpointState& state) {
  const auto leaves_folder = [](const auto& file) { return file.first.find('/') != std::string::npos; };
  return state.format == checkpoint_format && state.step >= 0 && state.config.is_object() &&
         state.data.is_object() && state.files.contains(model_file) &&
         std::ranges::none_of(state.files, leaves_folder);
}

}  // namespace

std::string serialize_state(Json state) {
  state.erase("checksum");
  state["checksum"] = std::string(digest_length, '0');
  std::string text = to_text(state, true) + '\n';
  return text.replace(text.rfind(checksum_lead) + checksum_lead.size(), digest_length, hash_of(text));
}

CheckpointState parse_state(std::string text, const std::string& name) {
  const size_t lead = text.rfind(checksum_lead);
  if (lead == std::string::npos) throw DamagedCheckpoint(name, " is truncated, or has lost its checksum");
  const std::string stored = text.substr(lead + checksum_lead.size(), digest_length);
  text.replace(lead + checksum_lead.size(), digest_length, digest_length, '0');

  const Json json = parse_json(text);
  const Json format = json.is_object() ? json.value("format", Json()) : Json();
  const std::string unknown_format =
      format.is_number_integer() && format != checkpoint_format
          ? str("has format ", format, ", but this graft reads format ", checkpoint_format)
          : "";
  if (hash_of(text) != stored) {
    throw DamagedCheckpoint(name, " does not match its checksum",
                            unknown_format.empty() ? "" : ", and " + unknown_format);
  }
  if (!unknown_format.empty()) throw InputError(name, ' ', unknown_format, "; use a newer graft");
  try {
    if (auto state = json.get<CheckpointState>(); is_well_formed(state)) return state;
  } catch (const Json::exception& error) {
    log::debug(name, ": ", error.what());
  }
  throw DamagedCheckpoint(name, " is not the state of a graft checkpoint");
}

void write_checkpoint(const fs::path& folder, const Snapshot& snapshot) {
  make_folder(folder);
  CheckpointState state = snapshot.state;
  for (const auto& [name, arrays] : snapshot.files) {
    File file = File::create(folder / name);
    const std::string checksum = write_safetensors(file, arrays);
    state.files[name] = {file.size(), checksum};
    finish(file);
  }
  File file = File::create(folder / state_file);
  file.write(serialize_state(state));
  finish(file);
  sync_folder(folder);
}

Checkpoint::Checkpoint(fs::path folder) : folder_(std::move(folder)) {
  const fs::path path = folder_ / state_file;
  if (!fs::exists(path)) throw DamagedCheckpoint(path, " is missing");
  state_ = parse_state(read_file(path, largest_state), path);
}

void Checkpoint::verify() const {
  for (const auto& [name, entry] : state_.files) {
    const fs::path path = folder_ / name;
    if (!fs::exists(path)) throw DamagedCheckpoint(path, " is missing");
    const File file = File::read(path);
    if (file.size() != entry.bytes)
      throw DamagedCheckpoint(path, " has ", file.size(), " bytes instead of ", entry.bytes);
    if (entry.xxh128 != hash_of(file)) throw DamagedCheckpoint(path, " does not match its checksum");
  }
}

Arrays Checkpoint::read(const std::string& file) const {
  return has(file) ? read_safetensors(folder_ / file) : Arrays();
}

}  // namespace graft::core
