// Putting a plugin's kernels in the place of LibTorch's own, on the CPU.
#pragma once

#include <graft/abi/kernel.h>

#include "plugin/registry.h"

namespace graft::core {

/// What `train.kernels` is unless the config says otherwise.
constexpr const char* default_kernels = "cpu_kernels";

/// Routes operators to the component of kind "kernel" that has this name, in the whole process and
/// until the next call. "none" leaves all to LibTorch. No operator may be running meanwhile.
void use_kernels(Registry& registry, const std::string& name);

/// The two halves of use_kernels(): what a component offers on this processor, and routing operators to that.
std::vector<graft_replacement> replacements_of(const Component& component);
void use_replacements(const std::vector<graft_replacement>& replacements);

/// A kernel's help, and the operators that it replaces on this processor.
std::string kernel_help(const Component& component);

}  // namespace graft::core
