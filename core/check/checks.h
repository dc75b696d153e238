// The checks themselves. Each returns a note, which may be empty, or throws why it fails.
#pragma once

#include "check/subject.h"

namespace graft::core {

// library_checks.cpp
std::string check_manifest(const Subject& subject);
std::string check_exports(const Subject& subject);
std::string check_options(const Subject& subject);

// step_checks.cpp
std::string check_forward(const Subject& subject);
std::string check_sample(const Subject& subject);
std::string check_bf16(const Subject& subject);
std::string check_leaks(const Subject& subject);

// gradient_checks.cpp
std::string check_gradients(const Subject& subject);
std::string check_finite_differences(const Subject& subject);

// repeat_checks.cpp
std::string check_repeatable(const Subject& subject);
std::string check_resume(const Subject& subject);
std::string check_ranks(const Subject& subject);

// device_check.cpp
std::string check_device(const Subject& subject);

// source_checks.cpp
void open_source(const Subject& subject);
std::string check_items(const Subject& subject);
std::string check_source_repeatable(const Subject& subject);
std::string check_source_leaks(const Subject& subject);

}  // namespace graft::core
