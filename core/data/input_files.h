// The user's own files, as input for a model's sample hook.
#pragma once

#include "data/dataset.h"

namespace graft::core {

struct InputSettings {
  explicit InputSettings(const Section& sample);

  fs::path path;  ///< Empty if the user names none.
  bool fit;
};

struct InputFile {
  fs::path path;
  /// Goes in front of the names of what is made from it. No two files of a folder share one.
  std::string label;
  bool abridged = false;  ///< The label alone does not tell which file it is.
};

/// The file, or a folder's pictures, clips and tensor files. To find none is an InputError.
std::vector<InputFile> list_input(const fs::path& path);

/// A picture or a clip as a batch of one, by the transforms of `data`, which need not be open, and those on
/// samples in `chain`. Or a tensor file's tensors, as they are stored. `built_for` is the model's description
/// of its data.
Arrays read_input(const fs::path& path, const Dataset* data, TransformChain& chain, const Json& built_for,
                  bool fit);

/// The same for a picture in memory. `description` is untransformed(built_for).
Arrays prepare_picture(const Image& picture, const Dataset* data, TransformChain& chain,
                       const Json& description, bool fit);

}  // namespace graft::core
