// Validation scores, as the ranking of checkpoints and early stopping compare them.
#pragma once

#include "base/means.h"

namespace graft::core {

/// The value of `metric` in a validation. If it has none, the InputError begins with `wanted_by`.
double score_of(const Values& validation, const std::string& metric, const std::string& wanted_by);

/// The first key of `changed`, which are differences() of the config, after which the metric's scores no
/// longer compare with the earlier ones; or "". Keys that another release has added or dropped do not count.
std::string key_invalidating_scores(const std::string& metric, const Json& changed, bool from_other_release);

}  // namespace graft::core
