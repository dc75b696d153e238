// Files of named tensors: safetensors, NumPy's .npy, what torch.save writes, and MNIST's IDX.
#pragma once

#include "base/text.h"
#include "tensor/array.h"

namespace graft::core {

struct Weights {
  /// "safetensors", "npy", "torch" or "torch-legacy".
  std::string format;
  /// The top-level key that holds the model's tensors, or "" if they are at the top.
  std::string under;
  /// What wrappers put before every name, such as "module." or "_orig_mod."; or "".
  std::string prefix;
  /// The model's tensors, row-major, under their names as stored.
  Arrays tensors;
  /// Every tensor in the file, named by the dotted path of keys and indices that leads to it.
  Arrays everything;
};

/// Whether the bytes begin like one of those formats.
bool is_weights(std::string_view first_bytes);

/// Picks the format by content, and runs nothing from the file. The one array of a .npy file is
/// named after the file. A file that cannot be read in full is an InputError that names it.
Weights read_weights(const fs::path& path);

/// A text that graft keeps beside the tensors: in the metadata of safetensors under this key, and in a
/// torch.save file as a record of this name, which PyTorch passes over.
inline constexpr const char* weights_note_key = "graft";

/// That text, or "" if the file has none or cannot be read.
std::string read_weights_note(const fs::path& path);

/// Writes a state dict that `torch.load(path, weights_only=True)` reads, atomically.
void write_torch_file(const fs::path& path, const Arrays& arrays, const std::string& note = "");

/// Reads an IDX file, gzipped or not, into the machine's byte order.
Array read_idx(const fs::path& path);

}  // namespace graft::core
