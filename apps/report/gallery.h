// A run's samples over time, chosen and reduced to fit a size.
#pragma once

#include "checkpoint/run_folder.h"

namespace graft::core {

/// Reads the pictures, clips and texts in samples/ and validation/, and gives a list of series that takes
/// about `most_bytes` at most. A series has:
///   name, kind   the kind is "image", "audio" or "text"
///   count        how many steps the run has a file for
///   frames       [{step, content, reduced}], spread evenly up to the last step; `content` is the text, or a
///                data: URL, and `reduced` says that it is less than the file
/// What it leaves out, it says in `notes`.
Json read_gallery(const RunFolder& run, uint64_t most_bytes, std::vector<std::string>& notes);

}  // namespace graft::core
