// One checkpoint: a folder of safetensors files and state.json. docs/checkpoints.md is the format.
#pragma once

#include "base/error.h"
#include "checkpoint/state.h"
#include "weights/safetensors.h"

namespace graft::core {

inline constexpr const char* model_file = "model.safetensors";
inline constexpr const char* optimizer_file = "optimizer.safetensors";
inline constexpr const char* ema_file = "ema.safetensors";
inline constexpr const char* data_file = "data.safetensors";
inline constexpr const char* opened_file = "opened.safetensors";
inline constexpr const char* kept_file = "kept.safetensors";
inline constexpr const char* state_file = "state.json";

/// A checkpoint that is incomplete, or differs from its checksums. An earlier one may serve instead.
class DamagedCheckpoint : public InputError {
 public:
  using InputError::InputError;
};

/// All that a checkpoint will hold, detached from the training that goes on.
struct Snapshot {
  CheckpointState state;
  std::map<std::string, Arrays> files;
};

/// Writes it into a new folder and flushes it to the disk.
void write_checkpoint(const fs::path& folder, const Snapshot& snapshot);

/// The text of state.json, which ends with a checksum of itself.
std::string serialize_state(Json state);

/// The inverse. `name` is for messages. A format that is too new is an InputError of its own.
CheckpointState parse_state(std::string text, const std::string& name);

class Checkpoint {
 public:
  /// Reads and checks state.json.
  explicit Checkpoint(fs::path folder);

  /// Checks the other files against their checksums.
  void verify() const;

  const fs::path& folder() const { return folder_; }
  const CheckpointState& state() const { return state_; }
  int64_t step() const { return state_.step; }
  bool has(const std::string& file) const { return state_.files.contains(file); }
  /// Empty if it has no such file.
  Arrays read(const std::string& file) const;

 private:
  fs::path folder_;
  CheckpointState state_;
};

}  // namespace graft::core
