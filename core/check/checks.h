// The checks themselves. Each returns a note, which may be empty, or throws why it fails.
#pragma once

#include "check/target.h"

namespace graft::core {

// library_checks.cpp
std::string check_manifest(const CheckTarget& target);
std::string check_exports(const CheckTarget& target);
std::string check_options(const CheckTarget& target);

// step_checks.cpp
std::string check_forward(const CheckTarget& target);
std::string check_sample(const CheckTarget& target);
std::string check_bf16(const CheckTarget& target);
std::string check_leaks(const CheckTarget& target);

// gradient_checks.cpp
std::string check_gradients(const CheckTarget& target);
std::string check_finite_differences(const CheckTarget& target);

// repeat_checks.cpp
std::string check_repeatable(const CheckTarget& target);
std::string check_resume(const CheckTarget& target);
std::string check_recompute(const CheckTarget& target);
std::string check_ranks(const CheckTarget& target);
std::string check_shards(const CheckTarget& target);

// device_check.cpp
std::string check_device(const CheckTarget& target);
std::string check_capture(const CheckTarget& target);

// kind_checks.cpp
std::string check_rates(const CheckTarget& target);
std::string check_batches(const CheckTarget& target);
std::string check_scores(const CheckTarget& target);
std::string check_reports(const CheckTarget& target);

// source_checks.cpp
void open_source(const CheckTarget& target);
std::string check_items(const CheckTarget& target);
std::string check_source_repeatable(const CheckTarget& target);
std::string check_source_leaks(const CheckTarget& target);

}  // namespace graft::core
