// Something that a model made for people to look at, on its way to a file.
#pragma once

#include "tensor/array.h"

namespace graft::core {

struct Artefact {
  /// In the order of the GRAFT_ARTEFACT_* codes.
  enum class Kind : uint8_t { image, audio, text, tensor };

  Kind kind = Kind::text;
  std::string name;
  std::string prefix;  ///< Tells apart what is made from different input files.
  Array array;         ///< float32 [N, C, H, W] for images, float32 [N, C, L] for audio.
  std::string text;
  int64_t columns = 0;
  int64_t sample_rate = 0;
  bool animate = false;

  /// Its name in files and tags.
  std::string label() const { return prefix + name; }
};

}  // namespace graft::core
