// Plugins of the kind "kernel".
#pragma once

#include "ops/kernels.h"
#include "plugin/registry.h"

namespace graft::core {

/// What the component offers on this processor.
std::vector<graft_replacement> replacements_of(const Component& component);

/// Routes operators to the kernel component of this name, as use_replacements() does. "none" leaves all to
/// LibTorch.
void use_kernels(Registry& registry, const std::string& name);

/// Its help, and the operators that it replaces on this processor.
std::string kernel_help(const Component& component);

}  // namespace graft::core
