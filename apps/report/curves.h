// A run's metrics as curves of bounded size.
#pragma once

#include "base/text.h"

namespace graft::core {

/// Reads metrics.jsonl in one pass, and gives {metric: curve}. All curves together have about `most_buckets`
/// buckets of consecutive points. A curve has:
///   count         how many points the file has
///   points        {x, y}: the first and the last, and the lowest and the highest of each bucket
///   means         {x, y, n}: each bucket's mean, and its number of points; only if some bucket has several
///   not_finite    the first step of each bucket at which the value was NaN or infinite
/// What it leaves out, it says in `notes`.
Json read_curves(const fs::path& path, size_t most_buckets, std::vector<std::string>& notes);

}  // namespace graft::core
